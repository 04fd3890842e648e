"""Do the part of a dynamo export that does not depend on the model once, before the fork.

This is the only file that alters an exporter whose graph is kept. It is used for the releases that matrix.toml
marks `shortcut`, on which tests/engine/test_shortcut.py finds the same graphs and errors without it.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import os
import sys
from typing import Any, Callable, Iterator

import torch

from harness.workers.process import jobs

_OVERRIDE = "_override_composite_implicit_decomp"
_KEY_LISTS = ("_AUTOGRAD_ALIAS_BACKEND_KEYS_TO_OVERRIDE", "_BACKEND_KEYS_TO_OVERRIDE")
_undoing: list[Callable[[], None]] = []
_kernels: dict[Any, tuple[Any, Any]] = {}  # an operator's Python kernels, outside and inside torch's override


def install(canary: Callable[[], None]) -> None:
    """Install the shortcut in a worker whose jobs are forks. The canary's export shows what there is to prepare."""
    registries = importlib.import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
    helpers, programs = map(importlib.import_module, ("torch._export.utils", "torch.export.exported_program"))
    build, override = registries.from_torchlib, getattr(programs, _OVERRIDE)
    spare: list[tuple[Any, Any]] = []  # a registry, after the arguments that it was built from

    def noting(_: Any, *arguments: Any, **keywords: Any) -> Any:
        if not spare:
            spare.append(((arguments, keywords), build(*arguments, **keywords)))
        return spare[0][1]

    def prepared(_: Any, *arguments: Any, **keywords: Any) -> Any:
        if _registrations() != known or any(op.py_kernels != outside for op, (outside, _) in _kernels.items()):
            _undo()  # the case brought operators, kernels or translations of its own
        elif spare and (arguments, keywords) == spare[0][0]:
            setattr(programs, _OVERRIDE, functools.partial(_lending_kernels, programs, override))
            return spare.pop()[1]
        return build(*arguments, **keywords)

    _replace(registries, "from_torchlib", classmethod(noting))
    _replace(programs, _OVERRIDE, functools.partial(_noting_kernels, override))
    # It reads only an operator's schema and tags, for 1,500 operators in every export.
    _replace(helpers, "_check_valid_to_preserve", functools.lru_cache(None)(helpers._check_valid_to_preserve))
    canary()
    _export_with_dynamic_axis()
    known = _registrations()
    registries.from_torchlib = classmethod(prepared)
    setattr(programs, _OVERRIDE, override)
    _replace(helpers, "_materialize_cpp_cia_ops", lambda: None)
    _undoing.append(functools.partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(100_000)  # a small export then ends before its first collection


def _export_with_dynamic_axis() -> None:
    """Export a model with a dynamic axis, which imports the rest of sympy."""
    path, axes = os.path.join(jobs.folder(), "shortcut.onnx"), ({0: torch.export.Dim.AUTO},)
    torch.onnx.export(torch.nn.GroupNorm(2, 4).eval(), (torch.ones(3, 4, 5),), path, dynamic_shapes=axes, dynamo=True)


@contextlib.contextmanager
def _noting_kernels(override: Any, table: Any, *arguments: Any, **keywords: Any) -> Iterator[None]:
    outside = {op: dict(op.py_kernels) for op in table if op not in _kernels and not (arguments or keywords)}
    with override(table, *arguments, **keywords):
        _kernels.update((op, (kernels, dict(op.py_kernels))) for op, kernels in outside.items())
        yield


@contextlib.contextmanager
def _lending_kernels(programs: Any, override: Any, table: Any, *arguments: Any, **keywords: Any) -> Iterator[None]:
    """Lend torch's override the 21 backend kernels that it would make anew for each of 500 operators."""
    lent = not (arguments or keywords) and all(op in _kernels and op.py_kernels == _kernels[op][0] for op in table)
    lists = {name: getattr(programs, name) for name in _KEY_LISTS if lent and hasattr(programs, name)}
    with contextlib.ExitStack() as inside:
        vars(programs).update(dict.fromkeys(lists, ()))
        try:
            inside.enter_context(override(table, *arguments, **keywords))
        finally:
            vars(programs).update(lists)
        if lists:
            for op in table:
                dict.update(op.py_kernels, {**_kernels[op][1], **op.py_kernels})  # the override takes them out again
        yield


def _registrations() -> tuple[int, ...]:
    """Count the operators and translations that the prepared work was made from, so that a new one is noticed."""
    torchlib = sys.modules["onnxscript.function_libs.torch_lib.registration"].default_registry
    own = sys.modules.get("torch.onnx._internal.exporter._torchlib._torchlib_registry")
    return (
        len(torch._C._dispatch_get_all_op_names()),
        sum(len(function.overloads) + len(function.complex) for function in torchlib.values()),
        len(getattr(own, "_registry", ())),
        sum(map(len, getattr(own, "registry", {}).values())),  # its form in torch 2.6
    )


def _replace(owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        _undoing.append(functools.partial(setattr, owner, name, vars(owner)[name]))
        setattr(owner, name, value)


def _undo() -> None:
    while _undoing:
        _undoing.pop()()
