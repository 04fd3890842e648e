"""Max pooling."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    dynamic_axes,
    functional,
    images,
    one_of,
    optional,
    per_axis,
    strategy,
    tensors,
    windows,
)


@strategy
def max_pool(draw: DrawFn) -> Draw:
    dims, indices = draw(st.integers(1, 3)), draw(one_of(None, None, True))
    window, dilation = draw(windows(dims)), draw(optional(per_axis(dims, 1, 2)))
    shape = draw(images(dims, smallest=3))
    # Which of two equal values gives the index is unspecified.
    x = draw(tensors(shape, distinct=True, low=-9, high=9) if indices else tensors(shape, draw(FLOATS)))
    pool = functional(f"max_pool{dims}d", x, **window, dilation=dilation, return_indices=indices)
    return pool.resized(draw(dynamic_axes([0, -1])))
