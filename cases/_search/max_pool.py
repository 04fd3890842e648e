"""Max pooling."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    dynamic_axes,
    functional,
    one_of,
    optional,
    per_axis,
    pooling,
    strategy,
    tensors,
)


@strategy
def max_pool(draw: DrawFn) -> Draw:
    dims, indices = draw(st.integers(1, 3)), draw(one_of(None, None, True))
    dilation = draw(optional(per_axis(dims, 1, 2)))
    shape, window = draw(pooling(dims, dilation))
    # Which of two equal values gives the index is unspecified.
    x = draw(tensors(shape, distinct=True) if indices else tensors(shape, draw(FLOATS)))
    pool = functional(f"max_pool{dims}d", x, **window, dilation=dilation, return_indices=indices)
    return pool.resized(draw(dynamic_axes([0, -1])))
