"""Decide which failures of drawn models are one and the same finding."""

import collections
import math

from msgspec import Struct, field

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

    @classmethod
    def of(cls, draw: Draw, cell: Cell) -> "Symptom":
        operator = draw.operator if cell.status in VAGUE else ""
        return cls(cell.status, cell.cause, operator, Degree.of(cell.difference), cell.known)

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
        return any((target_of(cell), Symptom.of(draw, cell)) == (target_of(self.cell), self.symptom) for cell in cells)


class Discovery(Struct, kw_only=True):
    """A group of like failures, with the simplest draw that shows them."""

    family: str
    draw: Draw
    symptom: Symptom
    cells: list[Cell]  # the draw's cells that have the symptom
    passing: list[Cell]  # and those that pass
    shrunk: bool
    draws: set[Draw] = field(default_factory=set)  # all the draws that failed in this way

    def resembles(self, failure: FailedDraw) -> bool:
        """Say whether the failure may be the same fault.

        It is another if it lacks a trait that shrinking had to keep.
        """
        if failure.symptom != self.symptom or target_of(failure.cell) not in map(target_of, self.cells):
            return False
        return not (self.shrunk and self.symptom.status in VAGUE) or self.draw.traits <= failure.draw.traits

    def covers(self, failure: FailedDraw) -> bool:
        """Say whether the failure counts as this finding.

        A wrong answer with further traits may be caused by those, so it counts only once shrinking has removed them.
        """
        doubtful = failure.is_wrong_answer and failure.batch and self.shrunk and self.draw.traits != failure.draw.traits
        return self.resembles(failure) and not doubtful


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
