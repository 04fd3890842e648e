"""Work out every subject's support table, and pack them for assets/scripts/subjects.js."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from harness.report.answers.names import Subject, subjects
from harness.report.answers.support import Support, outline, support
from harness.report.numbering import numbered
from harness.report.timeline import Timeline
from harness.results.records import Results
from harness.results.vocabulary import ExportType, Status


class Lane(NamedTuple):
    column: int  # of the timeline: a torch release, or a variant of one
    export_type: ExportType
    exporter: str
    runtime: str


class Entry(NamedTuple):
    """How a subject does in one lane."""

    lane: Lane
    cells: list[int]  # their places in Results.cells, rising. Those that do not apply are left out
    support: Support


class PackedSubject(Struct, frozen=True):
    titles: list[str]
    names: list[str]
    cases: list[int]  # places among the case keys
    lanes: list[int]  # places in Answers.lanes, each as its distance from the one before, which compresses well
    supports: list[int]  # for each lane, a place in Answers.supports


class Answers(Struct, frozen=True):
    """Lanes and supports repeat from subject to subject, so each is stored once."""

    subjects: list[PackedSubject]
    lanes: list[Lane]
    supports: list[Support]


def tables(results: Results, timeline: Timeline) -> Iterator[tuple[Subject, list[Entry]]]:
    cells = results.cells
    lane_of, lanes = numbered((timeline.index(cell), cell.export_type, cell.exporter, cell.runtime) for cell in cells)
    named = [Lane(*lane) for lane in lanes]
    outline_of, _ = numbered(map(outline, cells))
    by_case: dict[str, list[int]] = defaultdict(list)
    for number, cell in enumerate(cells):
        if cell.status is not Status.NOT_APPLICABLE:
            by_case[cell.case_key].append(number)
    for subject in subjects(results):
        by_lane: dict[int, list[int]] = defaultdict(list)
        for number in sorted(number for case in subject.cases for number in by_case[case]):
            by_lane[lane_of[number]].append(number)
        entries = []
        judged: dict[tuple[int, ...], Support] = {}
        for lane, numbers in sorted(by_lane.items()):
            key = tuple(map(outline_of.__getitem__, numbers))
            if key not in judged:
                judged[key] = support([cells[number] for number in numbers], results.cases)
            entries.append(Entry(named[lane], numbers, judged[key]))
        yield subject, entries


def answers(results: Results, timeline: Timeline, case_keys: list[str]) -> Answers:
    places = {key: place for place, key in enumerate(case_keys)}
    lanes: dict[Lane, int] = {}
    supports: dict[Support, int] = {}
    packed = []
    for subject, entries in tables(results, timeline):
        own = [lanes.setdefault(entry.lane, len(lanes)) for entry in entries]
        packed.append(
            PackedSubject(
                titles=sorted(subject.titles),
                names=subject.names,
                cases=sorted(places[key] for key in subject.cases),
                lanes=[place - before for before, place in zip([0, *own], own, strict=False)],
                supports=[supports.setdefault(entry.support, len(supports)) for entry in entries],
            )
        )
    return Answers(packed, list(lanes), list(supports))
