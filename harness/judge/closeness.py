"""What "close" means where rounding cannot be measured: for a few nodes, for inner values, and between two runtimes.

It serves to find the place of a fault that `compare` has found. Only two recordings, and two runs of a
program, get their verdict from here.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.judge.arrays import Array
from harness.judge.compare import Answer, compare
from harness.judge.finding import Finding
from harness.judge.tolerance import UserTolerance
from harness.results.vocabulary import Status

NEARER = 16  # two wrong answers are the same if they are this much nearer to each other than to eager's
_RELATIVE = {"float64": 1e-9, "float32": 5e-5, "float16": 1e-2, "bfloat16": 5e-2}


def relative_tolerance(dtype: str, nodes: int = 1) -> float:
    """Return the share of an element's size, plus the median size in its tensor, that is close. It is 0 for integers.

    The rounding errors of several nodes add up as a random walk.
    """
    return _RELATIVE.get(dtype, 0.0) * math.sqrt(nodes)


def inner_tolerance(precision: str | None) -> float:
    """Return how close two values deep inside a model are if they are the same one. Halves are added up in float32."""
    return relative_tolerance(precision, 4) if precision else relative_tolerance("float32", 16)


def program_tolerance(precision: str | None) -> float:
    """Return how close a tensor must stay to the original's while a program runs on its own outputs."""
    return relative_tolerance(precision, 25) if precision else relative_tolerance("float32", 1600)


def quantised_program_tolerance(snr: float) -> float:
    """Return the same for files that were seen to keep this ratio, in dB, and that met the user's rule."""
    return float(min(3 * 10 ** (-snr / 20), 0.5))


def against(right: Array, actual: Array, nodes: int) -> Finding:
    """Judge the output of a few nodes."""
    rtol = relative_tolerance(right.dtype, nodes)
    return compare(Answer(outputs=[right]), [actual], UserTolerance(rtol, rtol * _typical(right)))[0]


def plain_spread(right: Array) -> NDArray[np.float64]:
    """Return how far the rounding of a few nodes may move each element."""
    if not right.is_float:
        return np.zeros(right.shape)
    sizes = np.nan_to_num(np.abs(right.whole()), posinf=0) + _typical(right)
    return np.asarray(relative_tolerance(right.dtype) * sizes)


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
