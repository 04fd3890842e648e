"""Calls that torch accepts without promising any result. A probe that leads eager to one proves nothing."""

from __future__ import annotations

import re
from typing import Any

import torch

from harness.workers.intercept.operators import TorchCall

# ONNX does not say what these make of a NaN, and torch's own choice can hide it from the outputs.
_DROP_NAN = re.compile(r"(a|arg|cum)?(max|min)(imum)?|relu|clamp.*|hardtanh|sort|topk|sign|.*max_pool.*|to_copy")


def is_broken(call: TorchCall, allows_nan: bool) -> bool:
    first = call.arguments[0] if call.arguments else None
    if not isinstance(first, torch.Tensor):
        return False
    if call.name in ("searchsorted", "bucketize") and call.keywords.get("sorter") is None:
        return not _ascends(call.arguments[call.name == "bucketize"])
    if call.name in ("embedding_bag", "embedding_bag_forward_only"):
        indices, offsets = call.arguments[1:3]
        return bool(offsets.numel()) and not (_ascends(offsets) and offsets[0] == 0 and offsets[-1] <= indices.numel())
    if call.name == "pack_padded_sequence":
        return bool((call.arguments[1] > first.shape[bool(call.arguments[2])]).any())
    if _DROP_NAN.fullmatch(call.name) and first.is_floating_point() and not allows_nan:
        return bool((first != first).any())
    return _writes_twice(call)


def _writes_twice(call: TorchCall) -> bool:
    """Which of two writes to one place stays is up to the implementation."""
    first, arguments = call.arguments[0], call.arguments
    if call.name in ("scatter", "index_copy") and len(arguments) == 4 and "reduce" not in call.keywords:
        return _varies(arguments[3]) and _repeats(arguments[2], arguments[1] if call.name == "scatter" else 0)
    if call.name in ("index_put", "index_put_impl") and not call.argument(3, "accumulate", False):
        given = [(index, size) for index, size in zip(arguments[1], first.shape) if index is not None]
        if not _varies(arguments[2]) or any(index.dtype in (torch.bool, torch.uint8) for index, _ in given):
            return False
        places: Any = 0
        for index, size in given:
            places = places * size + index.long() % max(size, 1)
        return _repeats(places.reshape(-1), 0)
    return False


def _varies(values: Any) -> bool:
    return isinstance(values, torch.Tensor) and values.numel() > 1 and bool((values != values.reshape(-1)[0]).any())


def _repeats(indices: Any, axis: int) -> bool:
    ordered = indices.sort(axis)[0].transpose(axis, -1) if indices.dim() else indices.reshape(1)
    return bool((ordered[..., 1:] == ordered[..., :-1]).any())


def _ascends(values: Any) -> bool:
    return bool((values[..., 1:] >= values[..., :-1]).all())
