"""Count how judged cells came out."""

from collections.abc import Sequence

from msgspec import Struct

from harness.results.records import Cell
from harness.results.vocabulary import Status


class Tally(Struct, frozen=True):
    right: int
    wrong: int  # it ran, and gave another answer
    errors: int
    other: int  # inconclusive, or a pass that is not as it was asked for


def tally(cells: Sequence[Cell]) -> Tally:
    right = sum(cell.works for cell in cells)
    wrong = sum(cell.status is Status.MISMATCH for cell in cells)
    failed = sum(cell.status.failed for cell in cells)
    return Tally(right, wrong, failed - wrong, len(cells) - right - failed)
