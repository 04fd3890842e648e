"""Operators that compare the values along an axis."""

from __future__ import annotations

import functools
from typing import Any

import torch

from harness.workers.fixes.equivalents.sizes import size_of


def extreme(operator: str, input: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """Compute max, min, amax or amin so that NaN wins, as in torch. Both runtimes' reductions ignore it."""
    if torch.is_tensor(dim) or not input.is_floating_point():
        raise NotImplementedError
    if operator in ("max", "min") and dim is not None:
        found = _unless_nan(input, dim, keepdim, *getattr(input, operator)(dim, keepdim))
        return getattr(torch.return_types, operator)(found)
    axes = list(range(input.dim())) if dim in (None, [], ()) else dim
    values = (input.amax if "max" in operator else input.amin)(axes, keepdim)
    return values.masked_fill(input.isnan().float().sum(axes, keepdim) > 0, torch.nan)


def median(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """Take the median as the last value of the lower half."""
    values, axis = (input.reshape(-1), 0) if dim is None else (input, dim)
    size = size_of(values, axis) + 1
    half = torch.div(size, 2, rounding_mode="trunc") if torch.is_tensor(size) else size // 2
    found: Any = [part.select(axis, -1) for part in values.topk(half, axis, largest=False)]
    found = [part.unsqueeze(axis) if keepdim else part for part in found]
    found = _unless_nan(values, axis, keepdim, *found) if values.is_floating_point() else found
    return found[0] if dim is None else torch.return_types.median(found)


def _unless_nan(values: Any, axis: int, keep: bool, found: Any, place: Any) -> tuple[Any, Any]:
    """Return the value that was found along the axis and its index, or those of the first NaN if there is one."""
    seen, first = values.isnan().float().max(axis, keep)
    return found.masked_fill(seen > 0, torch.nan), torch.where(seen > 0, first, place)


def sort(input: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """Sort by TopK, with a dynamic length written in the only form that TVM takes for a constant."""
    return torch.return_types.sort(tuple(input.topk(size_of(input, dim), dim, largest=descending)))


def argsort(input: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return sort(input, dim, descending)[1]


def unique(input: Any, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False) -> Any:
    """Compute unique and reshape its inverse, which is flat in ONNX and has the input's shape in torch."""
    values, inverse, counts = torch.unique(input.reshape(-1), return_inverse=True, return_counts=True)
    return values, inverse.reshape_as(input) if return_inverse else None, counts if return_counts else None


EQUIVALENTS: dict[str, Any] = {
    "median": median,
    "_unique2": unique,
    "sort": sort,
    "argsort": argsort,
    **{name: functools.partial(extreme, name) for name in ("max", "min", "amax", "amin")},
}
