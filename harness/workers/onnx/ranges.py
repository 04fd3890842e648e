"""The job that rewrites a float16 graph so that it reports how large its inner values get."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from harness.facts import File
from harness.facts.graphs import READS_NO_VALUE
from harness.facts.ranges import Quantity, Watched
from harness.workers.fixes.repair import reading
from harness.workers.onnx import sums, surgery

HALF, FLOAT = ir.DataType.FLOAT16, ir.DataType.FLOAT
_ON_THE_WAY_TO_SOFTMAX = ("Add", "Cast", "Where", "Reshape", "Expand", "Unsqueeze", "Slice", "Identity", "Mul", "Div")


def watch(file: File, with_sums: bool) -> Sequence[Watched]:
    """Write the graph in float32, with one output: the largest finite size of each value that was float16.

    `with_sums` adds the sums inside the nodes. Return what each element is. Nothing inside a Loop or an If is measured.
    """
    model = reading.load(file.path)
    passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    halves = _halves(model.graph)
    masked = {value for value in halves if _ends_in_softmax(value)}
    readers = {value: [node.name or "" for node in value.consumers()] for value in halves}
    for graph in model.graphs():
        _widen(graph)
    meter = sums.Meter(model.graph, model.opset_imports.get("", 0))
    peaks = []
    for value in halves:
        node = value.producer()
        inner = sums.inside(meter, node) if with_sums and node and value is node.outputs[0] else {}
        inner[Quantity.RESULT] = meter.highest(value) if value in masked else meter.peak(value)
        for quantity, peak in inner.items():
            operator, name = (node.op_type, node.name or "") if node else ("", "")
            its_readers = readers[value] if quantity is Quantity.RESULT else ()
            peaks.append((Watched(_name(value), operator, quantity.name, name, its_readers), peak))
    for node in model.graph.all_nodes():
        if surgery.attribute(node, "stash_type") == HALF:
            node.attributes["stash_type"] = ir.AttrInt64("stash_type", FLOAT)
    elements = [meter.op("Reshape", peak, [1]) for _, peak in peaks]
    result = meter.op("Concat", *elements, [0.0], axis=0)  # so that there is one, whatever the graph holds
    result.type = ir.TensorType(sums.DOUBLE)
    model.graph.outputs[:] = [result]
    passes.NameFixPass()(model)
    surgery.save(model)
    return [watched for watched, _ in peaks]


def _halves(graph: Any) -> list[Any]:
    """ONNX cannot infer the type of a vendor node's result, which is then taken to be that of its inputs."""
    found = dict.fromkeys(value for value in (*graph.inputs, *graph.initializers.values()) if value.dtype == HALF)
    for node in graph:
        inherits = any(value in found for value in node.inputs) and node.op_type not in READS_NO_VALUE
        for value in node.outputs:
            is_half = value.type == ir.TensorType(HALF) or (value.type is None and inherits)
            found.update({value: None} if is_half and value.name and (value.uses() or value.is_graph_output()) else {})
    return [value for value in found if not value.is_initializer()]


def _name(value: Any) -> str:
    node = value.producer()
    return f"the {node.op_type} node {node.name or value.name}" if node else f"the input {value.name}"


def _ends_in_softmax(value: Any) -> bool:
    """A mask plus a score may fall below the range, and Softmax gives 0 for that either way."""
    waiting = [value]
    seen: set[Any] = set()
    while waiting:
        value = waiting.pop()
        if value.is_graph_output() or not value.uses():
            return False
        for node in set(value.consumers()) - seen:
            seen.add(node)
            if node.op_type in _ON_THE_WAY_TO_SOFTMAX:
                waiting += node.outputs
            elif node.op_type not in ("Softmax", "Shape"):
                return False
    return True


def _widen(graph: Any) -> None:
    def widened(tensor: Any) -> Any:
        return ir.tensor(tensor.numpy().astype(np.float32), name=tensor.name)

    for value in (*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs)):
        if value.dtype == HALF:
            value.dtype = FLOAT
            value.const_value = None if value.const_value is None else widened(value.const_value)
    for node in graph:
        for name, attribute in list(node.attributes.items()):
            if attribute.type == ir.AttributeType.TENSOR and attribute.value.dtype == HALF:
                node.attributes[name] = ir.AttrTensor(name, widened(attribute.value))
            elif name in ("to", "dtype", "output_dtype") and attribute.value == HALF:
                node.attributes[name] = ir.AttrInt64(name, FLOAT)
