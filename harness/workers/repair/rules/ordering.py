"""Operators that compare the values along an axis."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json
from harness.workers.repair import operators


def extreme(call: Json, given: Json) -> Any:
    """max, min, amax and amin. Both runtimes' reductions pass over NaN, which in torch wins."""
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
    """The last of the lower half."""
    values = given["self"] if "dim" in given else given["self"].reshape(-1)
    axis, keep = given.get("dim", 0), given.get("keepdim", False)
    half = torch.div(operators.size(values, axis) + 1, 2, rounding_mode="trunc")
    found = [each.select(axis, -1) for each in values.topk(half, axis, largest=False)]
    found = [each.unsqueeze(axis) if keep else each for each in found]
    return _unless_nan(values, axis, keep, *found) if values.is_floating_point() else found


def _unless_nan(values: Any, axis: int, keep: bool, found: Any, place: Any) -> tuple[Any, Any]:
    """What was found along the axis and where, or else the first NaN."""
    seen, first = values.isnan().float().max(axis, keep)
    return found.masked_fill(seen > 0, torch.nan), torch.where(seen > 0, first, place)


def sort(call: Json, given: Json) -> Any:
    """With a dynamic length in the one spelling that TVM takes for a TopK's constant."""
    values, axis = given["self"], given["dim"]
    found = values.topk(operators.size(values, axis), axis, largest=given["descending"])
    return found[1] if call["operator"] == "argsort" else found


def unique(call: Json, given: Json) -> Any:
    """ONNX's inverse is flat, and torch's has the shape of the input."""
    values, inverse, counts = torch.unique(given["self"].reshape(-1), return_inverse=True, return_counts=True)
    return values, inverse.reshape_as(given["self"]), counts


RULES = {
    "median": median,
    "_unique2": unique,
    **dict.fromkeys(["sort", "argsort"], sort),
    **dict.fromkeys(["max", "min", "amax", "amin"], extreme),
}
