"""What `dynamic_axes` and `dynamic_shapes` declare."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from typing import Any, Iterator, Sequence

import torch

from harness.facts.script_exports import DeclaredAxis, Sizes


def of_dynamic_axes(dynamic_axes: Mapping[str, Any]) -> list[DeclaredAxis]:
    return [DeclaredAxis(name, int(axis)) for name, axes in dynamic_axes.items() for axis in axes or ()]


def specifications(
    model: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], dynamic_shapes: Any
) -> list[tuple[Any, Any]]:
    """Return each value of a call for which `dynamic_shapes` says something, and what it says."""
    if hasattr(dynamic_shapes, "dynamic_shapes"):  # a ShapesCollection, or AdditionalInputs
        dynamic_shapes = dynamic_shapes.dynamic_shapes(model, arguments, keywords)
    if not dynamic_shapes:
        return []
    signature = inspect.signature(model.forward)
    given = dict(signature.bind(*arguments, **keywords).arguments)
    if isinstance(dynamic_shapes, Mapping):
        for name in [name for name in given if name not in dynamic_shapes]:
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                given.update(given.pop(name))
    return list(_paired(given, dynamic_shapes))


def of_specification(name: str, value: Any, specification: Any) -> list[DeclaredAxis]:
    """`name` is that of the graph's input for this value."""
    dims: list[tuple[int | None, Any]] = [(None, specification)]
    if isinstance(value, torch.Tensor):
        dims = list(specification.items() if isinstance(specification, Mapping) else enumerate(specification))
    return [_declared(name, axis, dim) for axis, dim in dims if dim is not None and not isinstance(dim, int)]


def _paired(value: Any, specification: Any) -> Iterator[tuple[Any, Any]]:
    if specification is None:
        return
    if isinstance(value, Mapping) and isinstance(specification, Mapping):
        pairs = [(member, specification.get(key)) for key, member in value.items()]
    elif torch.utils._pytree.tree_flatten(value)[1].is_leaf():
        yield value, specification
        return
    else:
        pairs = list(zip(_members(value), _members(specification)))
    for pair in pairs:
        yield from _paired(*pair)


def _members(node: Any) -> Any:
    return torch.utils._pytree.tree_flatten(node, is_leaf=lambda inner: inner is not node)[0]


def _declared(name: str, axis: int | None, dim: Any) -> DeclaredAxis:
    if isinstance(dim, str):
        return DeclaredAxis(name, axis)
    low, high = (_finite(getattr(dim, end, None)) for end in ("min", "max"))
    if type(dim).__name__ == "_DimHint":
        return DeclaredAxis(name, axis, getattr(dim, "type", dim).name == "DYNAMIC", low, high)
    sizes = Sizes(dim.__name__)
    if hasattr(dim, "root"):
        sizes = Sizes(dim.root.__name__, int(dim.fn(1) - dim.fn(0)), int(dim.fn(0)))
    return DeclaredAxis(name, axis, True, low, high, sizes)


def _finite(end: Any) -> int | None:
    return end if isinstance(end, int) and end < sys.maxsize - 1 else None
