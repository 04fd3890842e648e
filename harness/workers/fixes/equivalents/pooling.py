"""Pooling as a gather of each window."""

from __future__ import annotations

import functools
from typing import Any

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size, size_of


def max_pool(dims: int, input: Any, *arguments: Any, **keywords: Any) -> Any:
    return max_pool_with_indices(dims, input, *arguments, **keywords)[0]


def max_pool_with_indices(
    dims: int,
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    return _largest(input, _sliding(dims, input, kernel_size, stride, padding, dilation, ceil_mode, with_padding=False))


def adaptive_max_pool(dims: int, input: Any, output_size: Any) -> Any:
    return _largest(input, _adaptive(dims, input, output_size))


def avg_pool(
    dims: int,
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    summed, counted = (
        _sliding(dims, input, kernel_size, stride, padding, 1, ceil_mode, padded)
        for padded in (False, count_include_pad)
    )
    return _summed(input, summed) / (divisor_override or _counts(counted).to(input.dtype))


def adaptive_avg_pool(dims: int, input: Any, output_size: Any) -> Any:
    windows = _adaptive(dims, input, output_size)
    return _summed(input, windows) / _counts(windows).to(input.dtype)


def dynamic_adaptive_max_pool(dims: int, input: Any, output_size: Any) -> tuple[Any, Any]:
    values, places = input, torch.zeros_like(input, dtype=torch.int64)
    stride = 1
    for at in reversed(range(dims)):
        axis = input.dim() - dims + at
        table, _ = _dynamic_windows(size_of(input, axis), _along(output_size, at))
        gathered, places = (tensor[(*[slice(None)] * axis, table)] for tensor in (values, places))
        places = places + table[(..., *[None] * (dims - at - 1))] * stride
        places = places.gather(axis + 1, gathered.argmax(axis + 1, True)).squeeze(axis + 1)
        values, stride = gathered.amax(axis + 1), stride * size_of(input, axis)
    return values, places


def dynamic_adaptive_avg_pool(dims: int, input: Any, output_size: Any) -> Any:
    values = input
    for at in range(dims):
        axis, trailing = input.dim() - dims + at, (..., *[None] * (dims - at - 1))
        table, is_inside = _dynamic_windows(size_of(input, axis), _along(output_size, at))
        gathered = values[(*[slice(None)] * axis, table)].masked_fill(~is_inside[trailing], 0)
        values = gathered.sum(axis + 1) / is_inside.to(input.dtype).sum(1)[trailing]
    return values


def _dynamic_windows(size: Any, count: int) -> tuple[Any, Any]:
    """Return the positions that each window reads, and which of them are its own. A short one repeats its first."""
    numbers = torch.arange(count)[:, None]
    starts, ends = numbers * size // count, (numbers * size + size + count - 1) // count
    table = starts + torch.arange(size // count + 2)
    return torch.where(table < ends, table, starts), table < ends


def _sliding(
    dims: int,
    input: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    with_padding: bool,
) -> dict[int, Any]:
    """Return for each pooled axis, and each output position along it, the input positions that it reads."""
    found = {}
    for at, axis in enumerate(range(input.dim() - dims, input.dim())):
        kernel, margin, gap = (_along(setting, at) for setting in (kernel_size, padding, dilation))
        size = fixed_size(input, axis)
        step, reach, kept = _along(stride or kernel, at), gap * (kernel - 1) + 1, margin * with_padding
        starts = range(-margin, min(size + margin - reach + (step - 1) * ceil_mode + 1, size), step)
        found[axis] = [[p for p in range(start, start + reach, gap) if -kept <= p < size + kept] for start in starts]
    return found


def _adaptive(dims: int, input: Any, output_size: Any) -> dict[int, Any]:
    found = {}
    for at, axis in enumerate(range(input.dim() - dims, input.dim())):
        size, count = fixed_size(input, axis), _along(output_size, at)
        found[axis] = [list(range(number * size // count, -(-(number + 1) * size // count))) for number in range(count)]
    return found


def col2im(input: Any, output_size: Any, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    """Fold the windows back with a transposed convolution, each of whose filters is 1 in one place."""
    sizes, kernel, gaps, pads, steps = (
        [_along(setting, axis) for axis in (0, 1)] for setting in (output_size, kernel_size, dilation, padding, stride)
    )
    spans = [gap * (width - 1) + 1 for gap, width in zip(gaps, kernel)]
    rooms = [size + 2 * pad - span for size, pad, span in zip(sizes, pads, spans)]
    places = [row * gaps[0] * spans[1] + column * gaps[1] for row in range(kernel[0]) for column in range(kernel[1])]
    filters = torch.tensor(
        [[float(at == place) for at in range(spans[0] * spans[1])] for place in places], dtype=input.dtype
    )
    windows = input.reshape(-1, len(places), rooms[0] // steps[0] + 1, rooms[1] // steps[1] + 1)
    folded = torch.conv_transpose2d(windows, filters.reshape(-1, 1, *spans), stride=steps)
    folded = torch.constant_pad_nd(folded, [0, rooms[1] % steps[1], 0, rooms[0] % steps[0]])
    folded = folded[..., pads[0] : pads[0] + sizes[0], pads[1] : pads[1] + sizes[1]]
    return folded.reshape(*[-1] * (input.dim() - 2), fixed_size(input, -2) // len(places), *sizes)


def _along(setting: Any, axis: int) -> int:
    return int(setting[axis % len(setting)] if isinstance(setting, (tuple, list)) else setting)


def _largest(input: Any, windows: dict[int, Any]) -> tuple[Any, Any]:
    """Pool one axis at a time, from the last. Of equal values the first in row-major order then wins, as in torch."""
    sizes, count = [fixed_size(input, axis) for axis in windows], 1
    for size in sizes:
        count *= size
    values, places = input, torch.arange(count).reshape(sizes).expand_as(input)
    for axis in sorted(windows, reverse=True):
        gathered = _gathered(values, axis, windows[axis])
        places = _gathered(places, axis, windows[axis]).gather(axis + 1, gathered.argmax(axis + 1, True))
        values, places = gathered.amax(axis + 1), places.squeeze(axis + 1)
    return values, places


def _summed(values: Any, windows: dict[int, Any]) -> Any:
    for axis, along in windows.items():
        longest, trailing = max(map(len, along)), [1] * (values.dim() - axis - 1)
        repeated = torch.tensor([[at >= len(window) for at in range(longest)] for window in along])
        values = _gathered(values, axis, along).masked_fill(repeated.reshape(-1, longest, *trailing), 0).sum(axis + 1)
    return values


def _counts(windows: dict[int, Any]) -> Any:
    counts = torch.ones((), dtype=torch.float64)
    for along in windows.values():
        counts = counts[..., None] * torch.tensor(list(map(len, along)))
    return counts


def _gathered(values: Any, axis: int, windows: list[list[int]]) -> Any:
    """Split `axis` into the window and the position in it. A short window repeats its first position."""
    longest = max(map(len, windows))
    table = torch.tensor([window + window[:1] * (longest - len(window)) for window in windows])
    return values[(*[slice(None)] * axis, table)]


_POOLS: dict[str, Any] = {
    "max_pool{}d": max_pool,
    "max_pool{}d_with_indices": max_pool_with_indices,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "avg_pool{}d": avg_pool,
    "adaptive_avg_pool{}d": adaptive_avg_pool,
}
EQUIVALENTS: dict[str, Any] = {
    name.format(dims): functools.partial(pool, dims) for name, pool in _POOLS.items() for dims in (1, 2, 3)
}
EQUIVALENTS["col2im"] = col2im
_DYNAMIC_POOLS = {"adaptive_max_pool{}d": dynamic_adaptive_max_pool, "adaptive_avg_pool{}d": dynamic_adaptive_avg_pool}
FOR_DYNAMIC_SIZES: dict[str, Any] = {
    name.format(dims): functools.partial(pool, dims) for name, pool in _DYNAMIC_POOLS.items() for dims in (1, 2, 3)
}
