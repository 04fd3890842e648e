"""What a model holds between calls, by name, so that a change can be traced to its attribute."""

from __future__ import annotations

import collections
import inspect
import zlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
import torch

from harness.workers.process import failures

DEEPEST = 4  # containers and objects inside one attribute
SAMPLED = 4096  # elements of a tensor, or members of a container
_BOOKKEEPING = set(vars(torch.nn.Module())) - {"training"}


def snapshot(model: Any) -> dict[str, Any]:
    """A fingerprint of each attribute of each submodule, and of the class and global variables of the user's code."""
    found = {}
    for path, module in model.named_modules():
        held = {name: value for name, value in vars(module).items() if name not in _BOOKKEEPING}
        for name, value in {**held, **dict(module._parameters.items()), **dict(module._buffers.items())}.items():
            found[".".join(filter(None, ("self", path, name)))] = _fingerprint(value, DEEPEST)
        forward: Any = getattr(type(module), "forward", None)
        for function in filter(_is_users, [forward, *held.values()]):
            variables = inspect.getclosurevars(function)
            for name, value in {**variables.globals, **variables.nonlocals}.items():
                found[name] = _fingerprint(value, DEEPEST)
        if _is_users(forward):
            for name, value in vars(type(module)).items():
                found[f"{type(module).__name__}.{name}"] = _fingerprint(value, DEEPEST)
    return found


def changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]


def _is_users(value: Any) -> bool:
    return inspect.isfunction(value) and failures.is_users(value.__code__.co_filename)


def _fingerprint(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, (bool, int, float, str, bytes)):
        return repr(value)
    if isinstance(value, torch.Generator):
        return _fingerprint(value.get_state(), depth)
    if isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return value.shape, zlib.crc32(value.tobytes())
    if not depth or isinstance(value, (torch.nn.Module, ModuleType, type)) or callable(value):
        return None
    if isinstance(value, (Mapping, list, tuple, set, collections.deque)):
        members = list(value.values() if isinstance(value, Mapping) else value)
        return len(members), [_fingerprint(member, depth - 1) for member in members[-SAMPLED:]]
    return _fingerprint(getattr(value, "__dict__", None), depth - 1)


def _of_tensor(tensor: Any) -> Any:
    """The version counts writes in place, and a sample of the values shows most of those that go round it."""
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.device.type == "meta":
        return id(tensor)
    flat = tensor.detach().reshape(-1)
    sample = flat[:: max(1, flat.numel() // SAMPLED) | 1].cpu()
    version = 0 if getattr(tensor, "is_inference", bool)() else tensor._version
    sample = sample.float() if "bfloat16" in str(sample.dtype) or "float8" in str(sample.dtype) else sample
    return tuple(tensor.shape), version, zlib.crc32(sample.clone().numpy().tobytes())
