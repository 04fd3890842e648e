"""Apache TVM before 0.20: the Relay front end, compiled with LLVM. No package of it is served."""

from __future__ import annotations

import re
from typing import Any

import onnx
import tvm
from tvm import relay

from harness.facts.runs import Lack
from harness.workers.runtimes import Feeds, Runner, first_match

RUNTIMES = {
    "tvm-relay": {
        "title": "TVM's Relay",
        "environment": "relay",
        "optional": True,
        "compiles": True,
        "is_built_by_user": True,
    }
}
SCRIPT = """\
# It needs a build of TVM that has Relay, such as 0.10.
import onnx
import tvm
from tvm import relay

graph = onnx.load("model.onnx")
module, weights = relay.frontend.from_onnx(graph, {name: array.shape for name, array in feeds.items()})
taken = [each.name_hint for each in module["main"].params]
result = relay.create_executor("vm", module, tvm.cpu(), "llvm").evaluate()(
    *(feeds[name] if name in feeds else weights[name] for name in taken)
)
return [each.numpy() for each in (result if len(graph.graph.output) > 1 else [result])]
"""
WARMS_UP = True
_FEATURES = (
    (r"(?:OpNotImplemented|NotImplementedError|OpAttributeUnImplemented): ([^\n]{1,200})", r"this: \1"),
    (r"Missing outputs during conversion\. Expected (\d+) but Got (\d+) in (\w+)", r"\3 with \1 outputs"),
    (r"\w+Error: ([^\n]{0,150}(?:not (?:yet |currently )?supported|[Uu]nsupported)[^\n]{0,150})", r"this: \1"),
)


def load(path: str, feeds: Feeds) -> Runner:
    """Relay's virtual machine, and not its graph executor, since only that runs loops and shapes that data decide."""
    module, weights = relay.frontend.from_onnx(onnx.load(path), {name: array.shape for name, array in feeds.items()})
    taken = [parameter.name_hint for parameter in module["main"].params]
    function = relay.create_executor("vm", module, tvm.cpu(), "llvm").evaluate()
    return lambda feeds: [_from_tvm(function(*(feeds[name] if name in feeds else weights[name] for name in taken)))]


def lacks(error_text: str) -> Lack | None:
    missing = re.search(r"operators are not supported for frontend ONNX: ([^\n]+)", error_text)
    if missing:  # TVM lists them in the order of a set
        return Lack("a converter for " + ", ".join(sorted(missing.group(1).strip().split(", "))), is_operator=True)
    aten = re.search(r"Operator (\w+) is not supported", error_text)
    if aten:
        return Lack(f"the ATen operator {aten.group(1)}", is_operator=True)
    return first_match(error_text, (), _FEATURES)


def _from_tvm(value: Any) -> Any:
    return value.numpy() if hasattr(value, "numpy") else [_from_tvm(member) for member in value]
