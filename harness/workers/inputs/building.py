"""The values of a probe, built from its recipe and from what the examples show of each input."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from harness.facts.probes import Recipe
from harness.workers.inputs.values import Profile

Shapes = Sequence[Sequence[int]]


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
    return shapes if all(size >= 0 for shape in shapes for size in shape) else None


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
        yield [profile.fitted(array) for profile, array in zip(profiles, arrays)]
