"""The jobs that take an ONNX graph apart. They run in the `onnx` environment."""

from __future__ import annotations

from typing import Any, Sequence

import onnx_ir as ir
from onnx_ir.passes import common as passes

from harness.facts import Feed, File, SavedTensor
from harness.facts.explain import Cut, Node
from harness.facts.graphs import READS_NO_VALUE
from harness.workers.diagnose import graph_source
from harness.workers.onnx import surgery
from harness.workers.process import tensors


def outline(graph: File) -> Sequence[Node]:
    """List the nodes of the main graph, in order."""

    def describe(node: Any) -> Node:
        names = {name for inner in surgery.with_inner_nodes(node) for name in (inner.op_type, surgery.aten_name(inner))}
        outputs = [value.name for value in node.outputs]
        return Node(
            node.op_type, node.name, outputs, sorted(filter(None, names)), [value.name for value in _reads(node)]
        )

    return list(map(describe, surgery.load(graph.path).graph))


def weights(graph: File) -> Sequence[SavedTensor]:
    """Save the float weights of the main graph, as float32."""
    whole = surgery.load(graph.path).graph
    found = map(ir.convenience.get_const_tensor, (*whole.initializers.values(), *_results(whole)))
    floats = [tensor for tensor in found if tensor is not None and tensor.dtype.is_floating_point()]
    return [tensors.write(tensor.numpy().astype("float32")) for tensor in floats]


def expose(graph: File) -> Sequence[str]:
    """Write the graph with every tensor that it computes and uses as an output, and return their names in order."""
    model = surgery.load(graph.path)
    typed = passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model.clone()).model
    not_tensors = {value.name for value in _results(typed.graph) if type(value.type) not in (ir.TensorType, type(None))}
    used = [value for value in _results(model.graph) if value.uses() or value.is_graph_output()]
    _forget_inner_types(model.graph)
    model.graph.outputs[:] = [value for value in used if value.name not in not_tensors]
    surgery.save(model)
    return [value.name for value in model.graph.outputs]


def cut(graph: File, pieces: Sequence[Sequence[int]], values: dict[str, Feed], longest: int | None, spelt: bool) -> Cut:
    """Write one graph of unconnected pieces, each fed with the `values` that it met in the whole graph.

    A piece is a list of node numbers. Its outputs are only the values that the rest of the graph uses, so that a
    runtime can still fuse its nodes. The axes of its inputs are cropped to `longest`. With `spelt`, the result also
    holds the graph as Python source, and its weights.
    """
    whole = surgery.load(graph.path)
    cutter = _Cutter(whole.graph, values, longest)
    outputs = [cutter.add(piece) for piece in pieces]
    # Before IR version 4, every weight had to be an input too.
    model = ir.Model(cutter.joined(), ir_version=max(whole.ir_version, 4), functions=whole.functions.values())
    model.opset_imports.update(whole.opset_imports)
    passes.RemoveUnusedFunctionsPass()(model)
    _anonymize(model)
    saved = surgery.save(model)
    feeds = {value.name: tensors.write(array) for value, array in zip(model.graph.inputs, cutter.feeds.values())}
    source, weights = graph_source.describe(saved) if spelt else ("", {})
    return Cut(feeds, outputs, weights, source)


