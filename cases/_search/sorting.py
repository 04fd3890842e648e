"""Sorting and ranking. The indices of equal values are only specified for a stable sort."""

from hypothesis import strategies as st

from harness.search.strategies import (
    FLAG,
    NUMBERS,
    Draw,
    DrawFn,
    Options,
    Tensor,
    axes,
    call,
    one_of,
    optional,
    shapes,
    strategy,
    tensors,
)


@strategy
def ranking(draw: DrawFn) -> Draw:
    kind, shape = draw(one_of("sort", "topk", "kthvalue", "median")), draw(shapes(1, 3, empty=False))
    axis, indices = draw(axes(shape)), draw(st.booleans())
    options: Options = {"k": draw(st.integers(1, shape[axis]))} if kind in ("topk", "kthvalue") else {}
    if kind == "sort":
        options.update(descending=draw(FLAG), stable=draw(FLAG))
    elif kind == "topk":
        options.update(largest=draw(one_of(None, False)))
    else:
        options.update(keepdim=draw(FLAG))
    ties = not indices or options.get("stable")
    x = draw(tensors(shape, draw(NUMBERS)) if ties else tensors(shape, distinct=True))
    ranked = call(kind, x, dim=axis, **options)
    return ranked if indices else ranked.output(0)


@strategy
def looking_up(draw: DrawFn) -> Draw:
    x = draw(tensors(draw(shapes(1, 2)), finite=True))
    if draw(st.booleans()):
        return call("unique", x, return_inverse=draw(FLAG), return_counts=draw(FLAG), dim=draw(optional(axes(x.shape))))
    edges = sorted(draw(st.lists(st.integers(-3, 3), min_size=1, max_size=4, unique=True)))
    return call("bucketize", x, Tensor(shape=(len(edges),), values=tuple(edges)), right=draw(FLAG))
