"""Operators that an exporter refuses, gets wrong or turns into a Loop, written in ones that it gets right.

A rule takes a call and its arguments by name. It raises NotImplementedError where it does not apply.
"""

from __future__ import annotations

from typing import Any, Callable, List, Sequence

import torch

from harness.workers import Json

Windows = List[List[int]]  # for each output position along one axis, the input positions that it reads
SUM, MEAN, MAX = range(3)  # EmbeddingBag's modes
EQUAL_BAGS = "equal bags"


def equal_bags(call: Json, given: Json) -> Any:
    """Bags of one length are an axis. One of `length` and `count` is a number, or else `offsets` tells."""
    rows = _rows(given)
    count = -1 if given["length"] else given["count"] or given["offsets"].shape[0] - given["closed"]
    bags = rows.reshape(count, given["length"] or -1, given["width"] or rows.shape[1])
    return (bags.sum, bags.mean, bags.amax)[given["mode"]](1)


def embedding_bag(call: Json, given: Json) -> Any:
    if call["outputs"] != [0]:
        raise NotImplementedError
    rows, indices, offsets = _rows(given), given["indices"], given["offsets"].long()
    starts = offsets[:-1] if given["include_last_offset"] else offsets
    positions = torch.arange(indices.shape[0])
    bags = ((positions[:, None] >= starts[None]).long().sum(1) - 1)[:, None].expand_as(rows)
    counted = torch.ones_like(rows)
    padding = given.get("padding_idx")
    if padding is not None:
        counted = counted * (indices != padding % given["weight"].shape[0])[:, None].to(rows.dtype)
    zeros = rows.new_zeros(starts.shape[0], rows.shape[1])
    counts = zeros.scatter_reduce(0, bags, counted, "sum")
    if given["mode"] == MAX:
        rows = rows.masked_fill(counted == 0, -torch.inf)
        return (zeros - torch.inf).scatter_reduce(0, bags, rows, "amax").masked_fill(counts == 0, 0)
    sums = zeros.scatter_reduce(0, bags, rows.masked_fill(counted == 0, 0), "sum")
    return sums / counts.clamp(min=1) if given["mode"] == MEAN else sums


def _rows(given: Json) -> Any:
    rows = given["weight"] if given["indices"] is None else given["weight"].index_select(0, given["indices"])
    return rows if given["per_sample_weights"] is None else rows * given["per_sample_weights"][:, None]


def max_pool(call: Json, given: Json) -> Any:
    """The last axis goes first, so that of equal values the first in row-major order wins, as in torch."""
    values, sizes = given["self"], _pooled_sizes(call)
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
        repeated = torch.tensor([[at >= len(each) for at in range(longest)] for each in windows])
        values = _gathered(values, axis, windows).masked_fill(repeated.reshape(-1, longest, *trailing), 0).sum(axis + 1)
        divisor = divisor[..., None] * torch.tensor(list(map(len, windows)))
    if given.get("count_include_pad"):
        divisor = torch.ones((), dtype=torch.float64)
        for _, windows in _windows(call, given, with_padding=True):
            divisor = divisor[..., None] * torch.tensor(list(map(len, windows)))
    return values / (given.get("divisor_override") or divisor.to(values.dtype))


def _pooled_sizes(call: Json) -> list[int]:
    dims = next(int(character) for character in call["operator"] if character.isdigit())
    sizes: list[int] = call["slots"][0]["shape"][-dims:]
    if None in sizes or len(call["slots"]) > 1:
        raise NotImplementedError
    return sizes


def _windows(call: Json, given: Json, with_padding: bool = False) -> list[tuple[int, Windows]]:
    """Each pooled axis with its windows."""
    sizes, found = _pooled_sizes(call), []
    for at, size in enumerate(sizes):
        if "output_size" in given:
            count = _along(given["output_size"], at)
            windows = [list(range(each * size // count, -(-(each + 1) * size // count))) for each in range(count)]
        else:
            kernel, padding = _along(given["kernel_size"], at), _along(given["padding"], at)
            stride, dilation = _along(given["stride"] or kernel, at), _along(given.get("dilation", 1), at)
            reach, margin = dilation * (kernel - 1) + 1, padding * with_padding
            room = size + padding - reach + (stride - 1) * given["ceil_mode"]
            starts = range(-padding, min(room + 1, size), stride)
            windows = [
                [p for p in range(each, each + reach, dilation) if -margin <= p < size + margin] for each in starts
            ]
        found.append((given["self"].dim() - len(sizes) + at, windows))
    return found


def _along(setting: int | Sequence[int], axis: int) -> int:
    return setting if isinstance(setting, int) else setting[axis % len(setting)]


def _gathered(values: Any, axis: int, windows: Windows) -> Any:
    """With `axis` split into the window and the place in it. A short window repeats its first position."""
    longest = max(map(len, windows))
    table = torch.tensor([each + each[:1] * (longest - len(each)) for each in windows])
    return values[(*[slice(None)] * axis, table)]


def hypot(call: Json, given: Json) -> Any:
    """In float64, where the square of no float32 overflows."""
    first, second = given["self"], given["other"]
    if torch.float64 in (first.dtype, second.dtype):
        raise NotImplementedError
    return (first.double() * first.double() + second.double() * second.double()).sqrt().to((first + second).dtype)


def extreme_of_numbers(call: Json, given: Json) -> Any:
    """fmax and fmin, which pass over NaN."""
    first, second = given["self"], given["other"]
    wins = first > second if call["operator"] == "fmax" else first < second
    return torch.where(wins | (second != second), first, second)


RULES: dict[str, Callable[[Json, Json], Any]] = {
    EQUAL_BAGS: equal_bags,
    "hypot": hypot,
    "fmax": extreme_of_numbers,
    "fmin": extreme_of_numbers,
    "embedding_bag": embedding_bag,
    **{f"{kind}avg_pool{dims}d": avg_pool for kind in ("", "adaptive_") for dims in "123"},
    **{f"{kind}max_pool{dims}d": max_pool for kind in ("", "adaptive_") for dims in "123"},
    **{f"max_pool{dims}d_with_indices": max_pool for dims in "123"},
}
# The exporters' Loop for this gives NaN for an empty bag, which probes may not hold.
BEFORE_EXPORTERS = ("embedding_bag",)
