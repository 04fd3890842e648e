"""The source of our functions, as users paste it."""

from __future__ import annotations

import functools
import inspect
from types import CodeType
from typing import Any, Iterator


def expression_of(function: Any) -> str:
    if not isinstance(function, functools.partial):
        return str(function.__name__)
    arguments = [*map(repr, function.args), *(f"{name}={value!r}" for name, value in function.keywords.items())]
    return f"functools.partial({', '.join([function.func.__name__, *arguments])})"


def definitions_of(function: Any) -> list[str]:
    """Return its source, after that of every function, class and number of ours that it needs."""
    found: dict[str, str] = {}

    def add(name: str, value: Any) -> None:
        if name in found or not (isinstance(value, int) or getattr(value, "__module__", "").startswith("harness.")):
            return
        found[name] = ""
        if inspect.isfunction(value):
            for needed in _names(value.__code__):
                add(needed, value.__globals__.get(needed))
        del found[name]
        found[name] = f"{name} = {value!r}" if isinstance(value, int) else inspect.getsource(value)

    function = getattr(function, "func", function)
    add(function.__name__, function)
    return list(found.values())


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()
