"""The jobs about torch's exporters: what a release offers, and one export."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import inspect
import linecache
import logging
import os
import re
import warnings
from typing import Any, Iterator, Sequence

import torch

from harness.facts import CaseFunction, SizeLimit
from harness.facts.exports import Abilities, ExportAttempt, ExporterWarning
from harness.workers.decisions import guards
from harness.workers.model import functions
from harness.workers.process import failures, jobs, tensors

GRAPH = "model.onnx"
MOST_WARNINGS = 10
_ABOUT_THE_LIBRARY = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)

_ABOUT_OUR_CALL = re.compile("torchvision is not installed|will not be used, since it shares the same shape")


class _Canary(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(2, 2)

    def forward(self, x: Any) -> Any:
        return self.linear(x)


def warm(exporter: str, preloads: Sequence[str] = (), shortcut: bool = False) -> None:
    """The canary: export a trivial model, which also does the exporter's imports once for all jobs."""
    torch.set_num_threads(1)
    for module in ("harness.workers.model.eager", "harness.workers.exporters.same_export", *preloads):
        importlib.import_module(module)
    if shortcut:
        importlib.import_module("harness.workers.exporters.shortcut").install(lambda: _export_canary(exporter))
    else:
        _export_canary(exporter)


def _export_canary(exporter: str) -> None:
    model, example = _Canary().eval(), torch.ones(2, 2)
    tensors.write_torch(model(example))
    path = os.path.join(jobs.folder(), GRAPH)
    if exporter == "dynamo_export":
        with _inside(jobs.folder()):
            torch.onnx.dynamo_export(model, example).save(path)
    else:
        switch = {"dynamo": exporter == "dynamo"} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
        torch.onnx.export(model, (example,), path, **switch)
    if not os.path.getsize(path):
        raise RuntimeError("the exporter wrote an empty file")


def describe() -> Abilities:
    """What this release offers, found by feature."""
    keywords = inspect.signature(torch.onnx.export).parameters
    lowest, highest, newest = _opsets()
    opsets = {"torchscript": (lowest, highest)}
    if "dynamo" in keywords:
        opsets["dynamo"] = (18, newest)
    if hasattr(torch.onnx, "dynamo_export"):
        opsets["dynamo_export"] = (18, 18)
    hints = getattr(getattr(torch, "export", None), "Dim", None)
    return Abilities(
        opsets=opsets,
        keywords=list(keywords),
        export_types=[name for name in dir(torch.onnx.OperatorExportTypes) if name.startswith("ONNX")],
        hints=[name for name in ("DYNAMIC", "AUTO") if hasattr(hints, name)],
        named_axes=_takes_named_axes(),
        dynamic_ints=hasattr(getattr(getattr(torch, "export", None), "dynamic_shapes", None), "_IntWrapper"),
        caffe2=importlib.util.find_spec("caffe2") is not None
        and bool(getattr(torch._C._onnx, "_CAFFE2_ATEN_FALLBACK", True)),
    )


def _takes_named_axes() -> bool:
    """The module that turns a name in `dynamic_shapes` into a dimension is only looked for, as it is slow to import."""
    return os.path.exists(os.path.join(os.path.dirname(torch.onnx.__file__), "_internal/exporter/_dynamic_shapes.py"))


def export(case: CaseFunction, call: str) -> ExportAttempt:
    """Execute the very source that the results show."""
    jobs.enter_stage("eager")
    model, examples = functions.build(case)
    jobs.enter_stage("export")
    with exporter_warnings() as warned, guards.observed() as frozen:
        try:
            program, failure = execute(call, model, examples[0]), None
        except Exception as error:
            program, failure = None, failures.observed_in_library(error)
    if failure:
        for entry in os.scandir(jobs.folder()):
            if entry.is_file():
                os.remove(entry.path)
    return ExportAttempt(failure, warned, size_limits(program), frozen)


