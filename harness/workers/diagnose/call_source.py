"""Writing a torch call as Python source. The source is in parts, so that each tensor and number can be replaced."""

from __future__ import annotations

import math
from typing import Any, Callable, Iterable

import numpy as np
import torch

# A function goes by the first of these that has it.
_NAMESPACES = ("nn.functional", "", "linalg", "fft", "special", "_C._nn", "_VF")
_BUILTINS = {"__len__": "len", "__int__": "int", "__index__": "int", "__float__": "float", "__bool__": "bool"}
_OPERATORS = {
    "floordiv": "//",
    "truediv": "/",
    "div": "/",
    "mod": "%",
    "pow": "**",
    "sub": "-",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "eq": "==",
    "ne": "!=",
}


class NoSourceError(Exception):
    """A function or an argument cannot be written as source that works outside this process."""


class CallWriter:
    """Writes calls as source. `name_of` gives the variable that stands for a tensor."""

    def __init__(self, name_of: Callable[[Any], str]) -> None:
        self._name_of = name_of
        self._names: dict[int, tuple[str, Any]] = {}  # holding each function keeps its id its own
        for path in _NAMESPACES:
            space = torch
            for part in filter(None, path.split(".")):
                space = getattr(space, part)
            self._remember_names(f"torch.{path}." if path else "torch.", vars(space).items())
        self._remember_names(".", ((name, getattr(torch.Tensor, name, None)) for name in dir(torch.Tensor)))

    def function(self, function: Any) -> str:
        """Return the function's name, such as "torch.add" or for a method ".add". Return "" if it has none."""
        name = getattr(function, "__name__", "")
        if name == "__get__":
            function, name = function.__self__, ""
        if type(function).__module__ == "torch._ops":
            return f"torch.ops.{function}"
        known = self._names.get(id(function), ("", None))[0]
        # Old releases hand over the function that a decorator wraps.
        return known or (f".{name}" if name.startswith("__") and hasattr(torch.Tensor, name) else "")

    def call(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[str]:
        """Return the parts of the call's source, with operators and indexing written as a user would write them."""
        name = self.function(function)
        if not name:
            raise NoSourceError
        if not name.startswith("."):
            return [name, *self.arguments(arguments, keywords)]
        owner, method, rest = self._value(arguments[0]), name[1:], arguments[1:]
        operator = method.strip("_") if method.startswith("__") and len(rest) == 1 else ""
        if getattr(function, "__name__", "") == "__get__":
            return [*owner, name]
        if method in _BUILTINS:
            return [_BUILTINS[method], "(", *owner, ")"]
        if method in ("__getitem__", "__setitem__"):
            return [*owner, "[", *self._index(rest[0]), "]", *([" = ", *self._value(rest[1])] if rest[1:] else [])]
        if operator in _OPERATORS:
            return [*owner, f" {_OPERATORS[operator]} ", *self._value(rest[0])]
        if operator[:1] == "r" and operator[1:] in _OPERATORS:
            return ["(", *self._value(rest[0]), f") {_OPERATORS[operator[1:]]} ", *owner]
        return [*owner, name, *self.arguments(rest, keywords)]

    def arguments(self, arguments: Iterable[Any], keywords: dict[str, Any]) -> list[str]:
        items = [*map(self._value, arguments), *([f"{key}=", *self._value(value)] for key, value in keywords.items())]
        return ["(", *_joined(items), ")"]

    def _remember_names(self, prefix: str, members: Iterable[tuple[str, Any]]) -> None:
        # Of two names for one function, its own comes first.
        for name, member in sorted(members, key=lambda item: not _is_named(*item)):
            self._names.setdefault(id(member), (prefix + name, member))

    def _index(self, index: Any) -> list[str]:
        if isinstance(index, tuple) and len(index) > 1:
            return _joined([self._index(part) if isinstance(part, slice) else self._value(part) for part in index])
        if not isinstance(index, slice):
            return self._value(index)
        start, stop, step = (
            [] if bound is None else self._value(bound) for bound in (index.start, index.stop, index.step)
        )
        return [*start, ":", *stop, *([":", *step] if step else [])]

    def _value(self, value: Any) -> list[str]:
        if isinstance(value, torch.Tensor):
            return [self._name_of(value)]
        if isinstance(value, (tuple, list)):
            items = _joined(map(self._value, value))
            return ["[", *items, "]"] if isinstance(value, list) else ["(", *items, "," * (len(value) == 1) + ")"]
        if isinstance(value, slice):
            return ["slice", *self._value((value.start, value.stop, value.step))]
        return [constant(value)]


def constant(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is Ellipsis:
        return "..."
    if isinstance(value, torch.device):
        return repr(str(value))
    if value is None or type(value) in (bool, int, float, complex, str, torch.dtype, torch.layout, torch.memory_format):
        return repr(value)
    raise NoSourceError


def _is_named(name: str, member: Any) -> bool:
    return type(member).__name__.endswith(("function", "method", "descriptor")) and (
        getattr(member, "__name__", "") == name
    )


def _joined(items: Iterable[list[str]]) -> list[str]:
    return [part for item in items for part in (", ", *item)][1:]
