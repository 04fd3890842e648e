"""Writing a small ONNX graph as Python source, for a script that reproduces a runtime's fault."""

from __future__ import annotations

import base64
from typing import Any

import onnx
import onnx_ir as ir

from harness.facts import SavedTensor
from harness.workers.process import tensors

_READABLE_TYPES = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")


def describe(path: str) -> tuple[str, dict[str, SavedTensor]]:
    """Return the source that sets `model` to the graph without its weights, and the weights themselves."""
    model = ir.from_proto(onnx.load(path))
    weights = {name: tensors.write(value.const_value.numpy()) for name, value in model.graph.initializers.items()}
    model.graph.initializers.clear()
    attributes = [attribute for node in model.graph for attribute in node.attributes.values()]
    readable = not model.functions and all(map(_is_readable, attributes))
    return _as_helper_calls(model) if readable else _as_bytes(model), weights


def _is_readable(attribute: Any) -> bool:
    """Tell whether `helper.make_node` can rebuild the attribute from a literal. It cannot type an empty list."""
    return attribute.type.name in _READABLE_TYPES and attribute.value not in ((), [])


def _as_bytes(model: Any) -> str:
    proto = ir.to_proto(model)
    packed = base64.b64encode(proto.SerializeToString()).decode()
    shown = "".join(f"# {line[:200]}\n" for line in onnx.printer.to_text(proto.graph).splitlines()[:60])
    return f'{shown}model = onnx.load_from_string(base64.b64decode("{packed}"))\n'


def _as_helper_calls(model: Any) -> str:
    graph = model.graph
    lists = {"nodes": map(_node, graph), "inputs": map(_value, graph.inputs), "outputs": map(_value, graph.outputs)}
    opsets = ", ".join(f"helper.make_opsetid({domain!r}, {version})" for domain, version in model.opset_imports.items())
    lines = []
    for name, calls in lists.items():
        lines += [f"{name} = [", *(f"    {call}," for call in calls), "]"]
    lines.append('graph = helper.make_graph(nodes, "reduced", inputs, outputs)')
    lines.append(f"model = helper.make_model(graph, opset_imports=[{opsets}], ir_version={model.ir_version})")
    return "\n".join(lines) + "\n"


def _node(node: Any) -> str:
    names = [["" if value is None else value.name for value in values] for values in (node.inputs, node.outputs)]
    arguments = [repr(node.op_type), *map(repr, names)]
    for name, attribute in node.attributes.items():
        literal = list(attribute.value) if isinstance(attribute.value, tuple) else attribute.value
        arguments.append(f"{name}={literal!r}")
    if node.domain:
        arguments.append(f"domain={node.domain!r}")
    return f"helper.make_node({', '.join(arguments)})"


def _value(value: Any) -> str:
    shape = [size if isinstance(size, int) else None for size in value.shape]
    return f"helper.make_tensor_value_info({value.name!r}, onnx.TensorProto.{value.dtype.name}, {shape})"
