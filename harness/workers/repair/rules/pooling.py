"""Pooling at fixed sizes, as a gather of each window."""

from __future__ import annotations

from typing import Any, List, Sequence

import torch

from harness.workers import Json
from harness.workers.repair.rules.shapes import spatial_sizes

Windows = List[List[int]]  # for each output position along one axis, the input positions that it reads


def max_pool(call: Json, given: Json) -> Any:
    """Pool one axis at a time, from the last. Of equal values the first in row-major order then wins, as in torch."""
    values, sizes = given["self"], spatial_sizes(call)
    places = torch.arange(int(torch.tensor(sizes).prod())).reshape(sizes).expand_as(values)
    for axis, windows in reversed(_windows(call, given)):
        if 1 in call["outputs"]:
            values, chosen = _gathered(values, axis, windows).max(axis + 1, keepdim=True)
            places = _gathered(places, axis, windows).gather(axis + 1, chosen).squeeze(axis + 1)
            values = values.squeeze(axis + 1)
        else:
            values = _gathered(values, axis, windows).amax(axis + 1)
    return values, places


def avg_pool(call: Json, given: Json) -> Any:
    values, divisor = given["self"], torch.ones((), dtype=torch.float64)
    for axis, windows in _windows(call, given):
        longest, trailing = max(map(len, windows)), [1] * (values.dim() - axis - 1)
        repeated = torch.tensor([[at >= len(window) for at in range(longest)] for window in windows])
        values = _gathered(values, axis, windows).masked_fill(repeated.reshape(-1, longest, *trailing), 0).sum(axis + 1)
        divisor = divisor[..., None] * torch.tensor(list(map(len, windows)))
    if given.get("count_include_pad"):
        divisor = torch.ones((), dtype=torch.float64)
        for _, windows in _windows(call, given, with_padding=True):
            divisor = divisor[..., None] * torch.tensor(list(map(len, windows)))
    return values / (given.get("divisor_override") or divisor.to(values.dtype))


def _windows(call: Json, given: Json, with_padding: bool = False) -> list[tuple[int, Windows]]:
    """Return each pooled axis with its windows."""
    sizes, found = spatial_sizes(call), []
    for at, size in enumerate(sizes):
        if "output_size" in given:
            count = _along(given["output_size"], at)
            windows = [list(range(number * size // count, -(-(number + 1) * size // count))) for number in range(count)]
        else:
            kernel, padding = _along(given["kernel_size"], at), _along(given["padding"], at)
            stride, dilation = _along(given["stride"] or kernel, at), _along(given.get("dilation", 1), at)
            reach, margin = dilation * (kernel - 1) + 1, padding * with_padding
            room = size + padding - reach + (stride - 1) * given["ceil_mode"]
            starts = range(-padding, min(room + 1, size), stride)
            windows = [
                [p for p in range(start, start + reach, dilation) if -margin <= p < size + margin] for start in starts
            ]
        found.append((given["self"].dim() - len(sizes) + at, windows))
    return found


def _along(setting: int | Sequence[int], axis: int) -> int:
    return setting if isinstance(setting, int) else setting[axis % len(setting)]


def _gathered(values: Any, axis: int, windows: Windows) -> Any:
    """Split `axis` into the window and the position in it. A short window repeats its first position."""
    longest = max(map(len, windows))
    table = torch.tensor([window + window[:1] * (longest - len(window)) for window in windows])
    return values[(*[slice(None)] * axis, table)]


RULES = {
    **{f"{kind}avg_pool{dims}d": avg_pool for kind in ("", "adaptive_") for dims in "123"},
    **{f"{kind}max_pool{dims}d": max_pool for kind in ("", "adaptive_") for dims in "123"},
    **{f"max_pool{dims}d_with_indices": max_pool for dims in "123"},
}
