"""The one generator of varied values. It needs only numpy. Callers cast what it gives to the dtype that they need."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from harness.facts.probes import Bound, Change

RUNGS = (37, 263, 1031, 4099)  # long sizes to try: primes, each past a usual limit
MASKED_BELOW = -1e4  # an additive mask holds nothing but 0 and values as low as this
# Each is given the array, an amount and a source of random numbers.
_KINDS: dict[str, Callable[[Any, float, Any], Any]] = {
    "scale": lambda array, amount, random: array * float(amount),
    "shift": lambda array, amount, random: array + float(amount),
    "fill": lambda array, amount, random: amount,
    "sign": lambda array, amount, random: np.abs(array) * float(amount),
    "sparse": lambda array, amount, random: array * random.randint(2, size=array.shape),
    "reverse": lambda array, amount, random: array.reshape(-1)[::-1].reshape(array.shape),
    "roll": lambda array, amount, random: np.roll(array, 1),
    "flip": lambda array, amount, random: np.logical_not(array),
    "alternate": lambda array, amount, random: (_places(array) + 1) % 2,
    "nan": lambda array, amount, random: np.where(_places(array) % 5 == amount, np.nan, array),
    "below": lambda array, amount, random: random.randint(int(amount), size=array.shape),
    "normal": lambda array, amount, random: random.standard_normal(array.shape) * amount,
    "positive": lambda array, amount, random: random.uniform(0.1, 0.9, array.shape),
    "ties": lambda array, amount, random: random.choice([-5, -3, -2, -1, 1, 2, 3, 5], array.shape) * amount,
    # Each element gets a factor of its own, so that signs and zeros stay, and no ratio does.
    "stretch": lambda array, amount, random: array * np.asarray(random.uniform(0.5, 1.5, array.shape)),
    "peak": lambda array, amount, random: array * (amount / min(_largest(array) or np.inf, abs(amount))),
}


def varied(array: Any, kind: str, amount: float, random: Any) -> Any:
    """Return other values of the array's shape."""
    with np.errstate(all="ignore"):
        new = np.array(np.broadcast_to(_KINDS[kind](array, amount, random), array.shape))
    return np.asarray(np.rint(new), np.int64) if array.dtype.kind in "iu" and new.dtype.kind == "f" else new


class Profile:
    """One input, as its examples show it."""

    def __init__(self, name: str, arrays: Sequence[Any], bound: Bound | None = None) -> None:
        self.arrays, self.bound, kind = arrays, bound, arrays[0].dtype.kind
        self.is_float, self.is_complex, self.is_integer = kind == "f", kind == "c", kind in "iu"
        flat = np.concatenate([array.reshape(-1) for array in arrays]).real.astype(np.float64)
        finite = flat[np.isfinite(flat)] if np.isfinite(flat).any() else np.zeros(1)
        self.low, self.high = float(finite.min()), float(finite.max())
        self.mean, self.deviation = float(finite.mean()), float(finite.std()) or max(abs(self.high), 1.0)
        self.is_scalar = all(array.size <= 1 for array in arrays)
        named, is_binary = "mask" in name.lower(), bool(np.isin(flat, (0, 1)).all())
        is_additive = self.is_float and bool(((flat == 0) | (flat <= MASKED_BELOW)).all()) and (named or flat.any())
        # Floats that are all 1 may be a full mask or a lazy example, so they get the changes of both.
        self.may_be_mask = (is_binary or is_additive) and not self.is_scalar and not self.is_complex
        self.is_mask = self.may_be_mask and (named or not self.is_float or flat.min() < flat.max())
        self._kept = 0 if is_additive else _kept_value(arrays)
        self._masked = min(float(flat.min(initial=0)), MASKED_BELOW) if is_additive else 1 - self._kept
        self._keeps_one = self.is_mask and all((array == self._kept).any(-1).all() for array in arrays)

    def fitted(self, array: Any) -> Any:
        """Return the array in the examples' dtype, within the user's bound, and with no row of a mask left empty."""
        array, dtype = np.array(array), self.arrays[0].dtype
        if self._keeps_one and array.size:
            array[..., 0] = np.where((array == self._kept).any(-1), array[..., 0], self._kept)
        if self.bound:
            array = np.clip(array, self.bound.low, self.bound.high)
        if self.is_integer and dtype.itemsize < 8:
            array = np.clip(array, np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.array(array, dtype)

    def resized(self, example: int, shape: Sequence[int], plainly: bool) -> Any:
        """Cut the example or repeat it. Unless `plainly`, repeated floats differ, and a count goes on counting."""
        array = original = self.arrays[example]
        random = np.random.RandomState(0)
        if tuple(shape) == array.shape:
            return array
        if not array.size:
            return random.standard_normal(shape) if self.is_float else np.full(shape, self._kept, array.dtype)
        for axis, size in enumerate(shape):
            old, along = array.shape[axis], np.arange(size).reshape([-1] + [1] * (array.ndim - axis - 1))
            steps = np.unique(np.diff(array, axis=axis)) if self.is_integer and not self.is_mask else np.zeros(0)
            if size > old and not plainly and np.size(steps) == 1:
                array = array.take([0], axis) + along * steps[0]
                continue
            array = array.take(np.arange(size) % old, axis)
            if size > old and not plainly and self.is_float and not self.may_be_mask:
                array = array * np.where(along < old, 1, random.uniform(0.5, 1, array.shape))
        is_sorted = original.ndim == 1 and original.size > 1 and not self.is_mask and not self.is_complex
        return np.sort(array) if plainly and is_sorted and (original[1:] >= original[:-1]).all() else array

    def changed(self, array: Any, change: Change) -> Any:
        """Beyond the kinds of `varied`, there are those that depend on the examples: unmask, draw and two pads."""
        kind, amount, shape = change.kind, change.amount, array.shape
        random = np.random.RandomState([change.input, int(abs(amount)) % 2**32])
        if kind == "unmask":
            new = np.full(shape, self._kept)
        elif kind.startswith("pad"):  # the first row keeps the amount's share of its positions, and the others any
            lengths = random.randint(1, max(2, shape[-1] + 1), size=(*shape[:-1], 1)) if amount else np.ones(1)
            lengths.flat[:1] = max(1, int(shape[-1] * amount))
            new = np.where(np.arange(shape[-1]) < lengths, self._kept, np.full(shape, self._masked))
            new = new[..., ::-1] if kind == "pad left" else new
        else:
            new = self._drawn(shape, random) if kind == "draw" else varied(array, kind, amount, random)
        if change.span is None:
            return new
        return np.where((_places(array) >= change.span[0]) & (_places(array) < change.span[1]), new, array)

    def _drawn(self, shape: Sequence[int], random: Any) -> Any:
        if self.is_mask:
            kept = (random.randint(2, size=shape) > 0) | (np.arange(shape[-1]) == 0)
            return np.where(kept, self._kept, self._masked)
        if not self.is_float:
            return random.randint(int(self.low), int(self.high) + 1, size=shape, dtype=np.int64)
        if 0 <= self.low < self.high:
            return random.uniform(self.low, self.high, shape)
        return random.normal(self.mean, self.deviation, shape)


def _places(array: Any) -> Any:
    return np.arange(array.size).reshape(array.shape)


def _largest(array: Any) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _kept_value(masks: Sequence[Any]) -> int:
    """Some masks keep their 1s and some their 0s. Padding is at one end, so the other end tells which."""
    for end in (0, -1):
        found = {
            int(value.real > 0) for mask in masks if mask.ndim and mask.size for value in np.unique(mask[..., end])
        }
        if len(found) == 1:
            return found.pop()
    return 1
