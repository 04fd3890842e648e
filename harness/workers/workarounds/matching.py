"""The job that says which equivalents a model has a use for."""

from __future__ import annotations

import importlib
import pkgutil

from harness.workers import Json, functions, workarounds


def find(case: Json) -> list[str]:
    """The files whose class replaces a module of this model."""
    modules, found = list(functions.build(case)[0].modules()), []
    for file in pkgutil.iter_modules(workarounds.__path__):
        members = vars(importlib.import_module(f"{__package__}.{file.name}")).values()
        if any(each.replaces(module) for each in members if hasattr(each, "replaces") for module in modules):
            found.append(file.name)
    return found
