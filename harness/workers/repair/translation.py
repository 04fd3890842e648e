"""The jobs on one call: exporting it as a graph of its own, and running it in float64."""

from __future__ import annotations

import collections
import contextlib
import json
import os
from typing import Any

import numpy as np
import onnx
import torch

from harness.workers import Json, failures, graphs, jobs, tensors
from harness.workers.repair import calls

SNIPPET = "snippet.onnx"
_PLUMBING = ("Constant", "Identity")


class _OneCall(torch.nn.Module):
    def __init__(self, call: Json) -> None:
        super().__init__()
        self.call = call

    def forward(self, *slots: Any) -> tuple[Any, ...]:
        return tuple(calls.run(self.call, slots))


def translate(call: str, exporter: str, opset: int, samples: list[list[Json]]) -> Json:
    """Write a graph whose inputs are the call's slots, in their order."""
    described, path = json.loads(call), os.path.join(jobs.folder(), SNIPPET)
    # dynamo takes a size of 1 for a constant, so the largest sample is the one to show it.
    sample = max(samples, key=lambda slots: sum(sum(each["shape"]) for each in slots))
    slots = tuple(map(tensors.read_torch, sample))
    names = [f"slot{at}" for at in range(len(slots))]
    axes = [[at for at, size in enumerate(slot["shape"]) if size is None] for slot in described["slots"]]
    options: Json
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes)
        options = {"dynamic_shapes": (shapes,) if any(axes) else None, "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": {name: each for name, each in zip(names, axes) if each}}
    try:
        module, dynamo = _OneCall(described).eval(), exporter == "dynamo"
        torch.onnx.export(module, slots, path, input_names=names, opset_version=opset, dynamo=dynamo, **options)
    except Exception as error:
        return {"failure": failures.observed(error)}
    model = onnx.load(path)
    frozen = _is_frozen(model.graph, names, described)
    _declare_inputs(model.graph, names, described["slots"])
    onnx.save(model, path)
    made = collections.Counter(node.op_type for node in model.graph.node if node.op_type not in _PLUMBING)
    return {"operators": list(made) or ["Identity"], "frozen": frozen, "graph": graphs.inspect(path)}


def noise(call: str, samples: list[list[Json]]) -> Json:
    described, witnesses = json.loads(call), []
    for sample in samples:
        found = []
        with contextlib.suppress(RuntimeError):  # not every operator takes float64
            results = calls.run(described, [calls.to_torch(calls.widened(tensors.read(each))) for each in sample])
            found.append([tensors.write_torch(each, "a result") for each in results])
        witnesses.append(found)
    return {"witnesses": witnesses}


def _is_frozen(graph: Any, names: list[str], call: Json) -> bool:
    """Whether the exporter took a dynamic axis or a computed number for a constant, which samples may not show."""
    written = {value.name: value.type.tensor_type.shape.dim for value in graph.input}
    axes = [pair for name, slot in zip(names, call["slots"]) for pair in zip(slot["shape"], written.get(name, ()))]
    numbers = {names[at] for at in calls.number_slots(call)}
    read = {name for node in graph.node for name in node.input}
    return any(size is None and axis.HasField("dim_value") for size, axis in axes) or not numbers <= read


def _declare_inputs(graph: Any, names: list[str], slots: list[Json]) -> None:
    """Exporters drop unused inputs, and a splice needs them all."""
    del graph.input[:]
    for name, slot in zip(names, slots):
        dtype = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(slot["dtype"]))
        graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, slot["shape"]))
    # The exporter's notes on shapes are those of one sample, and a runtime may act on them.
    del graph.value_info[:]
    for value in graph.output:
        for axis in value.type.tensor_type.shape.dim:
            axis.Clear()
