"""Running a graph one node at a time in ONNX Runtime, so that each value can be seen or shaken."""

from __future__ import annotations

import functools
from typing import Any, Callable, Dict, Mapping, Sequence

import numpy as np
import onnx
import onnx.inliner

from harness.workers.onnx import graphs
from harness.workers.runtimes import ort

Values = Dict[str, Any]
Around = Callable[[str, Values, Callable[[Values], Sequence[Any]]], Sequence[Any]]


class Stepper:
    """A Loop or an If is one step."""

    def __init__(self, path: str) -> None:
        model = onnx.load(path, format="protobuf")
        self._model = onnx.inliner.inline_local_functions(model) if model.functions else model
        graph = self._model.graph
        self.weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.nodes, self.outputs = _in_order(graph.node), [value.name for value in graph.output]
        self._declared = {value.name: value.type for value in (*graph.input, *graph.value_info)}
        outer = {*self.weights, *self._declared, *(name for node in self.nodes for name in node.output)} - {""}
        self.reads = [
            [name for name in dict.fromkeys([*node.input, *sorted(graphs.names_read([node]))]) if name in outer]
            for node in self.nodes
        ]
        self._last_reader = {name: at for at, names in enumerate(self.reads) for name in names}
        self._runners: dict[int, Any] = {}

    def run(self, feeds: Mapping[str, Any], around: Around | None = None, keeps_all: bool = False) -> Values:
        values = {**self.weights, **feeds}
        for at, node in enumerate(self.nodes):
            given = {name: values[name] for name in self.reads[at] if name in values}
            compute = functools.partial(self.computed, at)
            results = around(node.op_type, given, compute) if around else compute(given)
            values.update(zip(filter(None, node.output), results))
            if not keeps_all:
                for name in given:
                    if self._last_reader[name] == at and name not in self.outputs:
                        del values[name]
        return values

    def computed(self, at: int, given: Values) -> Sequence[Any]:
        if at not in self._runners:
            node = self.nodes[at]
            inputs = [onnx.helper.make_value_info(name, self._type_of(name, value)) for name, value in given.items()]
            outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
            alone = onnx.helper.make_model(
                onnx.helper.make_graph([node], "step", inputs, outputs),
                opset_imports=self._model.opset_import,
                ir_version=self._model.ir_version,
            )
            self._runners[at] = ort.load(alone.SerializeToString(), {}, optimize=False, keeps_memory=False)
        results: Sequence[Any] = self._runners[at](given)
        return results

    def _type_of(self, name: str, value: Any) -> Any:
        declared = self._declared.get(name)
        if declared is not None and declared.WhichOneof("value") in ("sequence_type", "optional_type"):
            return declared
        if isinstance(value, list):
            member = value[0] if value else np.zeros(0, np.float32)
            return onnx.helper.make_sequence_type_proto(self._type_of("", member))
        return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), None)


def _in_order(nodes: Sequence[Any]) -> list[Any]:
    """ONNX Runtime's float16 converter puts its casts last, and ONNX Runtime runs such a file."""
    pending = {name for node in nodes for name in node.output if name}
    waiting, ordered = [(node, {*node.input, *graphs.names_read([node])} & pending) for node in nodes], []
    while waiting:
        later = []
        for node, reads in waiting:
            if pending.isdisjoint(reads - set(node.output)):
                ordered.append(node)
                pending.difference_update(node.output)
            else:
                later.append((node, reads))
        if len(later) == len(waiting):  # a cycle, which a runtime then refuses
            return [*ordered, *(node for node, _ in later)]
        waiting = later
    return ordered
