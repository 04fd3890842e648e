"""The job that follows values through a graph: what feeds each output, and what each branch of a merged file reads."""

from __future__ import annotations

import collections
import math
import re
from typing import Any, Iterable

import numpy as np
import onnx

from harness.facts import File
from harness.facts.flow import Branch, Flow, OutputFeed, Switch
from harness.facts.graphs import READS_NO_VALUE
from harness.workers.noise.jitter import is_round
from harness.workers.onnx import graphs

_NARROW = {onnx.TensorProto.FLOAT16: "float16", onnx.TensorProto.BFLOAT16: "bfloat16"}
_QUANTISED = re.compile(r"[Qq]uantiz|QLinear|Integer|NBits|Bnb4|FpQ4|^Q[A-Z]")
_LIMITING = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "Min", "Max", "Clip", "Mod", "Slice")
_MOST_LOOKED_AT = 4096  # elements of a constant


def follow(file: File) -> Flow:
    model = graphs.load(file.path)
    wires = _Wires(model)
    reached = {origin: wires.reached_from(names) for origin, names in wires.origins.items()}

    def feed_of(output: Any) -> OutputFeed:
        origins = [origin for origin, names in reached.items() if output.name in names]
        return OutputFeed(
            precision=next((dtype for dtype in ("bfloat16", "float16") if dtype in origins), None),
            is_quantised="quantised" in origins,
            is_sequence=output.type.HasField("sequence_type"),
        )

    return Flow(list(map(feed_of, model.graph.output)), _switch(model.graph), _thresholds(model))


def inputs_behind(file: File) -> list[list[int]]:
    """The job that gives, for each output, the places of the inputs from whose values it is computed."""
    model = graphs.load(file.path)
    wires = _Wires(model)
    reached = [wires.reached_from([value.name]) for value in graphs.fed_values(model.graph)]
    return [[at for at, names in enumerate(reached) if output.name in names] for output in model.graph.output]


class _Wires:
    """Which values each value is computed into, and where precision is lost. The nodes may be in any order."""

    def __init__(self, model: Any) -> None:
        self._functions = {(function.domain, function.name): function for function in model.functions}
        self._into: dict[str, set[str]] = collections.defaultdict(set)
        self.origins: dict[str, set[str]] = collections.defaultdict(set)
        for value in model.graph.input:
            self._narrowed(value.type.tensor_type.elem_type, [value.name])
        self._add_body(model.graph, "")
        for function in model.functions:
            self._add_body(function, f"{function.name}\0")

    def reached_from(self, names: Iterable[str]) -> set[str]:
        reached, waiting = set(names), list(names)
        while waiting:
            new = self._into[waiting.pop()] - reached
            reached |= new
            waiting += new
        return reached

    def _add_body(self, body: Any, scope: str) -> None:
        for weight in getattr(body, "initializer", ()):
            self._add_constant(weight, [scope + weight.name])
        for node in body.node:
            self._add_node(node, scope)

    def _add_node(self, node: Any, scope: str) -> None:
        inputs, outputs = ([scope + name for name in side] for side in (node.input, node.output))
        for attribute in node.attribute:
            if attribute.HasField("t"):
                self._add_constant(attribute.t, outputs)
            elif attribute.name in ("to", "dtype", "output_dtype"):
                self._narrowed(attribute.i, outputs)
        function = self._functions.get((node.domain, node.op_type))
        if function:
            inner = f"{function.name}\0"
            for outer, name in zip(inputs, function.input):
                self._connect([outer], [inner + name])
            for outer, name in zip(outputs, function.output):
                self._connect([inner + name], [outer])
            return
        if _QUANTISED.search(node.op_type):
            self.origins["quantised"].update(outputs)
        if node.op_type not in READS_NO_VALUE:
            self._connect([name for name in inputs if name != scope], outputs)
        for graph in graphs.subgraphs(node):
            self._add_body(graph, scope)
            results = [scope + value.name for value in graph.output]
            if node.op_type == "If":
                for result, output in zip(results, outputs):
                    self._connect([result], [output])
            else:
                self._connect([*inputs, *results], [*outputs, *(scope + value.name for value in graph.input)])

    def _connect(self, sources: Iterable[str], targets: list[str]) -> None:
        for source in sources:
            self._into[source].update(targets)

    def _add_constant(self, tensor: Any, names: list[str]) -> None:
        """Zeros, ones and halves lose nothing in any dtype."""
        if tensor.data_type not in _NARROW:
            return
        if math.prod(tensor.dims) <= _MOST_LOOKED_AT and not onnx.external_data_helper.uses_external_data(tensor):
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            if is_round(values, "bfloat16").all():
                return
        self._narrowed(tensor.data_type, names)

    def _narrowed(self, data_type: int, names: list[str]) -> None:
        if data_type in _NARROW:
            self.origins[_NARROW[data_type]].update(names)


def _thresholds(model: Any) -> list[int]:
    """Return the integer constants that are compared with something, or that limit it."""
    nodes = list(graphs.reachable(model))
    bodies = [model.graph, *(graph for node in nodes for graph in graphs.subgraphs(node))]
    tensors = {weight.name: weight for body in bodies for weight in body.initializer}
    numbers: dict[str, list[int]] = {}
    for node in nodes:
        if node.op_type == "Constant":
            attribute = node.attribute[0]
            tensors[node.output[0]], numbers[node.output[0]] = attribute.t, [attribute.i, *attribute.ints[:4]]
    found = []
    for name in dict.fromkeys(name for node in nodes if node.op_type in _LIMITING for name in node.input):
        tensor = tensors.get(name, onnx.TensorProto())
        is_small = math.prod(tensor.dims) <= 4 and not onnx.external_data_helper.uses_external_data(tensor)
        if is_small and tensor.data_type in (onnx.TensorProto.INT64, onnx.TensorProto.INT32):
            found += onnx.numpy_helper.to_array(tensor).reshape(-1).tolist()
        found += numbers.get(name, [])
    return sorted({abs(number) for number in found if 1 < abs(number) < 2**24})


def _switch(graph: Any) -> Switch | None:
    """Find an input that chooses between two whole graphs, as in a merged decoder."""
    inputs = [value.name for value in graph.input]
    for node in graph.node:
        if node.op_type == "If" and node.input[0] in inputs:
            outside = graphs.names_read(other for other in graph.node if other.output != node.output)
            bodies = {attribute.name: attribute.g for attribute in node.attribute}
            reads = {name: graphs.names_read(body.node) for name, body in bodies.items()}
            branches = [
                Branch(
                    own_inputs=[name for name in inputs if name in reads[own] - reads[other] - outside],
                    placeholders=_placeholders(node, bodies[own]),
                )
                for own, other in (("then_branch", "else_branch"), ("else_branch", "then_branch"))
            ]
            return Switch(node.input[0], *branches)
    return None


def _placeholders(node: Any, branch: Any) -> list[str]:
    """Both branches must give as many outputs, so one gives an empty constant for what only the other computes."""
    constants = {weight.name: weight for weight in branch.initializer}
    constants.update((inner.output[0], inner.attribute[0].t) for inner in branch.node if inner.op_type == "Constant")
    empty = {name for name, tensor in constants.items() if 0 in tensor.dims}
    return [name for name, value in zip(node.output, branch.output) if value.name in empty]
