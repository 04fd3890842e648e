"""Judge one subject in one lane: a verdict, and a caveat for every cell that does not simply work."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct

from harness.report.answers.conditions import separating, traits, worded
from harness.report.answers.subjects import torch_call
from harness.results.records import CaseRecord, Cell
from harness.results.vocabulary import Mode, Status, Word


class Verdict(Word):
    RIGHT = "right"  # some cells work, and none fails or breaks its export type's promise
    WRONG = "wrong"  # some cell gives a wrong answer
    PARTLY = "partly"  # some cells fail with an error
    FAILS = "fails"  # all do
    BROKEN_MODE = "broken_mode"
    OTHER_OPSET = "other_opset"
    UNJUDGED = "unjudged"


class Shortfall(Word):
    """How a cell falls short of working, the worst first."""

    WRONG = "wrong"
    ERROR = "error"
    BROKEN_MODE = "broken_mode"
    OTHER_OPSET = "other_opset"
    UNJUDGED = "unjudged"


_RANKS = {kind: rank for rank, kind in enumerate(Shortfall)}


class Caveat(Struct, frozen=True):
    shortfall: Shortfall
    condition: str  # empty unless the cells show one. Names are between backticks
    cells: tuple[int, ...]  # their places among the lane's cells
    calls: tuple[str, ...] = ()  # set if these alone, among a subject's several torch calls, fall short in this way


class Support(Struct, frozen=True):
    verdict: Verdict
    working: int
    total: int
    caveats: tuple[Caveat, ...]


def shortfall(cell: Cell) -> Shortfall | None:
    if cell.works:
        return None
    if cell.status.failed:
        return Shortfall.WRONG if cell.status is Status.MISMATCH else Shortfall.ERROR
    if cell.mode not in (None, Mode.HONOURED):
        return Shortfall.BROKEN_MODE
    return Shortfall.OTHER_OPSET if cell.status is Status.PASS else Shortfall.UNJUDGED


def outline(cell: Cell) -> Hashable:
    """Return all that `support` reads of a cell. Most lanes of a subject have equal outlines."""
    kind = shortfall(cell)
    return cell.file, cell.case, cell.sample, cell.opset_requested, kind, kind and _cause(cell)


def support(cells: Sequence[Cell], records: Mapping[str, CaseRecord]) -> Support:
    shortfalls = list(map(shortfall, cells))
    if not any(shortfalls):
        return Support(Verdict.RIGHT, len(cells), len(cells), ())
    groups: dict[tuple[Shortfall, str], list[int]] = defaultdict(list)
    for place, (cell, kind) in enumerate(zip(cells, shortfalls, strict=True)):
        if kind:
            groups[kind, _cause(cell)].append(place)
    # Where nothing ran to the end, the cells cannot show under which condition it would.
    has_contrast = len(cells) > 1 and not all(cell.status.failed for cell in cells)
    known = [traits(cell, records.get(cell.case_key)) for cell in cells] if has_contrast else []
    if not any(cell.status is Status.PASS for cell in cells):
        known = [its.without_rank() for its in known]  # every input has one, so it takes a right answer to point at it
    calls = [torch_call(cell, records.get(cell.case_key)) for cell in cells]
    caveats = []
    for (kind, _), places in groups.items():
        own = {calls[place] for place in places}
        spared = {call for call, other in zip(calls, shortfalls, strict=True) if other is not kind}
        is_apart = bool(spared) and own.isdisjoint(spared)
        condition = ""
        if has_contrast and kind is not Shortfall.UNJUDGED:
            others = [its for its, other in zip(known, shortfalls, strict=True) if other is not kind]
            condition = worded(separating([known[place] for place in places], others))
        caveats.append(Caveat(kind, condition, tuple(places), tuple(sorted(own)) if is_apart else ()))
    caveats.sort(key=lambda caveat: (_RANKS[caveat.shortfall], -len(caveat.cells)))
    return Support(_verdict(set(shortfalls)), shortfalls.count(None), len(cells), tuple(caveats))


def _cause(cell: Cell) -> str:
    """Return a key that cells share if they fall short for one reason."""
    if not cell.status.failed:
        return f"{cell.mode} {cell.status is Status.HARNESS_ERROR}"
    return cell.known.reason if cell.known else cell.cause or cell.detail


def _verdict(shortfalls: set[Shortfall | None]) -> Verdict:
    if Shortfall.WRONG in shortfalls:
        return Verdict.WRONG
    if Shortfall.ERROR in shortfalls:
        return Verdict.PARTLY if len(shortfalls) > 1 else Verdict.FAILS
    if Shortfall.BROKEN_MODE in shortfalls:
        return Verdict.BROKEN_MODE
    if None in shortfalls:
        return Verdict.RIGHT
    return Verdict.OTHER_OPSET if Shortfall.OTHER_OPSET in shortfalls else Verdict.UNJUDGED
