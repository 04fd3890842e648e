"""Average and power-average pooling."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    Draw,
    DrawFn,
    dynamic_axes,
    functional,
    images,
    one_of,
    optional,
    pooling,
    strategy,
    tensors,
)


@strategy
def avg_pool(draw: DrawFn) -> Draw:
    dims = draw(st.integers(1, 3))
    shape, window = draw(pooling(dims))
    window["count_include_pad"] = draw(one_of(None, False))
    divisor = draw(optional(st.integers(1, 5))) if dims > 1 else None
    x = draw(tensors(shape, draw(FLOATS)))
    return functional(f"avg_pool{dims}d", x, **window, divisor_override=divisor).resized(draw(dynamic_axes([0, -1])))


@strategy
def lp_pool(draw: DrawFn) -> Draw:
    dims, power = draw(st.integers(1, 2)), draw(st.integers(1, 3))
    kernel, stride = draw(st.integers(1, 3)), draw(optional(st.integers(1, 3)))
    x = draw(tensors(draw(images(dims, smallest=kernel)), low=0.5))
    return functional(f"lp_pool{dims}d", x, norm_type=power, kernel_size=kernel, stride=stride, ceil_mode=draw(FLAG))
