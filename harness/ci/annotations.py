"""GitHub's annotations: workflow commands that put a message beside a line of a pull request."""

import collections
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.ci.outcome import Entry, Outcome, State
from harness.ci.places import Location, Workspace
from harness.judge.conclusion import places
from harness.judge.gate import is_accepted
from harness.results.records import Cell

MOST_OF_A_LEVEL = 10  # GitHub drops the rest of a step's without a word
LONGEST_MESSAGE = 2000
_CONTROL = re.compile("[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
Level = Literal["error", "warning", "notice"]


class _Annotation(NamedTuple):
    level: Level
    location: Location | None
    title: str
    message: str


def annotations(outcome: Outcome, workspace: Workspace) -> list[str]:
    """Return the lines to print. Cells with the same thing to say about the same line share one."""
    about: dict[_Annotation, list[Cell]] = collections.defaultdict(list)
    for entry in outcome.entries:
        for annotation in _of_entry(entry, outcome, workspace):
            about[annotation] += [entry.cell] if entry.cell else []
    for text in outcome.results.stale:
        about[_Annotation("warning", None, "A stale [[known]] entry", text)] = []
    lines = []
    for level in ("error", "warning", "notice"):
        its = [annotation for annotation in about if annotation.level == level]
        if len(its) > MOST_OF_A_LEVEL:
            rest = f"{len(its) - MOST_OF_A_LEVEL + 1} more are in the job summary and on the page."
            its[MOST_OF_A_LEVEL - 1 :] = [_Annotation(its[0].level, None, "More than GitHub shows", rest)]
        lines += [_command(annotation, about[annotation]) for annotation in its]
    return lines


def _of_entry(entry: Entry, outcome: Outcome, workspace: Workspace) -> Iterator[_Annotation]:
    if (cell := entry.cell) is None:
        if entry.state.is_red:
            yield _Annotation("error", None, "harness", entry.message)
        return
    is_own_accepted = bool(outcome.models) and is_accepted(cell)
    if entry.state.is_red or is_own_accepted:
        cited = (workspace.cited(cell, source, code) for source, code in _cited_lines(cell))
        location = next(filter(None, cited), None) or workspace.of_case(cell, outcome.results)
        yield _Annotation("error" if entry.state.is_red else "notice", location, cell.case_key, entry.message)
    elif entry.state is State.PASSED and outcome.models:
        for one in cell.assumptions:
            location = workspace.cited(cell, one.source, one.code) or workspace.of_case(cell, outcome.results)
            text = f"The pass assumes `{one.code}` ({one.source}): {one.text}"
            if one.accepted:
                yield _Annotation("notice", location, cell.case_key, f"{text}. Accepted: {one.accepted}")
            else:
                yield _Annotation("warning", location, cell.case_key, text)


def _cited_lines(cell: Cell) -> Iterator[tuple[str, str]]:
    if cell.probes and (probe := cell.probes.failed) and probe.source:
        yield probe.source, probe.code
    for place in cell.explanation.places if cell.explanation else ():
        if place.source:
            yield place.source, place.code


def _command(annotation: _Annotation, cells: list[Cell]) -> str:
    properties = {}
    if location := annotation.location:
        properties["file"] = location.path
        if location.line:
            properties["line"] = str(location.line)
    properties["title"] = annotation.title
    written = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
    message = annotation.message[:LONGEST_MESSAGE] + (f"\n{places(cells)}" if cells else "")
    return f"::{annotation.level} {written}::{_data(message)}"


def _data(text: str) -> str:
    return _CONTROL.sub("?", text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
