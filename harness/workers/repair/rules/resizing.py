"""Resizing at fixed sizes, as weighted gathers. Torch itself says which pixels count, and how much."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from harness.workers import Json
from harness.workers.repair import operators
from harness.workers.repair.rules.shapes import spatial_sizes

_SCALES = ("scales_d", "scales_h", "scales_w")


def resize(call: Json, given: Json) -> Any:
    values, sizes = next(iter(given.values())), spatial_sizes(call)
    if not values.is_floating_point():
        raise NotImplementedError
    for at in range(len(sizes)):
        with _untraced():
            places, weights = _taps(_matrix(call, given, sizes, at, values.dtype))
        axis, trailing = 2 + at, [None] * (len(sizes) - 1 - at)
        values = (values[(*[slice(None)] * axis, places)] * weights[(..., *trailing)]).sum(axis + 1)
    return values


def _matrix(call: Json, given: Json, sizes: list[int], at: int, dtype: Any) -> Any:
    """Return what each input position adds to each output position, by having torch resize this axis alone."""
    image, *names = given
    arguments = {name: given[name] for name in names}
    for name in ("output_size", "scale_factors"):
        if arguments.get(name) is not None:
            arguments[name] = [size if axis == at else 1 for axis, size in enumerate(arguments[name])]
    for axis, name in enumerate(_SCALES[-len(sizes) :]):
        if axis != at and name in arguments:
            arguments[name] = None
    shape = [size if axis == at else 1 for axis, size in enumerate(sizes)]
    arguments[image] = torch.eye(sizes[at], dtype=dtype).reshape(1, sizes[at], *shape)
    return operators.find(call["operator"], call["overload"]).function(**arguments).reshape(sizes[at], -1).T


def _taps(matrix: Any) -> tuple[Any, Any]:
    """Return each row's columns that are not zero, and their values. A short row repeats its first column."""
    places = matrix.abs().topk(int((matrix != 0).sum(1).max())).indices
    weights = matrix.gather(1, places)
    return torch.where(weights == 0, places[:, :1], places), weights


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)


RULES = dict.fromkeys(
    [
        *(f"{kind}{dims}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for dims in "123"),
        *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
        *("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
    ],
    resize,
)
