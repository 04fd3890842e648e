"""How far a float may be from eager's. docs/comparison.md gives the rule and its reasons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.judge.arrays import Array

Floats = NDArray[np.float64]


class Given(Struct, frozen=True):
    """A tolerance that a person chose. It replaces the whole rule, and a bound left out is 0."""

    rtol: float | None = None
    atol: float | None = None

    def __bool__(self) -> bool:
        return self.rtol is not None or self.atol is not None


class Precision(NamedTuple):
    relative: float  # times the element
    floor: float  # times the scale of the output
    noise: float  # times eager's own rounding error
    most: float  # times the scale: an error above this never passes as noise
    smallest: float  # the dtype's smallest step, or its smallest normal number where runtimes flush the rest


PRECISIONS = {
    "float64": Precision(relative=2**-36, floor=2**-46, noise=16, most=1e-7, smallest=2**-1022),
    "float32": Precision(relative=2**-17, floor=2**-21, noise=16, most=1e-3, smallest=2**-126),
    "float16": Precision(relative=2**-9, floor=2**-10, noise=4, most=2e-2, smallest=2**-24),
    "bfloat16": Precision(relative=2**-6, floor=2**-8, noise=4, most=1e-1, smallest=2**-126),
}
REACH = 5  # an element shares the noise of those up to 2**REACH times its size
_ZERO = 1075  # added to a binary exponent, it gives an index from 1. Index 0 is for zero, NaN and infinity
_BINS = 2 * _ZERO


class Bounds(NamedTuple):
    passes: Floats  # an error up to this is a pass
    explained: Floats  # and one up to this could be eager's own


class Tolerance:
    """The bounds for the elements of one output."""

    def __init__(self, expected: Array, witnesses: Sequence[Array], given: Given) -> None:
        self._given, self._precision = given, PRECISIONS[expected.dtype]
        counts, self._noise, self._largest = np.zeros(_BINS, np.int64), np.zeros(_BINS), 0.0
        for values, *others in zip(expected.blocks(), *(each.blocks() for each in witnesses), strict=True):
            sizes = _finite(np.abs(values))
            bins = _bins(sizes)
            counts += np.bincount(bins, minlength=_BINS)
            self._largest = max(self._largest, float(sizes.max()))
            for other in others:
                np.maximum.at(self._noise, bins, _finite(np.abs(other - values)))
        self._noise = np.maximum.accumulate(self._noise)
        # The size of the small elements, so that a few huge ones (masked logits) excuse nothing.
        running = np.cumsum(counts[1:])
        small = int(np.searchsorted(running, min(16, running[-1] // 10) + 1)) + 1 if running[-1] else 0
        self._base = max(1.0, float(np.ldexp(0.5, small - _ZERO)))

    def bounds(self, values: Floats) -> Bounds:
        sizes = _finite(np.abs(values))
        if self._given:
            bound = (self._given.atol or 0.0) + (self._given.rtol or 0.0) * sizes
            return Bounds(bound, bound)
        precision = self._precision
        plain = precision.relative * sizes + precision.floor * min(self._largest, self._base) + precision.smallest
        local = np.maximum(sizes, self._base)
        noise = precision.noise * self._noise[np.minimum(_bins(local) + REACH, _BINS - 1)]
        most = precision.most * np.minimum(local * 2.0**REACH, self._largest)
        return Bounds(plain + np.minimum(noise, most), plain + noise)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def _bins(sizes: Floats) -> NDArray[Any]:
    return np.where(sizes > 0, np.frexp(sizes)[1] + _ZERO, 0)
