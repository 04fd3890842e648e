"""Decide which failures of drawn models are one and the same finding."""

import collections
import math

from msgspec import Struct, field
from msgspec.structs import replace

from harness.results.records import Cell, Difference, Known
from harness.results.vocabulary import Status, Word
from harness.search.draw_runner import target_of
from harness.search.draws import Draw
from harness.search.known import VAGUE
from harness.search.sampling import Batch

SLIGHT = 0.01  # an error is slight up to this share of the right value, or of 1 if that is more


class Degree(Word):
    """How wrong a value is. Shrinking keeps the degree, or an overflow could become a loss of the last digits."""

    PLAIN = "plain"
    SLIGHT = "slight"
    NOT_FINITE = "not finite"

    @classmethod
    def of(cls, difference: Difference | None) -> "Degree":
        if difference is None or "float" not in difference.dtype:
            return cls.PLAIN
        expected, actual = float(difference.expected), float(difference.actual)
        if not (math.isfinite(expected) and math.isfinite(actual)):
            return cls.NOT_FINITE
        return cls.SLIGHT if abs(actual - expected) <= SLIGHT * max(1, abs(expected)) else cls.PLAIN


class Symptom(Struct, frozen=True):
    """The features of a failure that must stay the same while it is shrunk."""

    status: Status
    cause: str
    operator: str  # only where the cause says too little
    degree: Degree
    known: Known | None
    passes: tuple[str, ...] = ()  # of the optimizer, if they are to blame. They then say more than the rest

    @classmethod
    def of(cls, draw: Draw, cell: Cell) -> "Symptom":
        if cell.blame and cell.blame.passes:
            return cls(cell.status, "", "", Degree.PLAIN, cell.known, cell.blame.passes)
        operator = draw.operator if cell.status in VAGUE and not draw.program else ""
        return cls(cell.status, cell.cause, operator, Degree.of(cell.difference), cell.known)

    def is_like(self, other: "Symptom", draw: Draw) -> bool:
        """Say whether the symptoms are the same. A program may prove to be known only once it is down to one call."""
        return self == (replace(other, known=self.known) if draw.program and not self.passes else other)

    @property
    def is_new(self) -> bool:
        """Say whether this is a failure that no expectation explains and the harness did not cause."""
        return self.status.failed and self.known is None


class FailedDraw(Struct, frozen=True):
    draw: Draw
    cell: Cell
    beside: tuple[Cell, ...]  # all the draw's cells
    batch: Batch | None  # None if the draw was met while shrinking another failure

    @property
    def symptom(self) -> Symptom:
        return Symptom.of(self.draw, self.cell)

    @property
    def is_wrong_answer(self) -> bool:
        return self.cell.status is Status.MISMATCH and not self.cell.known

    def recurs_in(self, draw: Draw, cells: list[Cell]) -> bool:
        same_target = (cell for cell in cells if target_of(cell) == target_of(self.cell))
        return any(self.symptom.is_like(Symptom.of(draw, cell), draw) for cell in same_target)


class Discovery(Struct, kw_only=True):
    """A group of like failures, with the simplest draw that shows them."""

    family: str
    draw: Draw
    symptom: Symptom
    cells: list[Cell]  # the draw's cells that have the symptom
    passing: list[Cell]  # and those that pass
    shrunk: bool
    draws: set[Draw] = field(default_factory=set)  # all the draws that failed in this way
    seen: bool = False  # by an earlier search

    @property
    def is_new(self) -> bool:
        return self.symptom.is_new and not self.seen

    def resembles(self, failure: FailedDraw) -> bool:
        """Say whether the failure may be the same fault.

        It is another if it lacks a trait that shrinking had to keep.
        """
        if self.symptom.passes:
            return self.symptom == failure.symptom
        same_target = target_of(failure.cell) in map(target_of, self.cells)
        if not (same_target and self.symptom.is_like(failure.symptom, self.draw)):
            return False
        if (own := self.draw.program) and (other := failure.draw.program) and self.symptom.status in VAGUE:
            return own.calls <= other.calls or own.operators == other.operators
        return not (self.shrunk and self.symptom.status in VAGUE) or self.draw.traits <= failure.draw.traits

    def covers(self, failure: FailedDraw) -> bool:
        """Say whether the failure counts as this finding.

        A wrong answer with further traits may be caused by those, so it counts only once shrinking has removed them.
        """
        doubtful = failure.is_wrong_answer and failure.batch and self.shrunk and self.draw.traits != failure.draw.traits
        return self.resembles(failure) and not (doubtful and not self.draw.program)

    def spoils(self, draw: Draw) -> bool:
        """Say whether the draw holds this finding's only call, whose wrong answer would hide any other."""
        own = self.draw.program
        alone = own is not None and len(own.steps) == 1 and self.symptom.status is Status.MISMATCH
        return bool(own and alone and draw.program and own.calls <= draw.program.calls)


class Tally(Struct):
    """The counts and findings of one family's search in one release."""

    family: str
    release: str
    draws: int = 0  # the draws that eager accepted
    rejected: int = 0
    rejection: str = ""  # why eager rejected the last of those
    finished: bool = False  # whether it ended by itself, and not with the budget
    statuses: collections.Counter[Status] = field(default_factory=collections.Counter)  # of the cells of `draws`
    findings: list[Discovery] = field(default_factory=list)
