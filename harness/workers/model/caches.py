"""The caches of transformers as trees of tensors, and the names by which runtimes know those tensors."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import re
from collections.abc import Mapping
from typing import Any, Sequence

import torch

from harness.workers.model.holding import reaches
from harness.workers.process.failures import CannotCarryError

_CONSTANT = "_sliding_window_tensor"  # the window's size, which no call changes
_REDUNDANT_COUNTS = ("cumulative_length", "_seen_tokens")  # for which the length of the keys stands in
_SIDES = {"self_attention_cache": "decoder", "cross_attention_cache": "encoder"}
_TENSORS = {"keys": "key", "key_cache": "key", "values": "value", "value_cache": "value", "cumulative_length": "length"}
_IN_TUPLES = ("key", "value", "encoder.key", "encoder.value")


def is_cache(node: Any) -> bool:
    """Say whether this is a cache of transformers or one of its layers. Many models define their own, with no base."""
    return hasattr(node, "__dict__") and any(map(_is_cache_class, type(node).__mro__))


def _is_cache_class(kind: type) -> bool:
    if kind.__module__ == "transformers.cache_utils" and "Layer" in kind.__name__:
        return True
    is_other = issubclass(kind, (torch.nn.Module, Mapping)) or dataclasses.is_dataclass(kind)
    return str(kind.__module__).startswith("transformers") and "Cache" in kind.__name__ and not is_other


def parts(node: Any) -> list[str] | None:
    """Return every attribute of a cache or of a layer that holds tensors or layers, and None for any other object."""
    if not is_cache(node):
        return None
    held = [name for name, value in vars(node).items() if reaches(value, _is_state) and name != _CONSTANT]
    for name in held:
        if name.startswith("_"):
            raise CannotCarryError(
                f"the harness cannot carry a {type(node).__name__}, which keeps tensors in its private {name}: "
                "use a cache that is not quantised, or pass its state as plain tensors"
            )
    return held


def _is_state(value: Any) -> bool:
    return isinstance(value, torch.Tensor) or is_cache(value)


def python_state(node: Any) -> dict[str, Any]:
    """Return the flags and counts that a cache or a layer keeps beside its tensors."""
    found = {}
    for name, value in vars(node).items():
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        if members and all(isinstance(member, int) for member in members) and name not in _REDUNDANT_COUNTS:
            found[name] = copy.copy(value)
    return found


def check_unchanged(node: Any, before: dict[str, Any]) -> None:
    """Refuse a cache whose `python_state` a call changed. A graph would hold the old values at every step."""
    for name, value in before.items():
        if getattr(node, name, None) != value:
            raise CannotCarryError(
                f"the harness cannot carry this {type(node).__name__}: the call changes its {name} from {value} to "
                f"{getattr(node, name, None)} in Python, where no graph can follow. If the cache is new, fill it by "
                "one call first, or make it inside forward. Otherwise pass its state as plain tensors"
            )


def counts_in_python(node: Any) -> bool:
    """Say whether this is a sliding layer, which counts the tokens that it has seen outside its tensors."""
    return isinstance(getattr(node, "cumulative_length", None), int) and getattr(node, "keys", None) is not None


def refilled(original: Any, **parts: Any) -> Any:
    """Copy a cache of transformers, or one of its layers, with other tensors."""

    def fresh(value: Any) -> Any:
        if isinstance(value, (dict, list)):
            value = copy.copy(value)
            for key in value if isinstance(value, dict) else range(len(value)):
                value[key] = fresh(value[key])
        return value.clone() if isinstance(value, torch.Tensor) else value

    # A call may write into any tensor but the keys and values of a cache that grows.
    growing = () if "max_cache_len" in vars(original) else ("keys", "values")
    twin = copy.copy(original)
    for name, value in {**vars(original), **parts}.items():
        vars(twin)[name] = value if name in growing else fresh(value)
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
