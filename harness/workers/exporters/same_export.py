"""The job that finds out whether several calls of torch.onnx.export come to one and the same dynamo export."""

from __future__ import annotations

import importlib
from typing import Any, Sequence

import torch

from harness.facts import CaseFunction
from harness.workers.exporters import exporting
from harness.workers.model import functions
from harness.workers.process import failures


def as_first(case: CaseFunction, calls: Sequence[str]) -> list[bool]:
    """Make each call for real, as far as the function that does dynamo's work, and compare what it is handed.

    A call is the same as the first if it hands on equal arguments, once, returns what it gets back, and warns alike.
    """
    model, examples = functions.build(case)
    handed: list[Any] = []

    def export_compat(*arguments: Any, **keywords: Any) -> Any:
        handed.append((arguments, keywords))
        return handed

    def observed(call: str) -> Any:
        handed.clear()
        with exporting.exporter_warnings() as warned:
            try:
                returned = exporting.execute(call, model, examples[0])
            except Exception as error:
                failures.observed(error)  # which raises a failure of the machine
                return None
        return (handed[0], list(map(str, warned))) if returned is handed and len(handed) == 1 else None

    vars(importlib.import_module("torch.onnx._internal.exporter._compat"))["export_compat"] = export_compat
    seen = list(map(observed, calls))
    return [one is not None and _same(one, seen[0]) for one in seen]


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, torch.nn.Module) and isinstance(other, torch.nn.Module):
        # Each call's source defines its own wrapper around the one model.
        wrappers = {(type(module).__module__, type(module).__name__) for module in (one, other)}
        return wrappers == {("__main__", "Flat")} and one.model is other.model and one.training == other.training
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return _same(list(one.items()), list(other.items()))
    if isinstance(one, (list, tuple)):
        return len(one) == len(other) and all(map(_same, one, other))
    return isinstance(one, (str, int, float)) and one == other
