"""What is read from an exporter's error."""

import pytest

from harness.facts import Failure, Link
from harness.judge.messages import missing_operators


@pytest.mark.parametrize(
    ("spelt", "operator"),
    [
        ("median", "aten::median"),
        ("::median", "aten::median"),
        ("'aten::median'", "aten::median"),
        ("'mylib::median'", "mylib::median"),
        ("quantized::linear_dynamic", "quantized::linear_dynamic"),
    ],
)
def test_a_missing_operator_keeps_its_namespace(spelt, operator):
    message = f"Exporting the operator {spelt} to ONNX opset version 13 is not supported."
    assert missing_operators(Failure([Link("RuntimeError", message, False)])) == [operator]
