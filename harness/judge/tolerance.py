"""How far a float may be from the right one. docs/comparison.md gives the rule and its reasons.

Each element is held to its own size and its own spread, which is how far noisy eager runs moved it. Other elements
have one say only: they decide whether a spread is so wide that the element proves nothing. That can turn a pass into
`inconclusive`, and can never excuse an error.
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.judge.arrays import Array

Floats = NDArray[np.float64]


class UserTolerance(Struct, frozen=True):
    """A tolerance that a person chose. It replaces the whole rule, and a bound left out is 0."""

    rtol: float | None = None
    atol: float | None = None

    def __bool__(self) -> bool:
        return self.rtol is not None or self.atol is not None


AUTOMATIC = UserTolerance()


class Precision(NamedTuple):
    relative: float  # times the element
    most: float  # times the largest of its peers: an error above this never passes as rounding
    smallest: float  # the dtype's smallest step, or its smallest normal number where runtimes flush the rest


PRECISIONS = {
    "float64": Precision(relative=2**-36, most=2**-23, smallest=2**-1022),
    "float32": Precision(relative=2**-17, most=2**-8, smallest=2**-126),
    "float16": Precision(relative=2**-9, most=2**-6, smallest=2**-24),
    "bfloat16": Precision(relative=2**-6, most=2**-3, smallest=2**-126),
}
SPREADS = 2  # an error of up to this many spreads is rounding
PEERS = 5  # an element's peers are those with up to 2**PEERS times its spread
_ZERO = 1075  # added to a binary exponent, it gives an index from 1. Index 0 is for no spread
_BINS = 2 * _ZERO


class AllowedErrors(NamedTuple):
    passes: Floats  # an error up to this is a pass
    explained: Floats  # and one up to this could be rounding


class Tolerance:
    """The bounds for the elements of one output."""

    def __init__(self, expected: Array, spread: Array | None, chosen: UserTolerance, step: float, dtype: str) -> None:
        """`step` is that of a quantised model, in which an error of a whole step is never passed over in silence."""
        self._chosen, self._precision = chosen, PRECISIONS[dtype]
        largest = np.zeros(_BINS)
        if spread:
            for values, spreads in zip(expected.blocks(), spread.blocks(), strict=True):
                np.maximum.at(largest, _bins(spreads), _sizes(values))
        largest[0] = 0
        self._most = np.minimum(self._precision.most * np.maximum.accumulate(largest), step / 4 or np.inf)
        if dtype == "float16" and expected.dtype != dtype:  # below its smallest normal number, it has fewer bits
            self._most = np.maximum(self._most, 2**-14)

    def bounds(self, values: Floats, spreads: Floats | None) -> AllowedErrors:
        if self._chosen:
            bound = (self._chosen.atol or 0.0) + (self._chosen.rtol or 0.0) * _sizes(values)
            return AllowedErrors(bound, bound)
        plain = self._precision.relative * _sizes(values) + self._precision.smallest
        if spreads is None:
            return AllowedErrors(plain, plain)
        most = self._most[np.minimum(_bins(spreads) + PEERS, _BINS - 1)]
        return AllowedErrors(plain + np.minimum(SPREADS * spreads, most), plain + SPREADS * spreads)


def _sizes(values: Floats) -> Floats:
    return np.where(np.isfinite(values), np.abs(values), 0.0)


def _bins(spreads: Floats) -> NDArray[Any]:
    return np.where(spreads > 0, np.frexp(spreads)[1] + _ZERO, 0)
