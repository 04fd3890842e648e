"""The job that exports one call as a graph of its own."""

from __future__ import annotations

import json
import os
from typing import Any, Sequence

import numpy as np
import onnx_ir as ir
import torch

from harness.facts import Feed, File
from harness.facts.repair import Translation
from harness.workers import Json
from harness.workers.fixes.repair import calls
from harness.workers.onnx import graphs, surgery
from harness.workers.process import failures, jobs, tensors

TRANSLATION = "translation.onnx"
_UNREPORTED = ("Constant", "Identity")


class _OneCall(torch.nn.Module):
    """A module that makes one call, for an exporter to trace."""

    def __init__(self, call: Json) -> None:
        super().__init__()
        self.call = call

    def forward(self, *slots: Any) -> tuple[Any, ...]:
        return tuple(calls.run(self.call, slots))


def translate(call: str, exporter: str, opset: int, samples: Sequence[Sequence[Feed]]) -> Translation:
    """Write a graph whose inputs are the call's slots, in their order."""
    described, path = json.loads(call), os.path.join(jobs.folder(), TRANSLATION)
    # dynamo takes a size of 1 for a constant, so the largest sample is the one to show it.
    sample = max(samples, key=lambda slots: sum(sum(tensor.shape) for tensor in slots))
    slots = tuple(map(tensors.read_torch, sample))
    names = [f"slot{at}" for at in range(len(slots))]
    axes = [[at for at, size in enumerate(slot["shape"]) if size is None] for slot in described["slots"]]
    options: Json
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(dynamic, torch.export.Dim.AUTO) for dynamic in axes)
        options = {"dynamic_shapes": (shapes,) if any(axes) else None, "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": {name: dynamic for name, dynamic in zip(names, axes) if dynamic}}
    try:
        module, dynamo = _OneCall(described).eval(), exporter == "dynamo"
        torch.onnx.export(module, slots, path, input_names=names, opset_version=opset, dynamo=dynamo, **options)
    except Exception as error:
        return Translation(failures.observed(error))
    model = surgery.load(path)
    # Exporters drop unused inputs, and a placeholder passes them all.
    kept = {value.name: value for value in model.graph.inputs}
    inputs = [kept.get(name, ir.Value(name=name)) for name in names]
    frozen = _is_frozen(inputs, described)
    _declare_interface(model.graph, inputs, described["slots"])
    ir.save(model, path)
    made = dict.fromkeys(node.op_type for node in model.graph if node.op_type not in _UNREPORTED)
    return Translation(graph=graphs.inspect(File(path)), operators=list(made) or ["Identity"], frozen=frozen)


def _is_frozen(inputs: list[Any], call: Json) -> bool:
    """Tell whether the exporter took a dynamic axis or a computed number for a constant. Samples may not show it."""
    axes = [pair for value, slot in zip(inputs, call["slots"]) for pair in zip(slot["shape"], value.shape or ())]
    froze_an_axis = any(wanted is None and isinstance(written, int) for wanted, written in axes)
    return froze_an_axis or not all(inputs[at].uses() for at in calls.number_slots(call))


def _declare_interface(graph: Any, inputs: list[Any], slots: list[Json]) -> None:
    """Give the graph one input for each slot, and forget its shapes, which are those of one sample."""
    for value in (*graph.initializers.values(), *(value for node in graph for value in node.outputs)):
        if not value.is_graph_output():
            value.type = value.shape = None
    for value in graph.outputs:
        value.shape = None if value.shape is None else ir.Shape([None] * len(value.shape))
    for value, slot in zip(inputs, slots):
        value.type = ir.TensorType(ir.DataType.from_numpy(np.dtype(slot["dtype"])))
        value.shape = ir.Shape(slot["shape"])
    graph.inputs[:] = inputs
