"""An outcome as the Markdown of GitHub's job summary."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path

from harness.ci.outcome import Outcome
from harness.expectations.proposing import proposed
from harness.judge.conclusion import places
from harness.judge.gate import is_accepted
from harness.judge.summary import model_line, why_not_clean, with_unjudged
from harness.results.markdown import code_span, escaped, fenced
from harness.results.records import Cell

LARGEST = 1 << 20  # bytes. GitHub drops the whole summary of a step that writes more
MOST_OF_A_COMMAND = 200_000  # which leaves room for the step's other commands
_CUT = "\nThe rest is left out for its size. The log and the page have it.\n\n"


def append_summary(path: Path, command: str, outcome: Outcome) -> None:
    with path.open("ab") as stream:
        room = LARGEST - (path.stat().st_size if path.is_file() else 0)
        stream.write(summary(command, outcome, min(room, MOST_OF_A_COMMAND)))


def summary(command: str, outcome: Outcome, room: int = MOST_OF_A_COMMAND) -> bytes:
    """Return at most `room` bytes, cut between rows so that no markup is left open."""
    kept = bytearray()
    for part in _parts(command, outcome):
        content = f"{part}\n".encode(errors="replace")
        if len(kept) + len(content) + len(_CUT) > room:
            return bytes(kept + _CUT.encode()) if kept else b""
        kept += content
    return bytes(kept + b"\n")


def _parts(command: str, outcome: Outcome) -> Iterator[str]:
    yield f"\n### {code_span(command)}: exit status {outcome.status}\n\n{escaped(outcome.headline)}"
    rows = [
        f"| {model.standing.value} | {escaped(model.name)} | {escaped(model_line(model))} |" for model in outcome.models
    ]
    yield from _section("| result | model | |\n|---|---|---|", rows)
    yield from _section("#### What failed\n", list(_failures(outcome)))
    yield from _section("#### Accepted, and no pass\n", list(_accepted(outcome)))
    yield from _section("#### The passes assume\n", list(_assumptions(outcome)))
    yield from _section("#### Stale entries\n", [f"- {escaped(text)}" for text in outcome.results.stale])
    if outcome.takes_entries:
        yield from _proposals(outcome)


def _section(head: str, rows: list[str]) -> list[str]:
    return [f"\n{head}\n{rows[0]}", *rows[1:]] if rows else []


def _failures(outcome: Outcome) -> Iterator[str]:
    about: dict[tuple[str, str], list[Cell]] = collections.defaultdict(list)
    for entry in outcome.entries:
        if entry.state.is_red and entry.cell:
            about[entry.cell.case_key, entry.message].append(entry.cell)
        elif entry.state.is_red and entry.message not in outcome.headline:
            yield f"- Error: {escaped(entry.message)}"
    for (case, message), cells in about.items():
        fixes = dict.fromkeys(one.summary for cell in cells for one in cell.workarounds)
        lines = [f"- {code_span(case)}, {escaped(places(cells))}: {escaped(message)}"]
        yield "\n".join(lines + [f"  - A workaround that passed: {escaped(fix)}" for fix in fixes])


def _accepted(outcome: Outcome) -> Iterator[str]:
    for model in outcome.models:
        about: dict[str, list[Cell]] = collections.defaultdict(list)
        for cell in model.cells:
            if cell.known and is_accepted(cell):
                said = f"{cell.status}: {escaped(with_unjudged(why_not_clean(cell), cell))}"
                about[f"{said}\n  - Reason: {escaped(cell.known.reason)}"].append(cell)
        for text, cells in about.items():
            yield f"- {code_span(model.name)}, {escaped(places(cells))}: {text}"


def _assumptions(outcome: Outcome) -> Iterator[str]:
    for model in outcome.models:
        for one in dict.fromkeys(one for cell in model.passes for one in cell.assumptions):
            accepted = f"\n  - Accepted: {escaped(one.accepted)}" if one.accepted else ""
            line = code_span(f"{one.source}: {one.code}")
            yield f"- {code_span(model.name)}, at {line}: {escaped(one.text)}{accepted}"


def _proposals(outcome: Outcome) -> Iterator[str]:
    own = [cell for cell in outcome.results.cells if _is_own(cell, outcome)]
    for file, cells in itertools.groupby(own, lambda cell: cell.file):
        if entries := proposed(cells):
            name = Path(file).with_suffix(".toml").as_posix() if file.lower().endswith(".py") else f"{file}.toml"
            advice = f"Add them to {code_span(name)}, and write each one's reason."
            title = "\n<details><summary>Entries that would accept these</summary>"
            yield "\n\n".join((title, advice, fenced(entries, "toml"), "</details>"))


def _is_own(cell: Cell, outcome: Outcome) -> bool:
    record = outcome.results.cases.get(cell.case_key)
    return record is not None and record.catalogue is None and record.command[:1] != ("compare",)
