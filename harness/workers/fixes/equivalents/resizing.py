"""Resizing at fixed sizes, as weighted gathers. Torch itself says which pixels count, and how much."""

from __future__ import annotations

import concurrent.futures
import functools
from typing import Any, Sequence

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size


def resize(operator: str, input: Any, output_size: Any, *arguments: Any) -> Any:
    if not input.is_floating_point():
        raise NotImplementedError
    values, sizes = input, [fixed_size(input, axis) for axis in range(2, input.dim())]
    output_size = output_size and list(map(int, output_size))
    for at in range(len(sizes)):
        # No exporter traces another thread.
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            places, weights = thread.submit(_taps, operator, sizes, at, output_size, arguments, input.dtype).result()
        axis, trailing = 2 + at, [None] * (len(sizes) - 1 - at)
        gathered = values[(*[slice(None)] * axis, torch.tensor(places))]
        values = (gathered * torch.tensor(weights, dtype=input.dtype)[(..., *trailing)]).sum(axis + 1)
    return values


def _taps(operator: str, sizes: list[int], at: int, output_size: Any, arguments: Sequence[Any], dtype: Any) -> Any:
    """Have torch resize one axis alone. Return the inputs that each output reads, and their weights."""

    def alone(values: Any, neutral: Any = 1) -> Any:
        return [value if axis == at else neutral for axis, value in enumerate(values)]

    corners = [value for value in arguments if isinstance(value, bool)]
    scales = list(arguments[len(corners) :])
    has_list = len(scales) == 1 and not isinstance(scales[0], float)
    scales = [scales[0] and alone(scales[0])] if has_list else alone(scales, None)
    image = torch.eye(sizes[at], dtype=dtype).reshape(1, sizes[at], *alone(sizes))
    resized = getattr(torch._C._nn, operator)(image, output_size and alone(output_size), *corners, *scales)
    matrix = resized.reshape(sizes[at], -1).T
    places = matrix.abs().topk(int((matrix != 0).sum(1).max())).indices
    weights = matrix.gather(1, places)
    return torch.where(weights == 0, places[:, :1], places).tolist(), weights.tolist()


EQUIVALENTS = {
    operator: functools.partial(resize, operator)
    for operator in (
        *(f"{kind}{dims}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for dims in "123"),
        *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
        *("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
    )
}
