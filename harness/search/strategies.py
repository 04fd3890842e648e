"""The helpers that a family's file of strategies imports. Each one shrinks towards its plainest value."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy
from msgspec import Struct

from harness.search.draws import Code, Draw, call, expression, functional, layer
from harness.search.tensors import PLAIN_DTYPE, Tensor

__all__ = [
    "FLAG",
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "Code",
    "Draw",
    "DrawFn",
    "Options",
    "Tensor",
    "axes",
    "batches",
    "broadcastable",
    "call",
    "dynamic_axes",
    "expression",
    "functional",
    "images",
    "layer",
    "one_of",
    "optional",
    "per_axis",
    "pooling",
    "shapes",
    "strategy",
    "tensors",
]

T = TypeVar("T")
Options = dict[str, object]


class Strategy(Struct, frozen=True):
    name: str
    draws: SearchStrategy[Draw]


def strategy(function: Callable[[DrawFn], Draw]) -> Strategy:
    """Mark a function in a family's file as one to search with."""
    return Strategy(function.__name__, st.composite(function)())


def one_of(*values: T) -> SearchStrategy[T]:
    return st.sampled_from(values)


def optional(values: SearchStrategy[T]) -> SearchStrategy[T | None]:
    """Draw one of the values or None, which leaves a keyword at its default."""
    return st.none() | values


def _rarely(usual: SearchStrategy[T], rare: SearchStrategy[T], once_in: int) -> SearchStrategy[T]:
    """Draw mostly from `usual`, since a runtime that refuses the rare value tests nothing else of that draw."""
    return st.sampled_from(range(once_in)).flatmap(lambda at: rare if at == once_in - 1 else usual)


FLAG = one_of(None, True)
FLOATS = _rarely(st.just(PLAIN_DTYPE), one_of("float64", "float16"), 8)
INTEGERS = _rarely(st.just("int64"), one_of("int32", "int8", "uint8"), 3)
NUMBERS = _rarely(FLOATS, INTEGERS, 3)


def batches() -> SearchStrategy[int]:
    return _rarely(st.integers(1, 3), st.just(0), 24)


@st.composite
def shapes(draw: DrawFn, lowest: int = 1, highest: int = 3, *, empty: bool = True) -> tuple[int, ...]:
    """Draw a shape whose rank is from `lowest` to `highest`."""
    sizes = _rarely(st.integers(1, 5), st.just(0), 40) if empty else st.integers(1, 5)
    ranks = st.integers(max(lowest, 1), highest)
    return tuple(draw(sizes) for _ in range(draw(ranks if lowest else _rarely(ranks, st.just(0), 10))))


@st.composite
def images(
    draw: DrawFn, dims: int, smallest: int | tuple[int, ...] = 1, channels: int | None = None
) -> tuple[int, ...]:
    """Draw the shape of a batch with channels and `dims` more axes."""
    sizes = [draw(st.integers(least, least + (9, 6, 3)[dims - 1])) for least in _each(smallest, dims)]
    return draw(batches()), channels or draw(st.integers(1, 2)), *sizes


def broadcastable(shape: Sequence[int]) -> SearchStrategy[tuple[int, ...]]:
    """Draw a shape that broadcasts to this one."""
    sizes = st.tuples(*(one_of(size, 1) for size in shape))
    return st.builds(lambda kept, dropped: kept[dropped:], sizes, st.integers(0, len(shape)))


def axes(shape: Sequence[int]) -> SearchStrategy[int]:
    """Draw one axis, counted from either end."""
    rank = max(len(shape), 1)
    return st.integers(-rank, rank - 1)


def per_axis(dims: int, low: int, high: int) -> SearchStrategy[int | tuple[int, ...]]:
    """Draw one number for all axes, or one for each."""
    return st.integers(low, high) | st.tuples(*[st.integers(low, high)] * dims)


@st.composite
def pooling(draw: DrawFn, dims: int, dilation: int | tuple[int, ...] | None = None) -> tuple[tuple[int, ...], Options]:
    """Draw an input's shape, and a window that fits in it and never holds padding alone."""
    kernel = draw(per_axis(dims, 1, 4 if dims < 3 else 3))
    padding = draw(optional(per_axis(dims, 0, min(_each(kernel, dims)) // 2)))
    stride = draw(optional(per_axis(dims, 1, 3)))
    along = zip(_each(kernel, dims), _each(dilation or 1, dims), _each(padding or 0, dims), strict=True)
    shape = draw(images(dims, tuple(max(gap, (size - 1) * gap + 1 - 2 * pad) for size, gap, pad in along)))
    return shape, {"kernel_size": kernel, "stride": stride, "padding": padding, "ceil_mode": draw(FLAG)}


def _each(value: int | tuple[int, ...], dims: int) -> tuple[int, ...]:
    return (value,) * dims if isinstance(value, int) else value


def dynamic_axes(candidates: Sequence[int]) -> SearchStrategy[Sequence[int]]:
    """Draw the axes to pass to `Draw.resized`. Most draws have none."""
    return _rarely(st.just(()), one_of(candidates[:1], candidates[-1:], candidates), 5)


@st.composite
def tensors(
    draw: DrawFn, /, shape: Sequence[int], dtype: str = PLAIN_DTYPE, *, finite: bool = False, **fixed: Any
) -> Tensor:
    """Draw a tensor. `fixed` sets fields of Tensor, and `finite` keeps NaN and infinities out under --non-finite."""
    drawn: dict[str, Any] = {"seed": draw(st.integers(0, 7))}
    if "float" in dtype and not fixed.get("distinct"):
        drawn["halves"] = draw(one_of(False, False, True))
        drawn["non_finite"] = None if finite else draw(_rarely(st.none(), one_of("nan", "inf", "-inf"), 3))
    return Tensor(shape=tuple(shape), dtype=dtype, **{**drawn, **fixed})
