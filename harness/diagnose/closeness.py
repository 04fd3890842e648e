"""Compare two runtimes with each other, where there is no eager run to measure rounding by."""

from collections.abc import Sequence

import numpy as np

from harness.diagnose.repro.tolerance import relative_tolerance
from harness.judge.arrays import Array
from harness.judge.compare import Answer, compare
from harness.judge.finding import Finding
from harness.judge.tolerance import UserTolerance
from harness.results.vocabulary import Status

NEARER = 16  # two wrong answers are the same if they are this much nearer to each other than to eager's


def against(right: Array, actual: Array, nodes: int) -> Finding:
    """Judge the output of a few nodes, whose rounding errors add up as a random walk."""
    rtol = relative_tolerance(right.dtype) * nodes**0.5
    return compare(Answer(outputs=[right]), [actual], UserTolerance(rtol, rtol * _typical(right)))[0]


def same_wrong_answer(
    eager: Sequence[Array], one: Sequence[Array], other: Sequence[Array], findings: Sequence[Finding]
) -> bool:
    """Say whether both depart from eager in the same way, in at least one output. `findings` are those of `one`."""
    if not len(eager) == len(one) == len(other):
        return len(one) == len(other)
    for right, first, second, finding in zip(eager, one, other, findings, strict=True):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            continue
        if (first.shape, first.dtype) != (right.shape, right.dtype):
            return True
        apart = largest_gap(first, second)
        if finding.status is Status.MISMATCH and np.isfinite(apart) and apart * NEARER < largest_gap(right, first):
            return True
    return False


def largest_gap(one: Array, other: Array) -> float:
    """Return the largest difference. It is infinite where only one array holds a NaN or an infinity."""
    largest = 0.0
    for first, second in zip(one.blocks(), other.blocks(), strict=True):
        differing = (first != second) & ((first == first) | (second == second))
        with np.errstate(all="ignore"):
            gaps = np.abs(first[differing].astype(float) - second[differing].astype(float))
        largest = max(largest, float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)))
    return largest


def _typical(array: Array) -> float:
    """Return the median size of the finite, non-zero elements, which a few huge ones do not move."""
    sizes = np.abs(next(array.blocks(), np.zeros(0))) if array.is_float else np.zeros(0)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if sizes.size else 0.0
