"""What --verbose says of each model: a table, the causes, what the passes cover, and all code."""

import collections
import itertools
import textwrap
from collections.abc import Callable, Iterable, Sequence

from packaging.version import Version
from rich.console import Console
from rich.text import Text

from harness.environments.matrix import ORT_RELEASE
from harness.judge.advice import Way, changes, is_clean, safe_ways
from harness.judge.conclusion import (
    assumed_lines,
    conclusions,
    named_ways,
    places,
    releases_of,
    runtimes_of,
    scope,
    setting,
)
from harness.judge.notes import Origin
from harness.judge.summary import MODES
from harness.results.probes import Assumption
from harness.results.records import NO_TORCH, WHOLE_PROGRAM, CaseRecord, Cell
from harness.results.vocabulary import Mode, Status
from harness.results.wording import (
    coverage_lines,
    data_lines,
    distribution_line,
    drift_lines,
    listed,
    loss_figures,
)
from harness.results.workaround import Workaround
from harness.terminal.console import line, outcome, table

MOST_FIGURES = 5
MOST_DRIFTING = 3  # outputs
MOST_COLUMNS = 6  # of runtimes. More go down the side
OLDEST_ORT = "The oldest ONNX Runtime that ran the file, of those that were tried:"
_STYLES = {"passed": "bold green", "assumed": "bold yellow", "failed": "bold red", "none": "bold"}


def print_details(out: Console, cells: Sequence[Cell], record: CaseRecord | None) -> None:
    print_cells(out, cells)
    if record is None or Origin.of(record.command) is Origin.FUNCTION:
        _failing_probes(out, cells)
    print_passes(out, cells)
    print_oldest_ort(out, cells)
    if changed := changes(cells):
        line(out, "\nChanged between releases:", "bold")
        for old, new in changed:
            change = f"{outcome(old)} on {old.torch}, {outcome(new)} on {new.torch}"
            line(out, f"  {setting(old)} in {old.runtime}: {change}")
    for conclusion in conclusions(cells):
        line(out, f"\n{conclusion.text}", _STYLES[conclusion.outcome])
    is_exported = not cells[0].onnx and cells[0].case != WHOLE_PROGRAM
    _workarounds(out, cells, _advice(out, cells) if is_exported else set())
    _grouped(out, "The usual cure, which was not run:", cells, lambda cell: filter(None, [cell.suggestion]))
    line(out)


def print_cells(out: Console, cells: Sequence[Cell]) -> None:
    """Print the table of one case, and why any cell failed."""
    is_comparison = cells[0].torch == NO_TORCH
    line(out, f"{cells[0].onnx} against {cells[0].file}" if is_comparison else cells[0].case_key, "bold")
    if is_comparison:
        made = table(*(cell.runtime for cell in cells))
        made.add_row(*map(outcome, cells))
        out.print(made)
    else:
        _table(out, cells)
    _grouped(
        out,
        f"The {'files' if is_comparison else 'file and the model'} were paired like this:",
        cells,
        _binding,
        brief=True,
    )
    _grouped(out, "Run on:", cells, lambda cell: filter(None, [cell.device]))
    _grouped(out, "Why:", cells, _causes)


def print_passes(out: Console, cells: Sequence[Cell]) -> None:
    """Print what the passes among the cells cover and rest on, and all warnings."""
    title = "Shown:" if cells[0].case == WHOLE_PROGRAM else "Passed with a difference:"
    _grouped(out, title, cells, lambda cell: [cell.detail] if cell.works and cell.detail else [])
    _grouped(out, "What each output loses, at worst:", cells, _losses)
    _grouped(out, "Over the inputs:", cells, _data)
    _grouped(out, "As a stream:", cells, _drift)
    _grouped(out, "The passes cover:", cells, _coverage)
    _grouped(out, "The passes assume:", cells, lambda cell: map(_assumed, cell.assumptions), brief=True)
    _grouped(out, "About the probes:", cells, lambda cell: cell.probes.notes if cell.probes else (), brief=True)
    _grouped(out, "Warnings:", cells, lambda cell: cell.warnings, brief=True)


def print_oldest_ort(out: Console, cells: Sequence[Cell]) -> None:
    if found := oldest_ort_lines(cells):
        line(out, f"\n{OLDEST_ORT}", "bold")
        line(out, textwrap.indent("\n".join(found), "  "))


def oldest_ort_lines(cells: Sequence[Cell]) -> list[str]:
    lines: dict[tuple[str, str], list[Cell]] = collections.defaultdict(list)
    for cell in sorted(
        (cell for cell in cells if cell.runtime.startswith(ORT_RELEASE) and cell.status.counts), key=_ort_version
    ):
        lines[cell.torch, setting(cell)].append(cell)
    found = []
    for (torch, name), its in lines.items():
        since = list(itertools.dropwhile(lambda cell: not cell.works, its))
        gaps = listed([str(_ort_version(cell)) for cell in since if not cell.works])
        said = f"{_ort_version(since[0])}{gaps and f', but not {gaps}'}" if since else "none"
        found.append(said if torch == NO_TORCH else f"{name} on {torch}: {said}")
    return found


def _ort_version(cell: Cell) -> Version:
    return Version(cell.runtime.removeprefix(ORT_RELEASE))


