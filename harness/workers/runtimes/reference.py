"""ONNX's own evaluator, written in numpy."""

from __future__ import annotations

import onnx
from onnx.reference import ReferenceEvaluator

from harness.workers.runtimes import Feeds, Runner

RUNTIMES = {"reference": {"title": "ONNX's reference evaluator", "environment": "onnx"}}
SCRIPT = """\
from onnx.reference import ReferenceEvaluator

return ReferenceEvaluator("model.onnx").run(None, feeds)
"""
LACKS_OPERATOR = (
    (r"Node type '(\w+)' from domain '([^']*)' is unknown", r"the operator \1 of the domain '\2'"),
    (r"No (?:registered )?implementation for operator '(\w+)'", r"the operator \1"),
)
LACKS_FEATURE = ((r"(?:NotImplementedError|RuntimeImplementationError): ([^\n]{1,200})", r"this: \1"),)


def load(path: str, feeds: Feeds) -> Runner:
    evaluator = ReferenceEvaluator(onnx.load(path))
    return lambda feeds: evaluator.run(None, feeds)
