"""Reductions and running totals."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    FLOATS,
    NUMBERS,
    Draw,
    DrawFn,
    axes,
    call,
    dynamic_axes,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)


@strategy
def reduction(draw: DrawFn) -> Draw:
    kind = draw(
        one_of("sum", "mean", "amax", "amin", "prod", "logsumexp", "any", "all", "argmax", "argmin", "count_nonzero")
    )
    x = draw(tensors(draw(shapes(0, 3)), draw(FLOATS if kind in ("mean", "logsumexp") else NUMBERS)))
    one = axes(x.shape)
    several = st.lists(one, min_size=1, max_size=2, unique_by=lambda axis: axis % max(len(x.shape), 1)).map(tuple)
    dims = one if kind in ("prod", "any", "all", "argmax", "argmin") else one | several
    dim = draw(dims if kind == "logsumexp" else optional(dims))
    keep = None if dim is None or kind == "count_nonzero" else draw(FLAG)
    return call(kind, x, dim=dim, keepdim=keep).resized(draw(dynamic_axes([0, -1])) if x.shape else ())


@strategy
def spread(draw: DrawFn) -> Draw:
    kind, x = draw(one_of("var", "std", "linalg.vector_norm")), draw(tensors(draw(shapes(1, 3)), draw(FLOATS)))
    if kind == "linalg.vector_norm":
        option = {"ord": draw(one_of(None, 1, 0, 3, 0.5, -1, float("inf"), float("-inf")))}
    else:
        option = {"correction": draw(one_of(None, 0, 2))}
    return call(kind, x, dim=draw(optional(axes(x.shape))), **option, keepdim=draw(FLAG))


@strategy
def running(draw: DrawFn) -> Draw:
    kind = draw(one_of("cumsum", "cumprod", "logcumsumexp", "max", "min"))
    x = draw(tensors(draw(shapes(0, 3)), draw(FLOATS if kind == "logcumsumexp" else NUMBERS)))
    return call(kind, x, dim=draw(axes(x.shape)))
