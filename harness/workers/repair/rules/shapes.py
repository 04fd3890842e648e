"""The sizes that a rule may build into its graph. It does not apply where one of them is dynamic."""

from __future__ import annotations

from harness.workers import Json


def fixed_size(call: Json, use: Json, axis: int) -> int:
    """`use` is the argument as the call describes it."""
    size: int | None = call["slots"][use["slot"]]["shape"][axis]
    if size is None:
        raise NotImplementedError
    return size


def spatial_sizes(call: Json) -> list[int]:
    """Of the only tensor of an operator such as avg_pool2d."""
    if len(call["slots"]) > 1:
        raise NotImplementedError
    dims = next(int(character) for character in call["operator"] if character.isdigit())
    return [fixed_size(call, {"slot": 0}, axis) for axis in range(-dims, 0)]
