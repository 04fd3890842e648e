"""The key-value caches of transformers as trees of tensors, and the names by which runtimes know those tensors."""

from __future__ import annotations

import copy
import inspect
import re
from typing import Any, Sequence

import torch

_CONTAINERS = ("self_attention_cache", "cross_attention_cache", "layers", "key_cache", "value_cache")
_SIDES = {"self_attention_cache": "decoder", "cross_attention_cache": "encoder"}
_TENSORS = {"keys": "key", "key_cache": "key", "values": "value", "value_cache": "value", "cumulative_length": "length"}
_IN_TUPLES = ("key", "value", "encoder.key", "encoder.value")


def parts(node: Any) -> list[str] | None:
    """Return the attributes that hold the tensors of a cache or of one of its layers, and None for any other object."""
    kinds = {kind.__name__ for kind in type(node).__mro__ if kind.__module__ == "transformers.cache_utils"}
    if "Cache" in kinds:
        return [name for name in _CONTAINERS if name in vars(node)] or None
    if any("Layer" in kind for kind in kinds):
        return [name for name, value in vars(node).items() if isinstance(value, torch.Tensor) and name[0] != "_"]
    return None


def counts_in_python(node: Any) -> bool:
    """Say whether this is a sliding layer, which counts the tokens that it has seen outside its tensors."""
    return isinstance(getattr(node, "cumulative_length", None), int) and getattr(node, "keys", None) is not None


def refilled(original: Any, **parts: Any) -> Any:
    """Copy a cache of transformers, or one of its layers, with other tensors."""
    twin = copy.copy(original)
    for name, value in {**vars(original), **parts}.items():
        is_written_in_place = hasattr(original, "max_cache_len") and isinstance(value, torch.Tensor)
        vars(twin)[name] = value.clone() if is_written_in_place else dict(value) if type(value) is dict else value
    if "keys" in parts and isinstance(getattr(twin, "cumulative_length", None), int):
        twin.cumulative_length = twin.keys.shape[-2]
    return twin


def refilling_source() -> str:
    """Return `refilled` as a user would paste it."""
    return "import copy\n\n\n" + re.sub(r": Any| -> Any", "", inspect.getsource(refilled)) + "\n\n"


def name_within(keys: Sequence[Any]) -> str | None:
    """Name a leaf as "0.key" or "0.decoder.value" if its keys lead into a cache, or into tuples that hold one."""
    if len(keys) < 3:
        return None
    outer, middle, inner = keys[-3:]
    side = next((f"{_SIDES[key]}." for key in keys if key in _SIDES), "")
    if outer == "layers" and isinstance(middle, int) and inner in _TENSORS:
        return f"{middle}.{side}{_TENSORS[inner]}"
    if middle in ("key_cache", "value_cache") and isinstance(inner, int):
        return f"{inner}.{side}{_TENSORS[middle]}"
    if outer == "past_key_values" and isinstance(middle, int) and inner in range(len(_IN_TUPLES)):
        return f"{middle}.{_IN_TUPLES[inner]}"
    return None
