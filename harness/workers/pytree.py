"""Walking nested arguments and outputs: tuples, lists, dicts, named tuples and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, Callable, Iterator, NamedTuple

import torch

from harness.workers.failures import CannotCarryError

NUMBERS = (bool, int, float)


class Child(NamedTuple):
    key: Any
    access: str  # the Python that reaches it from its parent
    value: Any


class Leaf(NamedTuple):
    keys: tuple[Any, ...]  # from the root down
    access: str  # the Python that reaches it
    value: Any


def children(node: Any) -> list[Child] | None:
    """None for a leaf."""
    if isinstance(node, Mapping):
        for key in node:
            if type(key) not in (str, int):
                raise CannotCarryError(f"the harness cannot carry a dict whose key is a {type(key).__name__}")
        return [Child(key, f"[{key!r}]", value) for key, value in node.items()]
    if isinstance(node, (tuple, list)):
        keys = getattr(node, "_fields", range(len(node)))
        return [Child(key, f"[{index}]", value) for index, (key, value) in enumerate(zip(keys, node))]
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return [Child(each.name, f".{each.name}", getattr(node, each.name)) for each in dataclasses.fields(node)]
    return None


def keyed_leaves(node: Any, access: str, keys: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    inner = children(node)
    if inner is None:
        yield Leaf(keys, access, node)
    for child in inner or ():
        yield from keyed_leaves(child.value, access + child.access, (*keys, child.key))


def leaves(node: Any, access: str) -> Iterator[tuple[str, Any]]:
    return ((leaf.access, leaf.value) for leaf in keyed_leaves(node, access))


def rebuilt(node: Any, change: Callable[[tuple[Any, ...], Any], Any], keys: tuple[Any, ...] = ()) -> Any:
    """Return a copy of the tree with `change(keys, leaf)` for each leaf."""
    inner = children(node)
    if inner is None:
        return change(keys, node)
    values = {child.key: rebuilt(child.value, change, (*keys, child.key)) for child in inner}
    if hasattr(node, "_fields"):
        return type(node)(*values.values())
    if isinstance(node, (tuple, list)):
        return type(node)(values.values())
    if isinstance(node, Mapping):
        kind: Any = type(node) if _typed(node) else dict
        return kind(**values) if hasattr(kind, "__dataclass_fields__") else kind(values)
    twin = copy.copy(node)
    for name, value in values.items():
        object.__setattr__(twin, name, value)
    return twin


def written(node: Any, access: str, write: Callable[[tuple[Any, ...], Any], str], keys: tuple[Any, ...]) -> str:
    """Return Python that builds the tree, with `write(keys, leaf)` for each leaf. `access` reaches the original."""
    inner = children(node)
    if inner is None:
        return write(keys, node)
    texts = {child.key: written(child.value, access + child.access, write, (*keys, child.key)) for child in inner}
    if hasattr(node, "_fields") or dataclasses.is_dataclass(node):
        return f"type({access})({', '.join(f'{key}={text}' for key, text in texts.items())})"
    if isinstance(node, Mapping):
        plain = "{" + ", ".join(f"{key!r}: {text}" for key, text in texts.items()) + "}"
        return f"type({access})({plain})" if _typed(node) else plain
    items = ", ".join(texts.values())
    return f"[{items}]" if isinstance(node, list) else f"({items}{',' * (len(texts) == 1)})"


def output_leaves(output: Any) -> list[Leaf]:
    """Return a model's outputs in the exporters' order: None is dropped, and numbers become tensors."""
    found = []
    for leaf in keyed_leaves(output, "out"):
        if isinstance(leaf.value, torch.Tensor):
            found.append(leaf)
        elif isinstance(leaf.value, NUMBERS):
            # torch.as_tensor would freeze a size that the exporter is following.
            dtypes = zip(NUMBERS, ("bool", "int64", "float32"))
            dtype = next(name for kind, name in dtypes if isinstance(leaf.value, kind))
            tensor = torch.tensor(leaf.value, dtype=getattr(torch, dtype))
            found.append(Leaf(leaf.keys, f"torch.zeros((), dtype=torch.{dtype}) + {leaf.access}", tensor))
        elif leaf.value is not None:
            raise CannotCarryError(
                f"the harness cannot carry the output {leaf.access}, a {type(leaf.value).__name__}: "
                "return only tensors, numbers and None, in tuples, lists, dicts or dataclasses"
            )
    return found


def holds_list(node: Any) -> bool:
    return isinstance(node, list) or any(holds_list(child.value) for child in children(node) or ())


def is_plain(output: Any) -> bool:
    """Whether every exporter takes this output as it is."""
    if type(output) in (tuple, list):
        return all(map(is_plain, output))
    return output is None or isinstance(output, torch.Tensor)


def _typed(node: Mapping[Any, Any]) -> bool:
    """Whether a mapping's class matters, as when it offers its keys as attributes."""
    return not type(node).__module__.startswith(("builtins", "collections"))
