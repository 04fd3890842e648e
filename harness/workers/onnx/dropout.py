"""The job that reads whether a graph's Dropout is on. A small ratio may drop nothing in any run that is tried."""

from __future__ import annotations

from typing import Any

import onnx
import onnx.inliner

from harness.facts import File
from harness.workers.onnx import graphs


def is_switched_on(file: File) -> bool:
    """Only a node of the main graph counts, whose result is used and whose mode and ratio are constants."""
    model = graphs.load(file.path)
    graph = (onnx.inliner.inline_local_functions(model) if model.functions else model).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    used = graphs.names_read(graph.node) | {value.name for value in graph.output}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type in ("Identity", "Cast") and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        elif node.op_type == "Dropout" and len(node.input) == 3 and node.output[0] in used:
            ratio, mode = node.input[1:]
            if _is_set(constants.get(mode)) and (not ratio or _is_set(constants.get(ratio))):
                return True
    return False


def _is_set(tensor: Any) -> bool:
    is_readable = tensor is not None and not onnx.external_data_helper.uses_external_data(tensor)
    return is_readable and bool(onnx.numpy_helper.to_array(tensor).any())
