"""Padding, which crops where it is negative."""

from hypothesis import strategies as st

from harness.search.strategies import (
    NUMBERS,
    Draw,
    DrawFn,
    dynamic_axes,
    functional,
    images,
    one_of,
    strategy,
    tensors,
)


@strategy
def pad(draw: DrawFn) -> Draw:
    dims, mode = draw(st.integers(1, 3)), draw(one_of(None, "reflect", "replicate", "circular"))
    shape = draw(images(dims, smallest=2))[draw(st.integers(0, 1)) :]  # with or without a batch
    lowest = draw(one_of(0, 0, -1))
    widths = tuple(draw(st.integers(lowest, min(size, 3))) for size in shape[: -dims - 1 : -1] for _ in range(2))
    x = draw(tensors(shape, draw(NUMBERS)))
    value = None if mode else draw(one_of(None, 2, -1.5, float("-inf")) if x.is_float else one_of(None, 2))
    return functional("pad", x, pad=widths, mode=mode, value=value).resized(draw(dynamic_axes([0, -1])))
