"""The job that finds the equivalent modules that can replace some module of a model."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Sequence

from harness.facts import CaseFunction
from harness.workers.fixes import modules
from harness.workers.model import functions


def find(case: CaseFunction) -> Sequence[str]:
    """Return the names of the files in this folder whose class can replace a module of this model."""
    parts, found = list(functions.build(case)[0].modules()), []
    for file in pkgutil.iter_modules(modules.__path__):
        members = vars(importlib.import_module(f"{__package__}.{file.name}")).values()
        if any(member.replaces(module) for member in members if hasattr(member, "replaces") for module in parts):
            found.append(file.name)
    return found
