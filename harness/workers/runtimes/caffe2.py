"""Caffe2, the runtime that ATen nodes were made for, as torch 1.10 ships it."""

from __future__ import annotations

from typing import Any

import onnx
from caffe2.python.onnx import backend

from harness.facts.runs import Lack
from harness.workers.runtimes import Feeds, Runner, first_match

RUNTIMES = {"caffe2": {"title": "Caffe2", "environment": "caffe2", "optional": True}}
_OPERATORS = (
    (r"Attempting to run unknown ATen operator configuration: (\w+)", r"the ATen operator \1 in this form"),
    (r"Don't know how to translate op (\w+)", r"the operator \1"),
    (r"Cannot create operator of type '(\w+)'", r"the operator \1"),
)
_FEATURES = (
    (r"Don't know how to map unexpected argument (\w+) \(from operator (\w+)\)", r"\2's attribute \1"),
    (r"(Caffe2 only supports [^\n]{1,150})", r"this: \1"),
    (r"Your model ir_version (?:\d+ )?is higher than the checker's", "this IR version"),
    (r"a weight is not an input", "weights that are not also inputs: export with keep_initializers_as_inputs=True"),
)


def load(path: str, feeds: Feeds) -> Runner:
    model = onnx.load(path)
    unlisted = {weight.name for weight in model.graph.initializer} - {value.name for value in model.graph.input}
    prepared = backend.prepare(model)

    def run(feeds: Feeds) -> list[Any]:
        try:
            return list(prepared.run(dict(feeds)))
        except RuntimeError as error:
            if any(f"Source for input {name} is unknown" in str(error) for name in unlisted):
                raise NotImplementedError("a weight is not an input") from None
            raise

    return run


def lacks(error_text: str) -> Lack | None:
    return first_match(error_text, _OPERATORS, _FEATURES)
