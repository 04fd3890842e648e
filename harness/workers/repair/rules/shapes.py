"""The sizes that a rule may build into its graph. A rule does not apply where such a size is dynamic."""

from __future__ import annotations

from harness.workers import Json


def fixed_size(call: Json, use: Json, axis: int) -> int:
    """Return the size of one axis of an argument. `use` is that argument as the call describes it."""
    size: int | None = call["slots"][use["slot"]]["shape"][axis]
    if size is None:
        raise NotImplementedError
    return size


def spatial_sizes(call: Json) -> list[int]:
    """Return the spatial sizes of the only tensor of an operator such as avg_pool2d."""
    if len(call["slots"]) > 1:
        raise NotImplementedError
    dims = next(int(character) for character in call["operator"] if character.isdigit())
    return [fixed_size(call, {"slot": 0}, axis) for axis in range(-dims, 0)]
