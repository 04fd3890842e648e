"""The part of a dynamo export that does not depend on the model, done once before the fork.

This is the only file that alters an exporter. It is used for the releases that matrix.toml
marks `shortcut`, on which tests/engine/test_shortcut.py finds the same graphs and errors without it.
"""

from __future__ import annotations

import functools
import gc
import importlib
import os
import sys
import typing
from typing import Any

import torch

from harness.workers import jobs

_stock: list[tuple[Any, str, Any]] = []


def install() -> None:
    """After the canary, in a worker whose jobs are forks."""
    registries = importlib.import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
    helpers = importlib.import_module("torch._export.utils")
    build, asked = registries.from_torchlib, []

    def noting(_: Any, *arguments: Any, **keywords: Any) -> Any:
        asked.append((arguments, keywords))
        return build(*arguments, **keywords)

    def prepared(_: Any, *arguments: Any, **keywords: Any) -> Any:
        if _registrations() != known:  # the case brought operators or translations of its own
            _undo()
        elif spare and (arguments, keywords) == asked[0]:
            return spare.pop()
        return build(*arguments, **keywords)

    _replace(registries, "from_torchlib", classmethod(noting))
    # It reads only an operator's schema and tags, for 1,500 operators in every export.
    _replace(helpers, "_check_valid_to_preserve", functools.lru_cache(None)(helpers._check_valid_to_preserve))
    _export_with_dynamic_axis()
    spare, known = [build(*asked[0][0], **asked[0][1])], _registrations()
    registries.from_torchlib = classmethod(prepared)
    _replace(helpers, "_materialize_cpp_cia_ops", lambda: None)
    # Only annotations use this name, 22,000 times an export, and typing's version remembers its subscripts.
    _replace(torch._ops, "Callable", typing.Callable)
    gc.set_threshold(100_000)  # a small export then ends before its first collection


def _export_with_dynamic_axis() -> None:
    """It imports the rest of sympy."""
    path, axes = os.path.join(jobs.folder(), "shortcut.onnx"), ({0: torch.export.Dim.AUTO},)
    torch.onnx.export(torch.nn.GroupNorm(2, 4).eval(), (torch.ones(3, 4, 5),), path, dynamic_shapes=axes, dynamo=True)


def _registrations() -> tuple[int, ...]:
    """How much there is of each thing that the prepared work was made from."""
    torchlib = sys.modules["onnxscript.function_libs.torch_lib.registration"].default_registry
    own = sys.modules.get("torch.onnx._internal.exporter._torchlib._torchlib_registry")
    return (
        len(torch._C._dispatch_get_all_op_names()),
        sum(len(each.overloads) + len(each.complex) for each in torchlib.values()),
        len(own._registry) if own else 0,
    )


def _replace(owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        _stock.append((owner, name, vars(owner)[name]))
        setattr(owner, name, value)


def _undo() -> None:
    while _stock:
        setattr(*_stock.pop())
