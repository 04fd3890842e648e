"""The values of a probe, built from its recipe and from what the examples show of each input."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np
import torch

from harness.facts.probes import Bound, Change, Recipe

MASKED_BELOW = -1e4  # an additive mask holds nothing but 0 and values as low as this
Shapes = Sequence[Sequence[int]]


class Profile:
    """One input of a model, as its examples show it."""

    def __init__(self, name: str, values: Sequence[Any], bound: Bound | None) -> None:
        self._first, self.bound = values[0], bound
        self.arrays = [_array(value) for value in values]
        kind = self.arrays[0].dtype.kind
        self.is_float, self.is_complex, self.is_integer = kind == "f", kind == "c", kind in "iu"
        flat = np.concatenate([array.reshape(-1) for array in self.arrays]).real.astype(np.float64)
        finite = flat[np.isfinite(flat)] if np.isfinite(flat).any() else np.zeros(1)
        self.low, self.high = float(finite.min()), float(finite.max())
        self.mean, self.deviation = float(finite.mean()), float(finite.std()) or max(abs(self.high), 1.0)
        self.is_scalar = all(array.size <= 1 for array in self.arrays)
        named, is_binary = "mask" in name.lower(), bool(np.isin(flat, (0, 1)).all())
        is_additive = self.is_float and bool(((flat == 0) | (flat <= MASKED_BELOW)).all()) and (named or flat.any())
        # Floats that are all 1 may be a full mask or a lazy example, so they get the changes of both.
        self.may_be_mask = (is_binary or is_additive) and not self.is_scalar and not self.is_complex
        self.is_mask = self.may_be_mask and (named or not self.is_float or flat.min() < flat.max())
        self._kept = 0 if is_additive else _kept_value(self.arrays)
        self._masked = min(float(flat.min(initial=0)), MASKED_BELOW) if is_additive else 1 - self._kept
        self._keeps_one = self.is_mask and all((array == self._kept).any(-1).all() for array in self.arrays)

    def value(self, array: Any) -> Any:
        """Return the array in the form that the model takes, within the user's bound."""
        array = np.array(array)
        if self._keeps_one and array.size:
            array[..., 0] = np.where((array == self._kept).any(-1), array[..., 0], self._kept)
        if self.bound:
            array = np.clip(array, self.bound.low, self.bound.high)
        if not isinstance(self._first, torch.Tensor):
            return type(self._first)(array)
        if self.is_integer:
            limits = np.iinfo(self.arrays[0].dtype)
            array = np.clip(array, limits.min, limits.max) if limits.bits < 64 else array
        return torch.from_numpy(np.array(array, self.arrays[0].dtype)).to(self._first.dtype)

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
        with np.errstate(all="ignore"):
            new = np.broadcast_to(self._new_values(array, change), array.shape)
        new = np.rint(new).astype(np.int64) if self.is_integer and new.dtype.kind == "f" else new
        if change.span is None:
            return new
        places = np.arange(array.size).reshape(array.shape)
        return np.where((places >= change.span[0]) & (places < change.span[1]), new, array)

    def _new_values(self, array: Any, change: Change) -> Any:
        kind, amount, shape = change.kind, change.amount, array.shape
        random = np.random.RandomState([change.input, int(abs(amount)) % 2**32])
        if kind == "scale":
            return array * float(amount)
        if kind == "shift":
            return array + float(amount)
        if kind == "fill":
            return np.asarray(amount)
        if kind == "nan":
            return np.asarray(np.nan)
        if kind == "sign":  # every value gets the amount's
            return np.abs(array) * float(amount)
        if kind == "sparse":
            return array * random.randint(2, size=shape)
        if kind == "reverse":
            return array.reshape(-1)[::-1].reshape(shape)
        if kind == "below":  # integers from 0 up to the amount
            return random.randint(int(amount), size=shape)
        if kind == "flip":
            return np.logical_not(array)
        if kind == "pad":  # the first row keeps the amount's share of its positions, and the other rows any number
            lengths = random.randint(1, max(2, shape[-1] + 1), size=(*shape[:-1], 1)) if amount else np.ones(1)
            lengths.flat[:1] = max(1, int(shape[-1] * amount))
            return np.where(np.arange(shape[-1]) < lengths, self._kept, self._masked)
        if kind == "unmask":
            return np.asarray(self._kept)
        return self._drawn(shape, random)

    def _drawn(self, shape: Sequence[int], random: Any) -> Any:
        if self.is_mask:
            kept = (random.randint(2, size=shape) > 0) | (np.arange(shape[-1]) == 0)
            return np.where(kept, self._kept, self._masked)
        if not self.is_float:
            return random.randint(int(self.low), int(self.high) + 1, size=shape, dtype=np.int64)
        if 0 <= self.low < self.high:
            return random.uniform(self.low, self.high, shape)
        return random.normal(self.mean, self.deviation, shape)


def shapes_of(recipe: Recipe, profiles: Sequence[Profile]) -> Shapes | None:
    """Return the shape of each input, or None where a follower would get no whole size."""
    before = [profile.arrays[recipe.example].shape for profile in profiles]
    shapes = [list(shape) for shape in before]
    for resize in recipe.resizes:
        growth = resize.size - before[resize.axes[0].input][resize.axes[0].axis]
        for axis in resize.axes:
            shapes[axis.input][axis.axis] += growth
        for follower in resize.followers:
            if growth * follower.rise % follower.run:
                return None
            shapes[follower.axis.input][follower.axis.axis] += growth * follower.rise // follower.run
    pairs = [pair for old, new in zip(before, shapes) for pair in zip(old, new)]
    return shapes if all(new > 0 or new == old for old, new in pairs) else None


def candidates(recipe: Recipe, profiles: Sequence[Profile], shapes: Shapes) -> Iterator[list[Any]]:
    """Yield the inputs for a recipe, and then plainer ones in case eager rejects those."""
    for attempt in ("varied", "plain", "within the sizes") if recipe.resizes else ("varied",):
        arrays = [
            profile.resized(recipe.example, shape, attempt != "varied") for profile, shape in zip(profiles, shapes)
        ]
        if attempt == "within the sizes":  # as lengths and indices must be
            least = min(resize.size for resize in recipe.resizes)
            arrays = [
                np.minimum(array, max(least - 1, int(profile.low > 0))) if profile.is_integer else array
                for profile, array in zip(profiles, arrays)
            ]
        for change in recipe.changes:
            arrays[change.input] = profiles[change.input].changed(arrays[change.input], change)
        yield [profile.value(array) for profile, array in zip(profiles, arrays)]


def _array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return (value.double() if value.is_floating_point() else value).detach().numpy()


def _kept_value(masks: Sequence[Any]) -> int:
    """Some masks keep their 1s and some their 0s. Padding is at one end, so the other end tells which."""
    for end in (0, -1):
        found = {
            int(value.real > 0) for mask in masks if mask.ndim and mask.size for value in np.unique(mask[..., end])
        }
        if len(found) == 1:
            return found.pop()
    return 1
