"""Last-bit noise for arrays of floats, and the envelope of the answers that it leads to. It needs no torch."""

from __future__ import annotations

from typing import Any

import numpy as np

# The size of the noise, relative to the value. It is several roundings, so that a few runs are enough to cross
# every kink and step that a runtime's single rounding can cross.
AMPLITUDES = {"float64": 8 * 2.0**-53, "float32": 8 * 2.0**-24, "float16": 3 * 2.0**-11, "bfloat16": 3 * 2.0**-8}
_FEW_BITS = {"float64": 11, "float32": 11, "float16": 4, "bfloat16": 2}
_DRAWS = 65521  # a prime, so that the noise does not repeat in step with any axis


class Jitter:
    """A seeded source of factors from 0.5 to 1, of either sign."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.RandomState(seed)
        draws = self.random.uniform(-0.5, 0.5, 1 << 16).astype(np.float32)
        self._draws = draws + np.copysign(np.float32(0.5), draws)

    def by_position(self, values: Any) -> Any:
        """A factor of its own for each element."""
        start = self.random.randint(_DRAWS)
        if start + values.size <= _DRAWS:
            return self._draws[start : start + values.size].reshape(values.shape)
        return np.resize(np.roll(self._draws[:_DRAWS], start), values.shape)

    def by_value(self, values: Any) -> Any:
        """Equal elements get equal factors, since an elementwise operator keeps a tie in any runtime."""
        mixer = np.uint32(self.random.randint(1 << 29, 1 << 31) | 1)
        bits = _bits(values.astype(np.float32, copy=False)) ^ (mixer >> np.uint32(3))
        return self._draws.take((bits * mixer) >> np.uint32(16)).reshape(values.shape)


def moved(values: Any, shift: Any) -> Any:
    """The sum of both, but for the elements that it would take to or from an infinity."""
    with np.errstate(all="ignore"):
        result = np.asarray(values + shift, values.dtype)
    finite = np.isfinite(result)
    return result if finite.all() else np.where(finite, result, values)


def is_round(values: Any, dtype: str) -> Any:
    """Which elements have only a few bits, as small integers and halves do. No runtime rounds those."""
    unused = np.finfo(values.dtype).nmant - _FEW_BITS[dtype]
    bits = _bits(values)
    return (bits & bits.dtype.type((1 << unused) - 1) == 0).reshape(values.shape)


class Envelope:
    """How far each element of one output has been moved from its plain value."""

    def __init__(self, plain: Any) -> None:
        self._plain = plain
        self.spread = np.zeros(plain.shape, np.float64 if plain.dtype == np.float64 else np.float32)
        self.reshaped = False

    def add(self, other: Any) -> None:
        if other.shape != self._plain.shape:
            self.reshaped = True
        elif self._plain.dtype.kind == "f":
            with np.errstate(all="ignore"):
                gap = np.asarray(np.abs(other - self._plain), self.spread.dtype)
            np.maximum(self.spread, np.where(np.isfinite(gap), gap, 0), out=self.spread)
        else:
            self.spread[other != self._plain] = 1


def _bits(values: Any) -> Any:
    return np.ascontiguousarray(values).reshape(-1).view(f"u{values.dtype.itemsize}")
