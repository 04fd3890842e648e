"""Apache TVM: the Relax front end, compiled with LLVM."""

from __future__ import annotations

import re
import traceback
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from harness.facts.runs import Lack
from harness.workers.runtimes import Feeds, Runner, first_match

RUNTIMES = {"tvm": {"title": "TVM", "environment": "tvm", "default": True, "compiles": True}}
SCRIPT = """\
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

graph = onnx.load("model.onnx")
feeds = {each.name: feeds[each.name] for each in graph.graph.input if each.name in feeds}
module = from_onnx(graph, {name: list(array.shape) for name, array in feeds.items()})
module = relax.transform.DecomposeOpsForInference()(relax.transform.LegalizeOps()(module))
machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
result = machine["main"](*map(tvm.runtime.tensor, feeds.values()))
several = type(result).__name__ in ("Array", "list", "tuple")
return [each.numpy() if hasattr(each, "numpy") else np.array(each) for each in (result if several else [result])]
"""
WARMS_UP = True
_FEATURES = (
    (r"(?:OpNotImplemented|NotImplementedError|OpAttributeUnImplemented): ([^\n]{1,200})", r"this: \1"),
    (r"ValueError: no value in Constant", "Constant in any form but `value`"),
    (r"Missing outputs during conversion\. Expected (\d+) but Got (\d+) in (\w+)", r"\3 with \1 outputs"),
    (r"unknown dtype `?(\w+)", r"the dtype \1"),
    (
        r"\w+Error: ([^\n]{0,150}(?:not (?:yet |currently )?supported|[Uu]nsupported|[Oo]nly supports?)[^\n]{0,150})",
        r"this: \1",
    ),
)


def load(path: str, feeds: Feeds) -> Runner:
    module = from_onnx(onnx.load(path), {name: list(array.shape) for name, array in feeds.items()})
    # A Reshape to computed sizes needs the decomposition. If that came first, it would end a batch norm's training.
    module = relax.transform.DecomposeOpsForInference()(relax.transform.LegalizeOps()(module))
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    # Arguments are positional, and feeds come in the graph's order.
    return lambda feeds: [_from_tvm(machine["main"](*map(tvm.runtime.tensor, feeds.values())))]


def lacks(error_text: str) -> Lack | None:
    missing = re.search(r"operators are not supported for frontend ONNX: ([^\n]+)", error_text)
    if missing:  # TVM lists them in the order of a set
        return Lack("a converter for " + ", ".join(sorted(missing.group(1).strip().split(", "))), is_operator=True)
    return first_match(error_text, (), _FEATURES)


def failing_operator(error: Exception) -> str:
    """TVM prints the operator that it was converting, and leaves it out of the error."""
    frames = [
        frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "_construct_nodes"
    ]
    return str(frames[-1].f_locals.get("op_name", "")) if frames else ""


def _from_tvm(value: Any) -> Any:
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if hasattr(value, "numpy"):
        return value.numpy()
    if type(value).__name__ in ("Shape", "ShapeTuple"):
        return np.array(list(value), np.int64)
    return [_from_tvm(member) for member in value]
