"""A user's strategies, which use every name that `harness.search.strategies` offers."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Code,
    Draw,
    DrawFn,
    Options,
    Tensor,
    axes,
    batches,
    broadcastable,
    call,
    dynamic_axes,
    expression,
    functional,
    images,
    layer,
    one_of,
    optional,
    per_axis,
    pooling,
    shapes,
    strategy,
    tensors,
)


@strategy
def pool(draw: DrawFn) -> Draw:
    shape, window = draw(pooling(2))
    options: Options = {**window, "return_indices": True}
    x = draw(tensors(shape, draw(FLOATS), finite=True, distinct=True))
    return functional("max_pool2d", x, **options).output(0).resized(draw(dynamic_axes([0])))


@strategy
def conv(draw):
    x = draw(tensors(draw(images(2, smallest=3, channels=2))))
    kernel, padding = draw(per_axis(2, 1, 3)), draw(optional(st.integers(0, 1)))
    return layer("Conv2d", in_channels=2, out_channels=1, kernel_size=kernel, padding=padding)(x)


@strategy
def total(draw):
    shape = draw(shapes(1, 3, empty=False))
    x = draw(tensors(shape, draw(INTEGERS)))
    return call("sum", x, dim=draw(axes(shape)), keepdim=draw(FLAG), dtype=Code("torch.int64")).noting(summed=True)


@strategy
def arithmetic(draw):
    shape, dtype = (draw(batches()), 2), draw(NUMBERS)
    y = Tensor(shape=draw(broadcastable(shape)), dtype=dtype, constant=True)
    return expression("arithmetic", draw(one_of("{x} + {y}", "{x} * {y}")), x=draw(tensors(shape, dtype)), y=y)