class _Cutter:
    """Copies pieces of a graph into a new one."""

    def __init__(self, whole: Any, values: dict[str, Feed], longest: int | None) -> None:
        self._nodes, self._values, self._longest = list(whole), values, longest
        self._numbers = {node: number for number, node in enumerate(whole)}
        self._copies: list[Any] = []
        self._weights: list[Any] = []
        self.feeds: dict[Any, Any] = {}  # the array for each input of the new graph
        # What does not depend on the inputs' values stays a constant, as TVM needs of shapes and axes.
        self._varying = {value for value in whole.inputs if not value.is_initializer()}
        for node in whole:
            if node.op_type not in READS_NO_VALUE and self._varying.intersection(_reads(node)):
                self._varying.update(node.outputs)

    def add(self, piece: Sequence[int]) -> list[str]:
        """Copy a piece, and return the names that its outputs have in the whole graph."""
        chosen = [self._nodes[number] for number in piece]
        nodes = self._with_producers(chosen)
        inside = {inner for node in nodes for inner in surgery.with_inner_nodes(node)}
        inputs = list(
            dict.fromkeys(value for node in nodes for value in _reads(node) if value.producer() not in inside)
        )
        known = [value for value in _results(chosen) if value.name in self._values]
        outputs = [value for value in known if value.is_graph_output() or not inside.issuperset(value.consumers())]

        copy = ir.GraphView(inputs, outputs, nodes=nodes).clone()
        for original, value in zip(inputs, copy.inputs):
            self._supply(original, value)
        for value in copy.outputs:
            array = tensors.read(self._values[value.name])
            _declare(value, array, [None] * array.ndim)
        self._copies.append(copy)
        return [value.name for value in outputs]

    def joined(self) -> Any:
        """Return the pieces as one graph. Its inputs are in the order of `feeds`."""
        nodes = [node for copy in self._copies for node in copy]
        outputs = [value for copy in self._copies for value in copy.outputs]
        return ir.GraphView(list(self.feeds), outputs, nodes=nodes, initializers=self._weights, name="reduced").clone()

    def _with_producers(self, chosen: list[Any]) -> list[Any]:
        """Add the nodes that produce what cannot be fed, such as a sequence, and put all in the graph's order."""
        nodes, waiting = set(chosen), list(chosen)
        while waiting:
            producers = {value.producer() for value in _reads(waiting.pop()) if value.name not in self._values}
            waiting += producers - nodes - {None}
            nodes.update(waiting)
        return sorted(nodes, key=self._numbers.__getitem__)

    def _supply(self, original: Any, value: Any) -> None:
        """Make `value`, the copy of a value from outside the piece, an input or a weight of the new graph."""
        array = original.const_value.numpy() if original.is_initializer() else tensors.read(self._values[original.name])
        if self._longest and array.ndim and (original in self._varying or array.dtype.kind == "f"):
            array = array[(slice(self._longest),) * array.ndim]
        if original in self._varying:
            _declare(value, array, array.shape)
            self.feeds[value] = array
        else:
            value.const_value = ir.tensor(array)
            value.name = f"weight {len(self._weights)}"  # two pieces may read the same one
            self._weights.append(value)


def _reads(node: Any) -> list[Any]:
    """Return the values of the node's own graph that it or its subgraphs read."""
    inputs = [value for inner in surgery.with_inner_nodes(node) for value in inner.inputs]
    return [value for value in inputs if value is not None and value.graph is node.graph]


def _results(nodes: Any) -> list[Any]:
    return [value for node in nodes for value in node.outputs]


def _declare(value: Any, array: Any, shape: Any) -> None:
    value.type, value.shape = ir.TensorType(ir.DataType.from_numpy(array.dtype)), ir.Shape(shape)


def _forget_inner_types(graph: Any) -> None:
    """Leave types to the runtime. The exporter's may be stale, and do not hold for cropped inputs."""
    for value in (*graph.initializers.values(), *_results(graph)):
        if not (value.is_graph_input() or value.is_graph_output()):
            value.type = value.shape = None


def _anonymize(model: Any) -> None:
    """Number the values, and drop all else that comes from the user's model, since the graph may be made public."""
    _forget_inner_types(model.graph)
    passes.ClearMetadataAndDocStringPass()(model)
    values = [value for graph in model.graphs() for value in (*graph.inputs, *graph.initializers.values())]
    values = [value for value in dict.fromkeys(values + _results(model.graph.all_nodes())) if value.name]
    ir.convenience.rename_values(values, [f"v{number}" for number in range(len(values))])
    for value in values:
        value.doc_string = None
        value.metadata_props.clear()
    for node in model.graph.all_nodes():
        node.name = None
