"""Write a diff for people to read, in the terminal or as Markdown."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct
from packaging.version import Version
from rich.text import Text

from harness.results.diff import CellChange, ChangeKind, Diff
from harness.results.markdown import code_span, escaped, plain
from harness.results.records import Cell
from harness.results.vocabulary import Mode, Status
from harness.results.wording import common_cause, counted, release_name, settings_name

MARKDOWN_BYTES = 900_000  # GitHub drops a job summary of more than 1 MiB
MOST_PROBLEMS = 50
MOST_ABSENT = 100  # beyond that many cells of a release that did not run, their names say nothing
COLOURS = {ChangeKind.BROKEN: "red", ChangeKind.LOST: "yellow", ChangeKind.FIXED: "green"}


class Group(Struct, frozen=True):
    """Cells with equal settings that changed in the same way."""

    settings: str
    transition: str
    cause: str
    cases: list[str]
    unnamed: int = 0  # cells that are only counted


def summary(diff: Diff) -> str:
    counts = Counter(change.verdict for change in diff.changes)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in ChangeKind)
    releases = f"torch {diff.releases[0]} to {diff.releases[1]}: " if diff.releases else ""
    resampled = f", {diff.resampled:,} not compared as their samples changed" if diff.resampled else ""
    return f"{releases}{tally}, {diff.unchanged:,} unchanged{resampled}"


def terminal_lines(diff: Diff) -> Iterator[Text]:
    for verdict, groups in _sections(diff).items():
        yield Text(_heading(verdict, groups), style=f"bold {COLOURS.get(verdict, '')}")
        for group in groups:
            yield Text.assemble(f"  {plain(group.settings)}: ", (group.transition, COLOURS.get(verdict, "")))
            if group.cause:
                yield Text(f"    {plain(group.cause)}", style="dim")
            yield from (Text(f"      {plain(case)}") for case in group.cases)
        yield Text()
    for problem in diff.problems:
        yield Text(f"warning: {plain(problem)}", style="yellow")
    yield Text(plain(summary(diff)), style="bold")


def markdown(diff: Diff) -> str:
    """Write Markdown that fits a GitHub job summary.

    If it must be cut, every section keeps a share and says what it left out.
    """
    lines = ["## Compatibility changes", "", escaped(summary(diff)), ""]
    lines += [f"- **Incomplete:** {code_span(problem)}" for problem in diff.problems[:MOST_PROBLEMS]]
    if len(diff.problems) > MOST_PROBLEMS:
        lines.append(f"- and {counted(len(diff.problems) - MOST_PROBLEMS, 'more problem')}")
    sections = _sections(diff)
    room = MARKDOWN_BYTES - _size(lines)
    for done, (verdict, groups) in enumerate(sections.items()):
        section = _markdown_section(verdict, groups, room // (len(sections) - done))
        room -= _size(section)
        lines += section
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def _markdown_section(verdict: ChangeKind, groups: list[Group], room: int) -> list[str]:
    lines = ["", f"### {_heading(verdict, groups)}", ""]
    left = sum(len(group.cases) for group in groups)
    for group in groups:
        cause = f": {code_span(group.cause)}" if group.cause else ""
        pending = [f"- **{group.transition}** in {code_span(group.settings)}{cause}"]
        if group.unnamed:
            lines += pending
            room -= _size(pending)
        for case in group.cases:
            pending.append(f"  - {code_span(case)}")
            room -= _size(pending)
            if room < 0:
                return [*lines, "", f"Not shown: {counted(left, 'cell')}. `harness diff` prints them all."]
            lines += pending
            pending, left = [], left - 1
    return lines


def _sections(diff: Diff) -> dict[ChangeKind, list[Group]]:
    grouped: dict[ChangeKind, dict[tuple[str, ...], list[CellChange]]] = {
        verdict: defaultdict(list) for verdict in ChangeKind
    }
    lost = (change for change in diff.changes if change.verdict is ChangeKind.LOST and not diff.releases)
    not_run = (change for change in lost if (change.cell.torch, change.cell.variant) not in diff.ran)
    absent = Counter(map(_release, sorted(not_run, key=lambda change: Version(change.cell.torch))))
    counted_only = {release: count for release, count in absent.items() if count > MOST_ABSENT}
    for change in diff.changes:
        if change.verdict is ChangeKind.LOST and not change.new and _release(change) in counted_only:
            continue
        if change.verdict is not ChangeKind.ADDED or _is_news(change.cell):
            causes = (cell.cause or cell.detail for cell in (change.old, change.new) if cell)
            grouped[change.verdict][(_settings(change, diff), _transition(change), *causes)].append(change)
    sections = {
        verdict: [
            Group(key[0], key[1], _cause(changes), [change.cell.case_key for change in changes])
            for key, changes in sorted(groups.items(), key=lambda item: -len(item[1]))
        ]
        for verdict, groups in grouped.items()
    }
    sections[ChangeKind.LOST][:0] = [
        Group(release, f"{counted(count, 'cell')} not run", "", [], count) for release, count in counted_only.items()
    ]
    return {verdict: groups for verdict, groups in sections.items() if groups}


def _release(change: CellChange) -> str:
    return f"torch {release_name(change.cell.torch, change.cell.variant)}"


def _is_news(cell: Cell) -> bool:
    """Say whether a new cell is listed by name, which it is only if it fails in a way that nobody has explained."""
    promised_aten = cell.status is Status.UNSUPPORTED and cell.mode is Mode.HONOURED and cell.aten_ops
    return cell.status.failed and cell.known is None and not promised_aten


def _heading(verdict: ChangeKind, groups: list[Group]) -> str:
    title = "Newly covered and failing" if verdict is ChangeKind.ADDED else verdict.value.capitalize()
    return f"{title}: {counted(sum(len(group.cases) + group.unnamed for group in groups), 'cell')}"


def _settings(change: CellChange, diff: Diff) -> str:
    cell = change.cell
    environment = cell.variant if diff.releases else _release(change)
    return ", ".join(filter(None, [environment, settings_name(cell)]))


def _transition(change: CellChange) -> str:
    old, new = change.old, change.new
    with_mode = old is not None and new is not None and old.mode != new.mode
    before, after = _state(old, with_mode), _state(new, with_mode)
    if old and new and before == after:
        what = "cause" if old.aten_ops == new.aten_ops else "set of ATen nodes"
        return f"still {after}, with another {what if old.stage == new.stage else 'stage'}"
    return f"{before} -> {after}"


def _state(cell: Cell | None, with_mode: bool) -> str:
    if cell is None:
        return "not run"
    mode = f" ({cell.mode})" if cell.mode and (with_mode or cell.mode is not Mode.HONOURED) else ""
    return f"{cell.status}{mode}{f' at opset {cell.opset}' if cell.other_opset else ''}"


def _cause(changes: list[CellChange]) -> str:
    """Say why these cells fail now, or else why they used to."""
    old = [change.old for change in changes if change.old and change.new and change.old.status is not Status.PASS]
    new = [change.new for change in changes if change.new and change.new.status is not Status.PASS]
    if old and new:
        return f"{common_cause(new)} (was: {common_cause(old)})"
    return common_cause(new) if new else f"was: {common_cause(old)}" if old else ""


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
