"""Modules that compute what one of torch's does, in operators that export and run more widely.

Each file holds one class, which is made from the module that it replaces, and says by `replaces` which
those are. From `class` on, the file is the code that users are shown and that is executed for the
proof, so it may use no name but `torch`, and must run in every release. Its docstring is the advice.
"""

from __future__ import annotations

import importlib
import pkgutil

from harness.workers import Json, functions


def find(case: Json) -> list[str]:
    """The job that names the files whose class replaces a module of this model."""
    modules, found = list(functions.build(case)[0].modules()), []
    for file in pkgutil.iter_modules(__path__):
        members = vars(importlib.import_module(f"{__name__}.{file.name}")).values()
        if any(each.replaces(module) for each in members if hasattr(each, "replaces") for module in modules):
            found.append(file.name)
    return found
