"""Reading and writing at indices that may be negative or repeated, and padding by computed amounts."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json
from harness.workers.repair import operators


def index(call: Json, given: Json) -> Any:
    """Make negative indices positive first.

    TorchScript's exporter adds several indices up to one, which goes wrong if any is negative.
    """
    values, indices = given["self"], given["indices"]
    if any(positions is not None and positions.dtype in (torch.bool, torch.uint8) for positions in indices):
        raise NotImplementedError
    places = [
        slice(None)
        if positions is None
        else torch.where(positions < 0, positions + operators.size(values, axis), positions)
        for axis, positions in enumerate(indices)
    ]
    return values[tuple(places)]


def scatter_mean(call: Json, given: Json) -> Any:
    target, source = given["self"], given["src"]
    if given["reduce"] != "mean" or not target.is_floating_point():
        raise NotImplementedError
    sums, counts = (
        torch.zeros_like(target).scatter_reduce(given["dim"], given["index"], added, "sum")
        for added in (source, torch.ones_like(source))
    )
    return (target + sums) / (counts + 1) if given["include_self"] else torch.where(counts == 0, target, sums / counts)


def constant_pad(call: Json, given: Json) -> Any:
    """Pad by a gather, since TVM's Pad takes only constant amounts."""
    if given.get("mode", "constant") != "constant":
        raise NotImplementedError
    values, amounts = given["self"], given["pad"]
    for trailing, (before, after) in enumerate(zip(amounts[::2], amounts[1::2])):
        axis = values.dim() - 1 - trailing
        size = operators.size(given["self"], axis)
        places = torch.arange(size + before + after) - before
        outside = (places < 0) | (places >= size)
        values = values.index_select(axis, places.masked_fill(outside, 0))
        values = values.masked_fill(outside[(..., *[None] * trailing)], given["value"] or 0)
    return values


RULES = {
    "index": index,
    "scatter_reduce": scatter_mean,
    **dict.fromkeys(["pad", "constant_pad_nd"], constant_pad),
}
