"""The sizes that an equivalent computes with, and those that it builds into the graph."""

from __future__ import annotations

from typing import Any

import torch


class DynamicSizeError(NotImplementedError):
    """The equivalent only serves sizes that never change."""


def fixed_size(tensor: Any, axis: int) -> int:
    size = tensor.shape[axis]
    if isinstance(size, getattr(torch, "SymInt", ())) or axis % tensor.dim() in getattr(tensor, "dynamic_axes", ()):
        raise DynamicSizeError
    return int(size)


def size_of(tensor: Any, axis: int) -> Any:
    """TVM computes with a traced shape only after a Cast."""
    if torch.jit.is_tracing():
        return torch._shape_as_tensor(tensor).to(torch.int64)[axis % tensor.dim()]
    return tensor.shape[axis]
