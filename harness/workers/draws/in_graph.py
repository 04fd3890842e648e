"""The jobs that write a graph's copy with the shared noise in place of its random nodes, and a graph of those alone."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from harness.facts import File
from harness.facts.draws import CATEGORICAL, NORMAL, PERIOD, STARTS, UNIFORM, RandomNode, RandomNodes
from harness.workers.draws import tables
from harness.workers.fixes.repair import reading
from harness.workers.onnx import surgery

FLOAT, INT64 = ir.DataType.FLOAT, ir.DataType.INT64
LOWEST_OPSET = 9  # that has ConstantOfShape and NonZero
_KINDS = {
    **dict.fromkeys(("RandomNormal", "RandomNormalLike"), NORMAL),
    **dict.fromkeys(("RandomUniform", "RandomUniformLike", "Bernoulli"), UNIFORM),
    "Multinomial": CATEGORICAL,
}


def write_copy(file: File) -> RandomNodes:
    """Write the graph with one more input, STARTS: an int64 for each of the nodes that are returned as `shared`."""
    model = _load(file)
    graph, nodes = model.graph, _shareable(model)
    others = sum(_is_random(node) or node.op_type == "Dropout" for node in graph.all_nodes()) - len(nodes)
    starts = ir.Value(name=STARTS, type=ir.TensorType(INT64), shape=ir.Shape([len(nodes)]))
    graph.inputs.append(starts)
    writer = _Writer()
    for number, node in enumerate(nodes):
        start = writer.op("Gather", starts, writer.constant(np.int64(number)))
        new, old = writer.drawn(node, start), node.outputs[0]
        graph.insert_before(node, writer.new_nodes())
        identity = ir.node("Identity", [new])
        ir.convenience.replace_nodes_and_values(graph, node, [node], [identity], [old], identity.outputs)
    passes.NameFixPass()(model)
    surgery.save(model)
    return RandomNodes(list(map(_described, nodes)), others)


def write_samplers(file: File, count: int) -> RandomNodes:
    """Write a graph in which each of the copy's `shared` nodes draws an output of `count` numbers.

    Its inputs are `chances`, a float for each number, and `logits`, a row for each.
    """
    model = _load(file)
    nodes = _shareable(model)
    chances = ir.Value(name="chances", type=ir.TensorType(FLOAT), shape=ir.Shape([count]))
    logits = ir.Value(name="logits", type=ir.TensorType(FLOAT), shape=ir.Shape([count, "classes"]))
    samplers = []
    for node in nodes:
        kept = {name: one for name, one in node.attributes.items() if name not in ("dtype", "shape", "sample_size")}
        is_categorical = _KINDS[node.op_type] == CATEGORICAL
        if node.inputs:
            sampler = ir.node(node.op_type, [logits if is_categorical else chances], kept)
        else:
            sampler = ir.node(node.op_type, [], {**kept, "shape": [count]})
        sampler.outputs[0].type = ir.TensorType(ir.DataType.INT32 if is_categorical else FLOAT)
        sampler.outputs[0].shape = ir.Shape([count, 1] if is_categorical else [count])
        samplers.append(sampler)
    outputs, opsets = [sampler.outputs[0] for sampler in samplers], {"": model.opset_imports[""]}
    graph = ir.Graph([chances, logits], outputs, nodes=samplers, opset_imports=opsets, name="samplers")
    surgery.save(ir.Model(graph, ir_version=model.ir_version))
    return RandomNodes(list(map(_described, nodes)), 0)


def _load(file: File) -> Any:
    model = reading.load(file.path)
    passes.RemoveUnusedNodesPass()(model)
    if any(node.outputs[0].dtype is None for node in _shareable(model)):
        passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    return model


def _is_random(node: Any) -> bool:
    return node.domain in ("", "ai.onnx") and node.op_type in _KINDS


def _shareable(model: Any) -> list[Any]:
    """A node in a body may run any number of times, so that no one draw is its own."""
    return list(filter(_is_random, model.graph)) if model.opset_imports.get("", 0) >= LOWEST_OPSET else []


def _described(node: Any) -> RandomNode:
    kind, attribute = _KINDS[node.op_type], functools.partial(surgery.attribute, node)
    if kind == NORMAL:
        return RandomNode(node.op_type, kind, attribute("mean", 0.0), attribute("scale", 1.0))
    return RandomNode(node.op_type, kind, attribute("low", 0.0), attribute("high", 1.0) - attribute("low", 0.0))


class _Writer:
    """It writes the nodes that do what ONNX says of a random node, on the shared noise."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._tables: dict[str, Any] = {}

    def new_nodes(self) -> list[Any]:
        nodes, self._nodes = self._nodes, []
        return nodes

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Any:
        self._nodes.append(ir.node(operator, inputs, attributes))
        return self._nodes[-1].outputs[0]

    def constant(self, value: Any) -> Any:
        return self.op("Constant", value=ir.tensor(np.array(value)))

    def drawn(self, node: Any, start: Any) -> Any:
        op, described, attribute = self.op, _described(node), functools.partial(surgery.attribute, node)
        source = node.inputs[0] if node.inputs else None
        shape = op("Shape", source) if source else self.constant(np.array(attribute("shape"), np.int64))
        if described.kind == CATEGORICAL:
            shape = op("Concat", self.constant(np.array([attribute("sample_size", 1)], np.int64)), shape, axis=0)
            scores = op("Add", op("Cast", source, to=FLOAT), self._noise(CATEGORICAL, start, shape))
            chosen = op("Transpose", op("ArgMax", scores, axis=2, keepdims=0), perm=[1, 0])
            return op("Cast", chosen, to=attribute("dtype", ir.DataType.INT32))
        values, own_dtype = self._noise(described.kind, start, shape), (source and source.dtype) or FLOAT
        if node.op_type == "Bernoulli":
            values = op("Less", op("Cast", values, to=own_dtype), source)
        else:
            width, centre = (self.constant(np.float32(number)) for number in (described.width, described.centre))
            values = op("Add", op("Mul", values, width), centre)
        return op("Cast", values, to=attribute("dtype", node.outputs[0].dtype or own_dtype))

    def _noise(self, kind: str, start: Any, shape: Any) -> Any:
        """Reshape reads a 0 as the size of its input, so an empty axis gets one element until the end."""
        op, period = self.op, self.constant(np.int64(PERIOD))
        if kind not in self._tables:
            self._tables[kind] = self.constant(tables.table(kind))
        filled = op("Add", shape, op("Cast", op("Equal", shape, self.constant(np.int64(0))), to=INT64))
        ones = op("ConstantOfShape", filled, value=ir.tensor(np.ones(1, np.float32)))
        places = op("Add", op("NonZero", op("Reshape", ones, self.constant(np.array([-1], np.int64)))), start)
        places = op("Sub", places, op("Mul", op("Div", places, period), period))
        return op("Expand", op("Reshape", op("Gather", self._tables[kind], places), filled), shape)
