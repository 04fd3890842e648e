"""Arithmetic, with broadcasting and the promotion of dtypes."""

from hypothesis import strategies as st

from harness.search.strategies import (
    INTEGERS,
    NUMBERS,
    Draw,
    DrawFn,
    Tensor,
    broadcastable,
    call,
    one_of,
    shapes,
    strategy,
    tensors,
)


def scalars(x: Tensor, *values: float) -> st.SearchStrategy[float]:
    """What a negative number means beside an unsigned tensor is unspecified."""
    return one_of(*(value for value in values if value >= 0 or x.dtype != "uint8"))


@strategy
def division(draw: DrawFn) -> Draw:
    kind, x = draw(one_of("div", "remainder", "fmod", "floor_divide")), draw(tensors(draw(shapes(0, 2)), draw(NUMBERS)))
    dtype = draw(one_of(x.dtype, x.dtype, "float32", "int64"))
    # Dividing an integer by zero is undefined. Halves divide exactly, so no quotient is rounded across a whole number.
    divisors = tensors(draw(broadcastable(x.shape)), dtype, nonzero=True, halves="float" in dtype)
    other = draw(divisors | scalars(x, 2, -2, 3, 0.5, -1.5))
    return call(kind, x, other=other, rounding_mode=draw(one_of(None, "floor", "trunc")) if kind == "div" else None)


@strategy
def binary(draw: DrawFn) -> Draw:
    kind = draw(one_of("add", "sub", "mul", "maximum", "minimum", "atan2", "copysign", "eq", "lt", "ge", "logical_xor"))
    x = draw(tensors(draw(shapes(0, 2)), draw(NUMBERS)))
    others = tensors(draw(broadcastable(x.shape)), draw(st.just(x.dtype) | NUMBERS))
    other = draw(others | scalars(x, 2, -1, 0.5) if kind in ("add", "sub", "mul", "eq", "lt", "ge") else others)
    return call(kind, x, other=other, alpha=draw(one_of(None, 2)) if kind in ("add", "sub") else None)


@strategy
def unary(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(0, 2)), draw(NUMBERS)))
    kind = draw(one_of("round", "floor", "ceil", "trunc", "frac", "sign", "abs", "reciprocal", "clamp", "pow"))
    if kind == "clamp":
        return call(kind, x, min=draw(scalars(x, 0, -1, 0.5, 2)), max=draw(one_of(None, 1, -0.5)))
    return call(kind, x, exponent=draw(scalars(x, 2, 0, 3, -1, 0.5)) if kind == "pow" else None)


@strategy
def bits(draw: DrawFn) -> Draw:
    kind = draw(one_of("and", "or", "xor", "left_shift", "right_shift"))
    x = draw(tensors(draw(shapes(0, 2)), draw(INTEGERS), low=-9, high=9))
    # A shift by a negative count is undefined.
    other = draw(tensors(draw(broadcastable(x.shape)), x.dtype, low=0) | st.integers(0, 3))
    return call(f"bitwise_{kind}", x, other=other)
