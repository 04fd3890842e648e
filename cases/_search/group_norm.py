"""GroupNorm."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    batches,
    dynamic_axes,
    functional,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)


@strategy
def group_norm(draw: DrawFn) -> Draw:
    groups = draw(st.integers(1, 3))
    channels, dtype = groups * draw(st.integers(1, 3)), draw(FLOATS)
    x = draw(tensors((draw(batches()), channels, *draw(shapes(0, 3))), dtype))
    weight, bias = (draw(optional(tensors((channels,), dtype, constant=True, finite=True))) for _ in range(2))
    eps = draw(one_of(None, 0.125, 2.0))
    norm = functional("group_norm", x, num_groups=groups, weight=weight, bias=bias, eps=eps)
    return norm.resized(draw(dynamic_axes([0])))