def _table(out: Console, cells: Sequence[Cell]) -> None:
    runtimes = runtimes_of(cells)
    rows: dict[tuple[str, str], dict[str, Cell]] = collections.defaultdict(dict)
    for cell in cells:
        rows[cell.torch, setting(cell)][cell.runtime] = cell
    texts = {
        key: [outcome(row[name]) if name in row else Text("not run", "dim") for name in runtimes]
        for key, row in rows.items()
    }
    if len(runtimes) > MOST_COLUMNS:
        made = table("runtime", *(" ".join(key) for key in rows))
        for name, *row in zip(runtimes, *texts.values(), strict=True):
            made.add_row(name, *row)
    else:
        made = table("torch", "export", *runtimes)
        for key, row in texts.items():
            made.add_row(*key, *row)
    out.print(made)


def _causes(cell: Cell) -> list[str]:
    if is_clean(cell) or cell.status is Status.HARNESS_ERROR:  # which is printed last, as an error
        return []
    return [text for text in (cell.detail, MODES.get(cell.mode or Mode.HONOURED)) if text]


def _grouped(
    out: Console, title: str, cells: Sequence[Cell], texts: Callable[[Cell], Iterable[str]], *, brief: bool = False
) -> None:
    """Each text once, after the cells that it is about."""
    about: dict[str, list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        for text in texts(cell):
            about[text].append(cell)
    if about:
        line(out, f"\n{title}", "bold")
    for text, group in about.items():
        line(out, f"  {places(group, brief=brief)}:", "dim")
        line(out, textwrap.indent(text, "    "))


def _binding(cell: Cell) -> list[str]:
    return ["\n".join(cell.binding)] if cell.binding else []


def _losses(cell: Cell) -> list[str]:
    lines = [f"{loss.output}: {loss_figures(loss)}" for loss in cell.losses[:MOST_FIGURES]]
    return ["\n".join(lines)] if len(lines) > 1 else []  # a lone one is in the detail


def _data(cell: Cell) -> list[str]:
    if cell.data is None:
        return []
    lines = [*data_lines(cell.data), *map(distribution_line, cell.data.distributions[:MOST_FIGURES])]
    if cell.data.worst:
        lines.append("The worst inputs:")
    for one in cell.data.worst:
        lines.append(f"  {one.name}, {one.detail}" + (f". Saved under --out as {one.file}" if one.file else ""))
    return ["\n".join(lines)]


def _drift(cell: Cell) -> list[str]:
    return ["\n".join(drift_lines(cell.drift)[: 1 + MOST_DRIFTING])] if cell.drift else []


def _coverage(cell: Cell) -> list[str]:
    return ["\n".join(coverage_lines(cell))] if cell.probes and cell.status is Status.PASS else []


def _assumed(assumption: Assumption) -> str:
    accepted = f"\n  It is accepted: {assumption.accepted}" if assumption.accepted else ""
    return f"{assumption.source}: `{assumption.code}`\n  {assumption.text}{accepted}"


def _failing_probes(out: Console, cells: Sequence[Cell]) -> None:
    def source(cell: Cell) -> list[str]:
        return [cell.probes.failed.example] if cell.probes and cell.probes.failed and cell.probes.failed.example else []

    _grouped(out, "To keep the failing probe as an example, load it in your model function:", cells, source)


def _workarounds(out: Console, cells: Sequence[Cell], shown: set[str]) -> None:
    """`shown` are the export calls that stand above."""
    about: dict[Workaround, list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        for workaround in cell.workarounds:
            about[workaround].append(cell)
    if about:
        line(out, "\nWorkarounds, each run and compared with your unchanged model:", "bold")
    for workaround, group in about.items():
        repeated = workaround.call in shown and not workaround.command
        line(out, f"  {places(group)}:", "dim")
        line(out, f"    {workaround.summary}{', as above.' if repeated else ':'}", "green")
        if not repeated:
            for code in filter(None, (workaround.call, workaround.command)):
                line(out, "\n" + textwrap.indent(code, " " * 8), "cyan")
        for assumption in workaround.assumptions:
            line(out, textwrap.indent(f"Its pass assumes {_assumed(assumption)}", "    "), "yellow")
        line(out)
        shown.add(workaround.call)


def _advice(out: Console, cells: Sequence[Cell]) -> set[str]:
    """Returns the export calls that it showed."""
    if ways := safe_ways(cells):
        return _calls(out, ways[0])
    shown: set[str] = set()
    for part in _safe_parts(cells):
        ways = safe_ways(part)
        line(out, f"Passed with {scope(part)}: {named_ways(ways)}.", "bold")
        shown |= _calls(out, ways[0])
    return shown


def _safe_parts(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Narrower scopes in which something is safe: one release, or else one runtime over as many as it can."""
    parts = [[cell for cell in cells if cell.torch == release] for release in releases_of(cells)]
    found = [part for part in parts if safe_ways(part)]
    rest = [cell for part in parts if not safe_ways(part) for cell in part]
    for runtime in runtimes_of(rest):
        part = [cell for cell in rest if cell.runtime == runtime]
        split = (
            [part]
            if safe_ways(part)
            else [[cell for cell in part if cell.torch == release] for release in releases_of(part)]
        )
        found += [scope_cells for scope_cells in split if safe_ways(scope_cells)]
    return found


def _calls(out: Console, way: Way) -> set[str]:
    by_call: dict[str, list[Cell]] = collections.defaultdict(list)
    for cell in way.cells:
        by_call[cell.call].append(cell)
    for call, group in by_call.items():
        lines = assumed_lines(group)
        use = f"Only if your inputs keep to what is assumed at {lines}, use this" if lines else "Use this"
        line(out, f"{use} on torch {listed(releases_of(group))}, with your model in eval mode and its first example:\n")
        line(out, textwrap.indent(call, "    ") + "\n", "cyan")
    return set(by_call)
