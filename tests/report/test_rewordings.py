"""The page finds a cell by the library's own error, which the workers and the judge reword.

rewordings.js cannot take its patterns from them, since the controller imports no worker. So each error here goes
through the real rewording, and then through the page.
"""

import re
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from harness.environments.matrix import matrix
from harness.facts import Failure, Link
from harness.facts.graphs import Graph
from harness.facts.runs import Run
from harness.judge import messages
from harness.judge.status import of_export_failure, of_run_failure
from harness.judge.wording import detail
from harness.workers import runtimes
from tests.results.invented import cell, results

EXPORT_ERRORS = [
    "Exporting the operator amax to ONNX opset version 9 is not supported.",
    "Exporting the operator '::amax' to ONNX opset version 9 is not supported.",
    "Exporting the operator 'torchvision::nms' to ONNX opset version 17 is not supported.",
    "ONNX export failed: Couldn't export operator aten::amax",
    "No ONNX function found for <OpOverload(op='aten.median', overload='dim')>",
    "Unsupported FX nodes: {'call_function': ['prims.iota.default', 'aten.median.dim']}.",
    "Cannot find symbolic function for aten::median.dim, which should be registered",
]
RUNTIME_ERRORS = {
    "ort": [
        "Fatal error: org.pytorch.aten:ATen(-1) is not a registered function/op",
        "No Op registered for ATen with domain_version of 11",
        "Fatal error: aten:softplus(-1) is not a registered function/op",
        "Fatal error: mylib:Nms(-1) is not a registered function/op",
        "No Op registered for Gelu with domain_version of 17",
        "NOT_IMPLEMENTED : Could not find an implementation for Gemm(13) node with name 'a'",
        "Failed to find kernel for com.microsoft.Gelu(1) (node a)",
        "Unsupported model IR version: 10, max supported IR version: 9",
        "Unknown model file format version.",
        "Opset 20 is under development and support for this is limited",
        "The gradient builder has not been registered: Cumsum for node a",
        "MLDataType for: tensor(complex64) is not currently registered or supported",
        "No corresponding Numpy type for Tensor Type. bfloat16",
    ],
    "ort:webgpu": ["Provider type for Cast node with name 'a' is not set."],
    "tvm": [
        "The following operators are not supported for frontend ONNX: Scan, Loop",
        "ValueError: no value in Constant",
        "Missing outputs during conversion. Expected 2 but Got 1 in MaxPool.",
        "unknown dtype `complex64`",
    ],
    "tvm-relay": [
        "The following operators are not supported for frontend ONNX: Loop",
        "Operator group_norm is not supported",
        "Missing outputs during conversion. Expected 2 but Got 1 in MaxPool.",
    ],
    "caffe2": [
        "Attempting to run unknown ATen operator configuration: group_norm",
        "Don't know how to translate op Loop",
        "Cannot create operator of type 'Einsum' on the device 'CPU'",
        "Don't know how to map unexpected argument ceil_mode (from operator MaxPool)",
        "Your model ir_version 8 is higher than the checker's (7).",
    ],
    "openvino": [
        "No conversion rule found for operations: Loop, Scan",
        "Unsupported operation of type: Einsum name: a",
        "CPU plug-in doesn't support Squeeze operation with dynamic rank",
    ],
    "opencv": ["Unsupported operations:\n> Loop"],
    "reference": [
        "Node type 'Nms' from domain 'mylib' is unknown",
        "No implementation for operator 'Gelu' domain ''",
    ],
}
# The page does not look for these: any library may say the first two, and the last is the harness's own message.
NOT_FOUND = ("a way to give JavaScript", "a tensor in JavaScript", "weights that are not also inputs")
# These keep the library's words, which the page finds as they are.
QUOTING = ("this: ", "this of ", "something that the graph needs: ")
LIBRARIES = (
    *("onnx", "onnx.reference", "onnxruntime", "onnxruntime_ep_webgpu", "ml_dtypes", "openvino", "cv2"),
    *("tvm", "tvm.relax.frontend.onnx", "caffe2.python.onnx", "harness.workers.onnx", "harness.workers.runtimes.ort"),
)
FOLDER = Path(runtimes.__file__).parent
GRAPH = Graph(opset=17, inputs=(), operators={}, aten_ops=(), foreign_ops=(), functions=(), digest="")


@pytest.fixture
def names_in(monkeypatch):
    """Gives the names that a runtime's file defines, without the library that it imports."""
    for name in LIBRARIES:
        monkeypatch.setitem(sys.modules, name, MagicMock())
    return lambda stem: runpy.run_path(str(FOLDER / f"{stem}.py"))


def stem_of(runtime):
    return "_ort_errors" if runtime == "ort" else matrix().runtime_named(runtime).module


def failure(error):
    return Failure([Link("RuntimeError", error, False)])


def detail_in(runtime, names, error):
    lack = runtimes.lack_in(type("Runtime", (), names), error)
    run = Run(failure=failure(error), loaded=False, lacks=lack)
    return detail(of_run_failure(matrix().runtime_named(runtime).title, run, GRAPH, None))


def on_page(visit, test, pairs):
    """Return the pairs of an error and a detail that fail a test, which may use all that rewordings.js exports."""
    script = f"""async pairs => {{
        const {{ quoted, reworded }} = await import("report/rewordings.js");
        return pairs.filter(([error, detail]) => !({test}));
    }}"""
    return visit(results(cell())).evaluate(script, pairs)


def test_the_page_knows_each_error_by_its_rewording(visit, names_in):
    pairs = [[error, detail(of_export_failure(failure(error)))] for error in EXPORT_ERRORS]
    for runtime, errors in RUNTIME_ERRORS.items():
        names = names_in(stem_of(runtime))
        pairs += [[error, detail_in(runtime, names, error)] for error in errors]
    assert on_page(visit, "reworded(error)?.isIt(detail)", pairs) == []


def test_the_page_finds_the_librarys_words_where_they_are_kept(visit, names_in):
    errors = {
        "tvm": "NotImplementedError: Dynamic pads are not supported yet",
        "ort": "NOT_IMPLEMENTED : Only the mode constant is taken",
        "opencv": "the shapes of two blobs differ",
    }
    pairs = [[error, detail_in(runtime, names_in(stem_of(runtime)), error)] for runtime, error in errors.items()]
    assert on_page(visit, "error.endsWith(quoted(detail))", pairs) == []


def test_every_rewording_has_an_error_here(names_in):
    pattern = messages._MISSING_OPERATOR
    assert {pattern.search(error).lastgroup for error in EXPORT_ERRORS} == set(pattern.groupindex)

    errors, untried = [error for its in RUNTIME_ERRORS.values() for error in its], []
    for path in FOLDER.glob("*.py"):
        if not re.search(r"first_match\(e|^LACKS_", path.read_text(), re.MULTILINE) or path.stem == "__init__":
            continue
        tables = [value for value in names_in(path.stem).values() if isinstance(value, tuple)]
        for pattern, template in (pair for table in tables for pair in table if isinstance(pair, tuple)):
            if not template.startswith((*QUOTING, *NOT_FOUND)) and not any(re.search(pattern, text) for text in errors):
                untried.append(f"{path.name}: {pattern}")
    assert untried == [], "add an error for each to RUNTIME_ERRORS, and its pattern to rewordings.js"
