"""Indexing, gathering and scattering."""

from hypothesis import strategies as st

from harness.search.strategies import (
    NUMBERS,
    Draw,
    DrawFn,
    Tensor,
    axes,
    broadcastable,
    call,
    dynamic_axes,
    expression,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)


@strategy
def slices(draw: DrawFn) -> Draw:
    x, bound = draw(tensors(draw(shapes(1, 3)), draw(NUMBERS))), optional(st.integers(-6, 6))
    bounds = {"start": draw(bound), "stop": draw(bound), "step": draw(optional(st.integers(1, 3)))}
    part = "{x}[" + draw(one_of("", "..., ")) + "{start}:{stop}:{step}]"
    return expression("slice", part, x=x, **bounds).resized(draw(dynamic_axes([0, -1])))


@strategy
def rearranging(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(2, 3)), draw(NUMBERS)))
    axis, offset = draw(axes(x.shape)), draw(st.integers(-6, 6))
    return draw(
        one_of(
            call("flip", x, dims=(axis,)),
            call("roll", x, shifts=offset, dims=draw(one_of(axis, None))),
            call("tril", x, diagonal=offset),
            call("triu", x, diagonal=offset),
            call("diagonal", x, offset=offset, dim1=axis, dim2=axis % len(x.shape) - 1),
            call("repeat_interleave", x, repeats=abs(offset) % 3 + 1, dim=draw(one_of(axis, None))),
            call("chunk", x, chunks=abs(offset) % 4 + 1, dim=axis),
        )
    )


@strategy
def gathering(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(1, 3, empty=False)), draw(NUMBERS)))
    kind, axis = draw(one_of("gather", "index_select", "index", "take", "masked_select")), draw(axes(x.shape))
    if kind == "masked_select":
        return call(kind, x, draw(tensors(draw(broadcastable(x.shape)), "bool")))
    if kind in ("index", "take"):
        size = x.shape[-1] if kind == "index" else x.size
        index = draw(tensors(draw(shapes(0, 2)), "int64", low=-size, high=size - 1))
        return expression(kind, "{x}[..., {index}]", x=x, index=index) if kind == "index" else call(kind, x, index)
    shape = [draw(st.integers(1, size)) for size in x.shape] if kind == "gather" else draw(shapes(1, 1))
    return call(kind, x, dim=axis, index=draw(tensors(shape, "int64", low=0, high=x.shape[axis] - 1)))


@strategy
def scattering(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(1, 2, empty=False)), draw(NUMBERS)))
    kind, axis = (
        draw(one_of("scatter", "scatter_add", "scatter_reduce", "index_add", "index_copy")),
        draw(axes(x.shape)),
    )
    size, shape = x.shape[axis], list(x.shape)
    # Which of two writes to one place stays is unspecified, so only what accumulates repeats an index.
    repeats = kind not in ("scatter", "index_copy")
    line = draw(st.lists(st.integers(0, size - 1), min_size=1, max_size=4, unique=not repeats))
    shape[axis] = len(line)
    source = draw(tensors(shape, x.dtype))
    if kind.startswith("index"):
        index = Tensor(shape=(len(line),), dtype="int64", values=tuple(line))
        alpha = draw(one_of(None, 2)) if repeats else None
        return call(kind, x, dim=axis, index=index, source=source, alpha=alpha)
    across = shape[-1] if axis % len(shape) < len(shape) - 1 else 1
    index = Tensor(shape=tuple(shape), dtype="int64", values=tuple(at for at in line for _ in range(across)))
    if kind != "scatter_reduce":
        return call(kind, x, dim=axis, index=index, src=source)
    how = draw(one_of("sum", "prod", "mean", "amax", "amin"))
    return call(kind, x, dim=axis, index=index, src=source, reduce=how, include_self=draw(one_of(None, False)))
