"""Standing between a script and torch's exporters. Each call goes through as it is, after a snapshot of the process."""

from __future__ import annotations

import ast
import functools
import gc
import importlib
import inspect
import linecache
import os
import socket
import sys
from typing import IO, Any, Callable, NamedTuple

import torch

from harness.facts.auditing import ScriptCall
from harness.facts.script_exports import ScriptExport
from harness.workers.auditing import captured, keeping, observing
from harness.workers.auditing.calls import Call, is_program, of_export
from harness.workers.auditing.journal import Journal
from harness.workers.process import failures, server, snapshots

MOST_SNAPSHOTS = 100
_OLDEST_PARAMETERS = ("model", "args", "f", "export_params", "verbose", "training", "input_names")  # of torch 1.2
_OBSERVED = "observed.json"
_NOT_CAPTURED = "the program was changed after torch.export, so the graph is compared with it, and not with its model"


class _Snapshot(NamedTuple):
    number: int
    call: Call
    observed: str  # the file from which it learns what the exporter made of the call


class _Capture(NamedTuple):
    result: Any  # holding it keeps its id its own
    model: Any
    snapshot: _Snapshot | None = None
    request: observing.ProgramRequest | None = None


def install(script: ScriptCall, keeper: socket.socket) -> Journal:
    """Call this before the script runs, so that it finds the hooks however it imports an exporter."""
    hooks = _Hooks(Journal(script), keeper)
    for module, name, hook in (
        ("torch.onnx", "export", hooks.export),
        ("torch.onnx.utils", "export", hooks.export),
        ("torch.onnx", "dynamo_export", hooks.dynamo_export),
        ("torch.export", "export", hooks.capture),
        ("torch.jit", "trace", hooks.trace),
    ):
        home = importlib.import_module(module) if hasattr(torch, module.split(".")[1]) else None
        if hasattr(home, name):
            setattr(home, name, hooks.around(getattr(home, name), hook))
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hooks.journal.heard)
    return hooks.journal


class _Hooks:
    def __init__(self, journal: Journal, keeper: socket.socket) -> None:
        self.journal, self._keeper, self._snapshots = journal, keeper, 0
        self._captures: dict[int, _Capture] = {}

    def around(self, function: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def hooked(*arguments: Any, **keywords: Any) -> Any:
            if not self.journal.is_listening:
                return function(*arguments, **keywords)
            bound = inspect.signature(function).bind(*arguments, **keywords)
            bound.apply_defaults()
            given = dict(bound.arguments)
            if list(given) == ["args", "kwargs"]:
                given = dict(zip(_OLDEST_PARAMETERS, arguments), **keywords)
            with self.journal.deaf():
                return hook(functools.partial(function, *arguments, **keywords), given)

        return hooked

    def capture(self, make: Callable[[], Any], given: dict[str, Any]) -> Any:
        """A program has frozen its model's Python already, so the model is held as it stands now."""
        request = observing.ProgramRequest.of(given)
        snapshot = self._snapshot(Call.of(request.model, request.arguments, request.keywords, "dynamo"))
        program = make()
        self._captures[id(program)] = _Capture(program, request.model, snapshot, request)
        return program

    def trace(self, make: Callable[[], Any], given: dict[str, Any]) -> Any:
        """A trace shares the weights of its model, which is then the one to compare with."""
        traced = make()
        self._captures[id(traced)] = _Capture(traced, given["func"])
        return traced

    def dynamo_export(self, make: Callable[[], Any], given: dict[str, Any]) -> Any:
        call = Call.of(given["model"], given["model_args"], given["model_kwargs"], "dynamo_export")
        return self._exported(make, call, {})

    def export(self, make: Callable[[], Any], given: dict[str, Any]) -> Any:
        return self._exported(make, of_export(given), given)

    def _exported(self, make: Callable[[], Any], call: Call, given: dict[str, Any]) -> Any:
        capture = self._captures.get(id(call.model), _Capture(None, call.model))
        notes = [_NOT_CAPTURED] if is_program(capture.model) else []
        keeps_mode = call.exporter != "torchscript" or capture.result is not None
        if getattr(capture.model, "training", False) and keeps_mode and call.training is False:
            notes.append(
                "the model was exported in training mode, and is compared in eval mode. Call model.eval() first"
            )
        snapshot = capture.snapshot or self._snapshot(call._replace(model=capture.model))
        observed = os.path.join(self.journal.new_folder(), _OBSERVED)
        target: Any = given.get("f")
        caller = _caller()
        destination = os.path.abspath(os.fsdecode(target)) if isinstance(target, (str, os.PathLike)) else None
        self.journal.begin(
            ScriptExport(
                snapshot=snapshot.number,
                exporter=call.exporter,
                export_type=getattr(given.get("operator_export_type"), "name", "ONNX"),
                opset=given.get("opset_version"),
                input_names=list(given.get("input_names") or ()),
                filename=caller.f_code.co_filename,
                line=caller.f_lineno,
                code=_statement(caller.f_code.co_filename, caller.f_lineno),
                destination=destination,
                observed=observed,
                notes=notes,
            )
        )
        before = keeping.files_beside(destination)
        start = target.tell() if getattr(target, "seekable", bool)() else 0
        observer = observing.Observer(snapshot.call, given, capture.request)
        try:
            with observer.watching():
                result = make()
        except Exception as error:
            self.journal.end(error=error)
            raise
        observer.save(result, [observed, snapshot.observed])
        self.journal.end(keeping.kept(self.journal.new_folder(), target, destination, before, start, result))
        return result

    def _snapshot(self, call: Call) -> _Snapshot:
        observed = os.path.join(self.journal.new_folder(), _OBSERVED)

        def serve(requests: IO[bytes], replies: IO[bytes], handover: socket.socket) -> None:
            captured.hold(call, observed)
            torch.set_num_threads(1)  # a fork would hang in the thread pool of its parent
            for module in ("model.eager", "noise.measuring", "inputs.deriving"):
                importlib.import_module(f"harness.workers.{module}")
            gc.freeze()
            server.serve(requests, replies, handover, {})

        if self._snapshots == MOST_SNAPSHOTS:
            raise RuntimeError(f"`harness audit` holds at most {MOST_SNAPSHOTS} models of one script")
        snapshots.take(self._keeper, serve)
        self._snapshots += 1
        return _Snapshot(self._snapshots - 1, call, observed)


def _caller() -> Any:
    frame: Any = sys._getframe()
    while failures.is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _statement(filename: str, line: int) -> str:
    lines = linecache.getlines(filename)
    simple = [
        node for node in ast.walk(ast.parse("".join(lines))) if isinstance(node, ast.stmt) and not hasattr(node, "body")
    ]
    spans = [(node.lineno, getattr(node, "end_lineno", node.lineno)) for node in simple]
    first, last = next(((first, last) for first, last in spans if first <= line <= last), (line, line))
    return inspect.cleandoc("\n" + "".join(lines[first - 1 : last]))