def size_limits(program: Any) -> list[SizeLimit]:
    """Read the ranges within which dynamo found that the model takes one path. It starts every range at 2 or below."""
    exported, found = getattr(program, "exported_program", None), []
    if exported is None:
        return []
    given = [node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs]
    tensors = [node.meta["val"] for node in given if isinstance(node.meta.get("val"), torch.Tensor)]
    for tensor, graph_input in zip(tensors, program.model.graph.inputs):
        for axis, size in enumerate(tensor.shape):
            sizes = exported.range_constraints.get(None if isinstance(size, int) else size.node.expr)
            if sizes:
                for end, outward in ((sizes.lower, -1), (sizes.upper, 1)):
                    if 2 < end < 2**40:
                        found.append(SizeLimit(graph_input.name, axis, int(end), int(end) + outward))
    return found


def execute(call: str, model: Any, example: Any) -> Any:
    """Return the value of the source's last call, with the file that it names last put in the job's folder."""
    tree = ast.parse(call)
    last = next(node for node in ast.walk(tree.body[-1]) if isinstance(node, ast.Call) and _names_the_file(node))
    last.args[-1] = ast.copy_location(ast.Constant(os.path.join(jobs.folder(), GRAPH)), last.args[-1])
    result: Any = tree.body.pop()
    code = compile(tree, failures.EXPORT_CALL, "exec", dont_inherit=True)
    # dynamo_export, which is what dynamo=True calls in torch 2.4, drops a report of each failure into this folder.
    keywords = inspect.signature(torch.onnx.export).parameters
    early = hasattr(torch.onnx, "dynamo_export") and "dynamic_shapes" not in keywords
    dynamo = any(keyword.arg == "dynamo" and ast.literal_eval(keyword.value) for keyword in last.keywords)
    with _inside(jobs.folder() if (early and dynamo) or len(last.args) == 1 else os.getcwd()):
        names = {"__name__": "__main__", "torch": torch, "model": model, "example": example}
        exec(code, names)
        return eval(compile(ast.Expression(result.value), failures.EXPORT_CALL, "eval", dont_inherit=True), names)


def _names_the_file(call: ast.Call) -> bool:
    return getattr(call.func, "attr", None) in ("export", "save")


@contextlib.contextmanager
def _inside(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def _opsets() -> tuple[int, int, int]:
    """TorchScript's lowest and highest opset, and the highest that torch knows."""
    try:
        home = importlib.import_module("torch.onnx._constants")
    except ImportError:
        home = importlib.import_module("torch.onnx.symbolic_helper")
    found = {name.strip("_").lower(): value for name, value in vars(home).items()}
    newest = found.get("onnx_max_opset") or found.get("onnx_main_opset") or found["onnx_master_opset"]
    lowest = found.get("onnx_min_opset") or min(found["onnx_stable_opsets"])
    return lowest, found.get("onnx_torchscript_exporter_max_opset", newest), newest


@contextlib.contextmanager
def exporter_warnings() -> Iterator[list[ExporterWarning]]:
    """What the exporter says about this model, as warnings or in its log."""
    found: list[ExporterWarning] = []

    def note(text: str, category: str = "", line: str | None = None, code: str = "") -> None:
        warning = ExporterWarning(" ".join(failures.clean(text).split())[:400], category, line, code)
        if warning not in found and len(found) < MOST_WARNINGS and not _ABOUT_OUR_CALL.search(text):
            found.append(warning)

    def show(message: Any, category: type, filename: str, lineno: int, *_: Any) -> None:
        if not issubclass(category, _ABOUT_THE_LIBRARY):
            line = f"{os.path.basename(filename)}:{lineno}" if failures.is_users(filename) else None
            note(str(message), category.__name__, line, linecache.getline(filename, lineno).strip() if line else "")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(record.getMessage())

    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).addHandler(Handler(logging.WARNING))
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = show  # type: ignore[assignment]
        yield found
