"""Operators that compare the values along an axis."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json
from harness.workers.repair import operators


def extreme(call: Json, given: Json) -> Any:
    """Compute max, min, amax or amin so that NaN wins, as in torch. Both runtimes' reductions ignore it."""
    values = given["self"]
    if "other" in given or not values.is_floating_point():
        raise NotImplementedError
    axes, keep = given.get("dim", []), given.get("keepdim", False)
    if call["operator"] in ("max", "min") and "dim" in given:
        return _unless_nan(values, axes, keep, *getattr(values, call["operator"])(axes, keep))
    axes = list(range(values.dim())) if axes == [] else axes
    found = (values.amax if "max" in call["operator"] else values.amin)(axes, keep)
    return found.masked_fill(values.isnan().float().sum(axes, keep) > 0, torch.nan)


def median(call: Json, given: Json) -> Any:
    """Take the median as the last value of the lower half."""
    values = given["self"] if "dim" in given else given["self"].reshape(-1)
    axis, keep = given.get("dim", 0), given.get("keepdim", False)
    half = torch.div(operators.size(values, axis) + 1, 2, rounding_mode="trunc")
    found = [part.select(axis, -1) for part in values.topk(half, axis, largest=False)]
    found = [part.unsqueeze(axis) if keep else part for part in found]
    return _unless_nan(values, axis, keep, *found) if values.is_floating_point() else found


def _unless_nan(values: Any, axis: int, keep: bool, found: Any, place: Any) -> tuple[Any, Any]:
    """Return the value that was found along the axis and its index, or those of the first NaN if there is one."""
    seen, first = values.isnan().float().max(axis, keep)
    return found.masked_fill(seen > 0, torch.nan), torch.where(seen > 0, first, place)


def sort(call: Json, given: Json) -> Any:
    """Sort by TopK, with a dynamic length written in the only form that TVM takes for a constant."""
    values, axis = given["self"], given["dim"]
    found = values.topk(operators.size(values, axis), axis, largest=given["descending"])
    return found[1] if call["operator"] == "argsort" else found


def unique(call: Json, given: Json) -> Any:
    """Compute unique and reshape its inverse, which is flat in ONNX and has the input's shape in torch."""
    values, inverse, counts = torch.unique(given["self"].reshape(-1), return_inverse=True, return_counts=True)
    return values, inverse.reshape_as(given["self"]), counts


RULES = {
    "median": median,
    "_unique2": unique,
    **dict.fromkeys(["sort", "argsort"], sort),
    **dict.fromkeys(["max", "min", "amax", "amin"], extreme),
}
