"""Naming a module by the way in which the script reaches it, which is the same in every run."""

from __future__ import annotations

import collections
import itertools
import types
from typing import Any, Iterator

import torch

from harness.workers.programs.log import users_frames


class Names:
    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}  # holding a module keeps its id its own
        self._taken: dict[str, int] = collections.Counter()
        self.roots: dict[str, Any] = {}  # the script's variables that hold a module which was called

    def of(self, module: Any) -> str:
        if id(module) not in self._known:
            holders = [(name, root) for name, root in _variables() if any(one is module for one in root.modules())]
            name, root = max(holders, key=lambda pair: len(list(pair[1].modules())), default=(_class(module), module))
            self._taken[name] += 1
            name = name if self._taken[name] == 1 else f"{name}#{self._taken[name]}"
            self.roots[name] = root
            for path, member in root.named_modules():
                self._known.setdefault(id(member), (member, f"{name}.{path}" if path else name))
        return self._known[id(module)][1]

    def known(self) -> list[str]:
        return [name for _, name in self._known.values()]


def is_named(wanted: str, name: str, module: Any) -> bool:
    """A user gives a module's whole name, the end of that, or its class."""
    return wanted in (name, _class(module)) or name.endswith("." + wanted)


def file_stem(name: str) -> str:
    """Return the last word of a name, with any numbers that follow it."""
    parts = name.split(".")
    return "_".join(parts[max(at for at, part in enumerate(parts) if not at or not part.isdigit()) :])


def _class(module: Any) -> str:
    return str(getattr(module, "original_name", type(module).__name__))


def _variables() -> Iterator[tuple[str, Any]]:
    """Yield the modules in the script's variables, the outermost first, and then those inside other objects."""
    frames = list(users_frames())[::-1]
    scopes = [dict(scope) for frame in frames for scope in (frame.f_globals, frame.f_locals)]
    pairs = [pair for scope in scopes for pair in scope.items() if not pair[0].startswith("__")]
    inner = ((f"{name}.{key}", member) for name, value in pairs for key, member in _members(value))
    for name, value in itertools.chain(pairs, inner):
        if issubclass(type(value), torch.nn.Module):
            yield _class(value) if name == "self" else name.replace("self.", "", name.startswith("self.")), value


def _members(value: Any) -> Iterator[tuple[Any, Any]]:
    if type(value) in (list, tuple):
        yield from enumerate(value[:100])
    elif type(value) is dict:
        yield from itertools.islice(value.items(), 100)
    elif not issubclass(type(value), (type, types.ModuleType, types.FunctionType, torch.nn.Module)):
        yield from list(getattr(value, "__dict__", {}).items())
