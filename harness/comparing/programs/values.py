"""Recorded tensors as numbers, and how far apart two of them are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.facts import Feed
from harness.judge.arrays import Array

Values = NDArray[Any]
SAME = 1e-5  # the distance between two ways to work out one float32 input
SAME_HALVES = 5e-3  # likewise, if either has 16 bits
HUGE = 1e30  # a mask's fill, which would drown all else


class Step(Struct, frozen=True):
    """One way in which the second program's tensor differs from the first's."""

    said: str
    apply: Callable[[Values], Values] | None = None  # to the first's. None if no graph would want it so


def values(feed: Feed) -> Values:
    """Floats come as float64."""
    return Array.fed(feed).whole()


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def distance(expected: Values, actual: Values) -> float:
    """Return it as a share of the larger one's size. Axes of size 1 and dtypes do not count."""
    if squeezed(expected.shape) != squeezed(actual.shape):
        return math.inf
    if "U" in (expected.dtype.kind, actual.dtype.kind):
        return 0.0 if expected.ravel().tolist() == actual.ravel().tolist() else math.inf
    ours, theirs = expected.ravel().astype(np.float64), actual.ravel().astype(np.float64)
    ordinary = (np.abs(ours) < HUGE) & (np.abs(theirs) < HUGE)
    if not ordinary.all():
        own, other = (np.clip(one[~ordinary], -HUGE, HUGE) for one in (ours, theirs))
        if not np.array_equal(own, other, equal_nan=True):
            return math.inf
        ours, theirs = ours[ordinary], theirs[ordinary]
    apart = float(np.linalg.norm(ours - theirs))
    return apart and apart / float(max(np.linalg.norm(ours), np.linalg.norm(theirs)))


def closeness(first: Feed, second: Feed) -> float:
    """Return the distance within which two inputs are the same one."""
    if {first.dtype, second.dtype} & {"float16", "bfloat16"}:
        return SAME_HALVES
    return SAME if "float" in first.dtype + second.dtype else 0.0


def size(feed: Feed) -> int:
    return math.prod(feed.shape)
