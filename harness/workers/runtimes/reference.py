"""ONNX's own evaluator, written in numpy."""

from __future__ import annotations

import onnx
from onnx.reference import ReferenceEvaluator

from harness.facts import Lack
from harness.workers.runtimes import Feeds, Runner, first_match

COMPILES_FOR_SHAPES = False
_OPERATORS = (
    (r"Node type '(\w+)' from domain '([^']*)' is unknown", r"the operator \1 of the domain '\2'"),
    (r"No (?:registered )?implementation for operator '(\w+)'", r"the operator \1"),
)
_FEATURES = ((r"(?:NotImplementedError|RuntimeImplementationError): ([^\n]{1,200})", r"this: \1"),)


def load(path: str, feeds: Feeds) -> Runner:
    evaluator = ReferenceEvaluator(onnx.load(path))
    return lambda feeds: evaluator.run(None, feeds)


def lacks(error_text: str) -> Lack | None:
    return first_match(error_text, _OPERATORS, _FEATURES)
