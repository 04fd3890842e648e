"""Activations, near zero and where they saturate."""

from __future__ import annotations

from hypothesis import strategies as st

from harness.search.strategies import (
    FLOATS,
    Draw,
    DrawFn,
    Tensor,
    axes,
    functional,
    one_of,
    shapes,
    strategy,
    tensors,
)

OPTIONS: dict[str, dict[str, st.SearchStrategy[object]]] = {
    "relu6": {},
    "elu": {"alpha": one_of(None, 0.5, 2.0)},
    "celu": {"alpha": one_of(None, 0.5, 2.0)},
    "selu": {},
    "leaky_relu": {"negative_slope": one_of(None, 0.25, 2.0, -0.5)},
    "gelu": {"approximate": one_of(None, "tanh")},
    "silu": {},
    "mish": {},
    "softplus": {"beta": one_of(None, 2.0, 0.5), "threshold": one_of(None, 1.0)},
    "softsign": {},
    "logsigmoid": {},
    "hardsigmoid": {},
    "hardswish": {},
    "hardtanh": {"min_val": one_of(None, -2.0, 0.5), "max_val": one_of(None, 2.0)},
    "hardshrink": {"lambd": one_of(None, 0.0, 1.5)},
    "softshrink": {"lambd": one_of(None, 0.0, 1.5)},
    "tanhshrink": {},
    "threshold": {"threshold": one_of(0.0, 0.5, -1.0), "value": one_of(0.0, 2.0)},
}


@st.composite
def inputs(draw: DrawFn, lowest_rank: int) -> Tensor:
    reach = draw(one_of(3, 3, 20, 200))
    return draw(tensors(draw(shapes(lowest_rank, 3)), draw(FLOATS), low=-reach, high=reach))


@strategy
def elementwise(draw: DrawFn) -> Draw:
    kind = draw(one_of(*OPTIONS))
    return functional(kind, draw(inputs(0)), **{name: draw(values) for name, values in OPTIONS[kind].items()})


@strategy
def along_an_axis(draw: DrawFn) -> Draw:
    kind, x = draw(one_of("softmax", "log_softmax", "softmin", "prelu")), draw(inputs(1))
    if kind == "prelu":
        return functional(
            kind, x, weight=draw(tensors(draw(one_of((1,), x.shape[1:2] or (1,))), x.dtype, constant=True))
        )
    return functional(kind, x, dim=draw(axes(x.shape)))
