import pytest

from harness.facts import Failure, Link
from harness.facts.graphs import Graph
from harness.judge import messages, mode, status, wording
from harness.judge.finding import PASS
from harness.results.records import Placement
from harness.results.vocabulary import ExportType


def graph(aten=(), foreign=()):
    return Graph(17, (), {}, aten, foreign, (), "")


def failure(*texts):
    return Failure(tuple(Link("RuntimeError", text, index < len(texts) - 1) for index, text in enumerate(texts)))


@pytest.mark.parametrize(
    ("exporter", "export_type", "facts", "plain", "expected"),
    [
        ("torchscript", "ONNX", graph(), None, "honoured"),
        ("torchscript", "ONNX", graph(aten=("group_norm",)), None, "leaked"),
        ("dynamo", "ONNX", graph(foreign=("prim::PythonOp",)), None, "leaked"),
        ("torchscript", "ONNX_ATEN", graph(aten=("relu",)), None, "honoured"),
        ("torchscript", "ONNX_ATEN", graph(), None, "ignored"),
        ("torchscript", "ONNX_ATEN_FALLBACK", graph(), None, "honoured"),
        ("torchscript", "ONNX_ATEN_FALLBACK", graph(aten=("relu",)), True, "needless_aten"),
        ("torchscript", "ONNX_FALLTHROUGH", graph(aten=("relu",)), False, "honoured"),
        ("torchscript", "ONNX_FALLTHROUGH", graph(aten=("relu",)), None, None),
        ("dynamo", "ONNX_ATEN_FALLBACK", graph(), None, None),
    ],
)
def test_the_mode_of_a_graph(exporter, export_type, facts, plain, expected):
    assert mode.of_graph(exporter, ExportType(export_type), facts, lambda: plain) == expected


def test_only_a_fallback_that_fails_on_a_missing_operator_is_ignored():
    missing = failure("wrapper", "No ONNX function found for <OpOverload(op='aten.foo', overload='default')>.")
    assert mode.of_failure(ExportType.ONNX_FALLTHROUGH, missing) == "ignored"
    assert mode.of_failure(ExportType.ONNX, missing) is None
    assert mode.of_failure(ExportType.ONNX_FALLTHROUGH, failure("something else")) is None


def test_the_detail_is_the_root_cause():
    assert messages.root_cause(failure("Failed to export. Step 1/3", "the root\n\nadvice")) == "RuntimeError: the root"
    quoting = failure("It failed:\n\nTraceback (most recent call last):\n  File x\nsome.KeyError: 'a'")
    assert messages.root_cause(quoting) == "KeyError: 'a'"


def test_what_the_cpu_ran_is_not_a_providers_pass():
    assert status.with_placement(PASS, Placement("X", 0, 2, ("Add",))).status == "unsupported"
    partly = status.with_placement(PASS, Placement("X", 1, 2, ("Add",)))
    assert (partly.status, wording.detail(partly)) == ("pass", "X took 1 of 2 nodes, and left Add to the CPU")
