"""Which cells of a user's own model stop a gate, once `[[known]]` entries have been applied to them."""

from harness.judge.advice import is_clean
from harness.results.records import Cell

NEEDS_REASON = "it accepts nothing until you write its `reason`"


def is_accepted(cell: Cell) -> bool:
    """Whether the cell did not pass, and an entry accepts just that. Show it with `cell.known.reason`, as no pass."""
    return cell.known is not None and not is_clean(cell)


def blocks(cell: Cell) -> bool:
    """Whether the cell makes the exit status other than 0. An unexpected pass does, and `cell.surprise` says why."""
    return bool(cell.surprise) or not (is_clean(cell) or is_accepted(cell))
