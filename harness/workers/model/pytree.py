"""Walking nested arguments and outputs: tuples, lists, dicts, dataclasses, caches, distributions and pytrees."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, Callable, Iterator, NamedTuple

import torch

from harness.workers.model import caches, distributions
from harness.workers.process.failures import CannotCarryError

NUMBERS = (bool, int, float)
_PARENT = "\0"  # which the repr of no key holds
_REGISTRY = "torch.utils._pytree.SUPPORTED_NODES"


class Child(NamedTuple):
    key: Any
    access: str  # the Python that reaches it from its parent, for which _PARENT stands
    value: Any

    def reached_from(self, parent: str) -> str:
        return self.access.replace(_PARENT, parent)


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
        return [Child(key, f"{_PARENT}[{key!r}]", value) for key, value in node.items()]
    if isinstance(node, (tuple, list)):
        keys = getattr(node, "_fields", range(len(node)))
        return [Child(key, f"{_PARENT}[{index}]", value) for index, (key, value) in enumerate(zip(keys, node))]
    is_dataclass = dataclasses.is_dataclass(node) and not isinstance(node, type)
    names = [field.name for field in dataclasses.fields(node)] if is_dataclass else caches.parts(node)
    if names is not None:
        return [Child(name, f"{_PARENT}.{name}", getattr(node, name)) for name in names]
    if _registered(node):
        return _registered_children(node)
    names = distributions.parameters(node)
    if names is None:
        return None
    return [Child(name.lstrip("_"), f"{_PARENT}.{name}", getattr(node, name)) for name in names]


def _registered(node: Any) -> Any:
    """Return how torch takes apart an object that is no container of ours, if its class is registered as a pytree."""
    is_ours = isinstance(node, (Mapping, tuple, list)) or dataclasses.is_dataclass(node) or caches.is_cache(node)
    registry = getattr(getattr(torch.utils, "_pytree", None), "SUPPORTED_NODES", {})
    return None if is_ours else registry.get(type(node))


def _registered_children(node: Any) -> list[Child]:
    kind = _registered(node)
    values, with_keys = kind.flatten_fn(node)[0], getattr(kind, "flatten_with_keys_fn", None)
    entries = [entry for entry, _ in with_keys(node)[0]] if with_keys else values
    found = []
    for index, (entry, value) in enumerate(zip(entries, values)):
        key = getattr(entry, "name", getattr(entry, "key", None)) if with_keys else None
        access = f"{_REGISTRY}[type({_PARENT})].flatten_fn({_PARENT})[0][{index}]"
        found.append(Child(key if isinstance(key, str) else index, access, value))
    return found


def keyed_leaves(node: Any, access: str, keys: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    inner = children(node)
    if inner is None:
        yield Leaf(keys, access, node)
    for child in inner or ():
        yield from keyed_leaves(child.value, child.reached_from(access), (*keys, child.key))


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
    if caches.is_cache(node):
        return caches.refilled(node, **values)
    if _registered(node):
        return _registered(node).unflatten_fn(list(values.values()), _registered(node).flatten_fn(node)[1])
    twin = copy.copy(node)
    for name, value in values.items():
        object.__setattr__(twin, name, value)
    return twin


def cloned(leaf: Any) -> Any:
    """Return a copy of a tensor, for a call that may change it in place. Any other leaf is returned as it is."""
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf


def copied(tree: Any) -> Any:
    return rebuilt(tree, lambda _, leaf: cloned(leaf))


def written(node: Any, access: str, write: Callable[[tuple[Any, ...], Any], str], keys: tuple[Any, ...]) -> str:
    """Return Python that builds the tree, with `write(keys, leaf)` for each leaf. `access` reaches the original."""
    inner = children(node)
    if inner is None:
        return write(keys, node)
    texts = {child.key: written(child.value, child.reached_from(access), write, (*keys, child.key)) for child in inner}
    if hasattr(node, "_fields") or dataclasses.is_dataclass(node):
        return f"type({access})({', '.join(f'{key}={text}' for key, text in texts.items())})"
    if isinstance(node, Mapping):
        plain = "{" + ", ".join(f"{key!r}: {text}" for key, text in texts.items()) + "}"
        return f"type({access})({plain})" if _typed(node) else plain
    if caches.is_cache(node):
        return f"refilled({', '.join([access, *(f'{key}={text}' for key, text in texts.items())])})"
    items = ", ".join(texts.values())
    if _registered(node):
        kind = f"{_REGISTRY}[type({access})]"
        return f"{kind}.unflatten_fn([{items}], {kind}.flatten_fn({access})[1])"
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
                "return only tensors, numbers, distributions and None, "
                "in tuples, lists, dicts, dataclasses or registered pytrees"
            )
    return found


def nodes(node: Any) -> Iterator[Any]:
    """Yield the tree's root, its containers and its leaves."""
    yield node
    for child in children(node) or ():
        yield from nodes(child.value)


def holds(node: Any, is_wanted: Callable[[Any], object]) -> bool:
    return any(map(is_wanted, nodes(node)))


def is_output_only(node: Any) -> bool:
    """Whether the node can be taken apart, and not be built again from other tensors."""
    return distributions.parameters(node) is not None and not _registered(node)


def is_plain(output: Any) -> bool:
    """Whether every exporter takes this output as it is."""
    if type(output) in (tuple, list):
        return all(map(is_plain, output))
    return output is None or isinstance(output, torch.Tensor)


def _typed(node: Mapping[Any, Any]) -> bool:
    """Whether a mapping's class matters, as when it offers its keys as attributes."""
    return not type(node).__module__.startswith(("builtins", "collections"))
