"""Print the summary of a catalogue run."""

import collections
from collections.abc import Mapping, Sequence

from packaging.version import Version
from rich.console import Console
from rich.text import Text

from harness.results.errors import errors as errors  # programs import it from here too
from harness.results.records import Cell, CellKey, Results
from harness.results.rerun import rerun_in
from harness.results.vocabulary import ExportType, Mode, Status
from harness.results.wording import by_status, cell_name, counted, release_name
from harness.terminal.console import line, table

MOST_SHOWN = 20


def print_totals(out: Console, results: Results) -> None:
    cells = sorted((cell for cell in results.cells if cell.status.counts), key=lambda cell: Version(cell.torch))
    plain: dict[tuple[str, ...], list[Cell]] = collections.defaultdict(list)
    modes: dict[tuple[str, ...], dict[object, Mode]] = collections.defaultdict(dict)
    for cell in cells:
        release = release_name(cell.torch, cell.variant)
        if cell.export_type is ExportType.ONNX:
            plain[release, cell.exporter, cell.runtime].append(cell)
        if cell.mode not in (None, Mode.HONOURED):
            modes[release, cell.exporter, cell.export_type][cell.case_key] = cell.mode
    if plain:
        rates = table("torch", "exporter", "runtime", "pass (type ONNX)", "the rest")
        for key, group in plain.items():
            rates.add_row(*map(Text, key), *_rate(group))
        out.print(rates)
        line(out)
    for (release, exporter, export_type), by_case in modes.items():
        for mode, number in collections.Counter(by_case.values()).items():
            line(
                out, f"{export_type} is {mode} under {exporter} in torch {release}: {counted(number, 'case')}", "yellow"
            )
    totals = by_status(collections.Counter(cell.status for cell in results.cells))
    stored = sum(cell.cached for cell in results.cells)
    line(out, f"{counted(len(results.cells), 'cell')}" + (f": {totals}. {stored} from the store." if totals else "."))


def print_surprises(out: Console, results: Results, surprises: Mapping[CellKey, str]) -> None:
    cells = [cell for cell in results.cells if cell.key in surprises]
    for cell in cells[:MOST_SHOWN]:
        line(out, cell_name(cell), "bold red")
        line(out, f"  {surprises[cell.key]}")
        line(out, f"  {rerun_in(results, cell)}", "dim")
    if len(cells) > MOST_SHOWN:
        line(out, f"... and {len(cells) - MOST_SHOWN} more.")
    if cells:
        line(
            out,
            f"Not as expected: {counted(len(cells), 'cell')}. If they are right, add --update-expectations.",
            "bold red",
        )


def _rate(cells: Sequence[Cell]) -> tuple[str, str]:
    """Count the passes and the rest. As in the report, a pass at another opset than was asked for does not count."""
    counts = collections.Counter(cell.status for cell in cells)
    elsewhere = sum(cell.status is Status.PASS and cell.other_opset for cell in cells)
    passed = counts.pop(Status.PASS, 0) - elsewhere
    rest = [by_status(counts), f"{elsewhere} at another opset" if elsewhere else ""]
    return f"{passed}/{len(cells)}", ", ".join(filter(None, rest))
