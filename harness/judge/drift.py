"""How far two runs of one stream part, each on its own state. docs/streams.md gives the rule.

The error of a step is that of its worst element, as a share of that element's size so far, or of the output's median
size if that is larger. So a small channel is not hidden by a large one, and a zero crossing is no error. For integers
it is the share of elements that differ. The error of a passage is the third largest of its eight glimpses: drift lasts,
while a value that rounding puts on the other side of a threshold does not.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from harness.facts.feedback import Glimpse, Trace
from harness.judge.arrays import Array
from harness.judge.tolerance import PRECISIONS, Floats, UserTolerance
from harness.results.drift import LARGEST_ERROR

MARGIN = 4  # an error of up to this many times another is of the same kind
LONGER = 16  # times, that a stream is made longer while its error grows
GROWING = 2.5  # times the error of two passages before. A random walk gives 2, and a steady bias 4


class Run(Struct, frozen=True):
    """A trace, and the folder of its tensors."""

    trace: Trace
    folder: Path

    def values(self, glimpse: Glimpse, output: int) -> Floats:
        return Array.of(glimpse.values, self.folder).read(sum(glimpse.counts[:output]), glimpse.counts[output])


class Errors(Struct, frozen=True):
    """Of one output, in each passage."""

    shares: Sequence[float]
    excesses: Sequence[float]  # as multiples of the tolerance that the user gave, if any

    def limit(self, dtypes: Sequence[str]) -> float:
        """Return what never passes as rounding in the coarsest dtype. An error that is there at once raises it."""
        most = max(PRECISIONS[dtype].most for dtype in ("float64", *dtypes) if dtype in PRECISIONS)
        return min(max(most, MARGIN * self.shares[0]), MARGIN * most)

    def is_nearing(self, limit: float) -> bool:
        """Say whether it grows steadily, and so fast that a longer stream may pass the limit."""
        earlier, before, last = (0.0, 0.0, *self.shares)[-3:]
        return len(self.shares) > 2 and last > max(GROWING * earlier, before, limit / LONGER)


def errors_of(right: Run, other: Run, output: int, tolerance: UserTolerance, *, is_float: bool) -> Errors | None:
    """Return None for an output that the other run lacks."""
    shares, excesses, sizes, shape = [], [], np.zeros(0), None
    for passages in zip(right.trace.glimpses, other.trace.glimpses, strict=False):
        found = []
        for ours, theirs in zip(*passages, strict=False):
            if theirs.shapes[output] is None:
                return None
            wanted, got = right.values(ours, output), other.values(theirs, output)
            is_finite = np.isfinite(wanted)
            now = np.where(is_finite, np.abs(wanted), 0)
            sizes, shape = np.maximum(sizes, now) if shape == ours.shapes[output] else now, ours.shapes[output]
            if shape != theirs.shapes[output]:
                found.append((LARGEST_ERROR, LARGEST_ERROR))
            elif is_float:
                found.append(_of_floats(wanted[is_finite], got[is_finite], sizes[is_finite], tolerance))
            else:
                found.append((float((wanted != got).sum() / max(1, wanted.size)),) * 2)
        if found:
            shares.append(_lasting([share for share, _ in found]))
            excesses.append(_lasting([excess for _, excess in found]))
    return Errors(shares, excesses) if shares else None


def _of_floats(wanted: Floats, got: Floats, sizes: Floats, tolerance: UserTolerance) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        gaps = np.abs(got - wanted)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
        allowed = (tolerance.atol or 0.0) + (tolerance.rtol or 0.0) * np.abs(wanted)
        ratios = gaps / np.maximum(sizes, typical), np.where(gaps == 0, 0, gaps / allowed)
    share, excess = (float(np.fmin(ratio, LARGEST_ERROR).max(initial=0)) for ratio in ratios)
    return share, excess


def _lasting(errors: Sequence[float]) -> float:
    return sorted(errors, reverse=True)[len(errors) // 3]
