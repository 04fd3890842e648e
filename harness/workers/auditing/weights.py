"""The job that gives a graph the weights that it was exported without."""

from __future__ import annotations

from typing import Sequence

import onnx

from harness.facts import File
from harness.facts.script_exports import Weight


def put_back(file: File, weights: Sequence[Weight], destination: str) -> bool:
    """Write a copy of the graph in which each of these inputs is an initializer."""
    model = onnx.load(file.path)
    inputs = {value.name: value for value in model.graph.input}
    for weight in weights:
        with open(weight.path, "rb") as stream:
            dtype = inputs[weight.name].type.tensor_type.elem_type
            model.graph.initializer.add(name=weight.name, data_type=dtype, dims=weight.shape, raw_data=stream.read())
    onnx.save(model, destination, save_as_external_data=True, location="weights.data")
    return True
