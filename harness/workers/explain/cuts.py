"""The jobs that take an ONNX graph apart."""

from __future__ import annotations

import base64
import os
from typing import Any, Iterator

import onnx
from onnx import helper, numpy_helper

from harness.workers import Json, jobs, tensors
from harness.workers.graphs import aten_name, subgraphs

GRAPH = "model.onnx"


def outline(path: str) -> Json:
    """The nodes of the main graph, in order."""
    model = onnx.load(path, load_external_data=False)
    return {
        "nodes": [
            {
                "op_type": node.op_type,
                "name": node.name,
                "outputs": list(node.output),
                "holds": sorted(
                    {name for inner in _within(node) for name in (inner.op_type, aten_name(inner)) if name}
                ),
            }
            for node in model.graph.node
        ]
    }


def expose(path: str) -> list[str]:
    """Write the graph with each tensor that is used as an output, and name these in order."""
    model = onnx.load(path)
    graph = model.graph
    typed = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False)).graph
    others = {each.name for each in (*typed.value_info, *typed.output) if not each.type.HasField("tensor_type")}
    declared = {each.name: each for each in graph.output}
    used = {*declared, *(name for node in graph.node for name in _reads(node))} - others
    names = [name for node in graph.node for name in node.output if name in used]
    outputs = [declared.get(name, onnx.ValueInfoProto(name=name)) for name in names]
    model.graph.CopyFrom(helper.make_graph(graph.node, "exposed", graph.input, outputs, graph.initializer))
    onnx.save(model, os.path.join(jobs.folder(), GRAPH))
    return names


def cut(path: str, pieces: list[list[int]], values: dict[str, Json], longest: int | None, spelt: bool) -> Json:
    """Write one graph of unconnected pieces, each fed with the `values` that it had in the whole.

    A piece's outputs are only what the rest of the graph uses, so that fusions within it still apply.
    `longest` crops the axes of its inputs. `spelt` also asks for the graph as Python.
    """
    cutter = _Cutter(onnx.load(path), values, longest)
    outputs = [cutter.add(piece) for piece in pieces]
    model = cutter.model()
    onnx.save(model, os.path.join(jobs.folder(), GRAPH))
    weights = {each.name: tensors.write(numpy_helper.to_array(each)) for each in model.graph.initializer if spelt}
    return {"feeds": cutter.feeds, "outputs": outputs, "weights": weights, "source": _source(model) if spelt else ""}


class _Cutter:
    def __init__(self, whole: Any, values: dict[str, Json], longest: int | None) -> None:
        self._whole, self._values, self._longest = whole, values, longest
        self._graph, self._count = onnx.GraphProto(name="reduced"), 0
        self.feeds: dict[str, Json] = {}
        nodes = whole.graph.node
        self._weights = {each.name: each for each in whole.graph.initializer}
        self._makers = {name: at for at, node in enumerate(nodes) for name in node.output}
        self._readers: dict[str, set[int]] = {each.name: {-1} for each in whole.graph.output}
        # What does not depend on the inputs' values stays a constant, as TVM needs of shapes and axes.
        self._varying = {each.name for each in whole.graph.input} - self._weights.keys()
        for at, node in enumerate(nodes):
            for name in _reads(node):
                self._readers.setdefault(name, set()).add(at)
            if node.op_type not in ("Shape", "Size") and self._varying.intersection(_reads(node)):
                self._varying.update(node.output)

    def add(self, piece: list[int]) -> list[str]:
        """Returns what its outputs are called in the whole graph."""
        members, names = self._closed(piece), {"": ""}

        def renamed(name: str) -> str:
            if name not in names:
                names[name], self._count = f"v{self._count}", self._count + 1
            return names[name]

        for node in (self._whole.graph.node[at] for at in members):
            for name in _reads(node):
                if name not in names:
                    self._supply(name, renamed(name))
            self._graph.node.append(node)
            _rename(self._graph.node[-1], renamed)
        made = [name for at in piece for name in self._whole.graph.node[at].output if name in self._values]
        outputs = [name for name in made if self._readers.get(name, set()).difference(members)]
        for name in outputs:
            value = self._values[name]
            self._graph.output.append(_typed(names[name], tensors.read(value), [None] * len(value["shape"])))
        return outputs

    def model(self) -> Any:
        whole, called = self._whole, {inner.op_type for node in self._graph.node for inner in _within(node)}
        functions = whole.functions if called & {each.name for each in whole.functions} else ()
        version = max(whole.ir_version, 4)  # before which every weight had to be an input too
        return helper.make_model(self._graph, opset_imports=whole.opset_import, ir_version=version, functions=functions)

    def _closed(self, piece: list[int]) -> list[int]:
        """With the nodes that make what cannot be fed, such as sequences."""
        members, waiting = set(piece), list(piece)
        while waiting:
            for name in _reads(self._whole.graph.node[waiting.pop()]):
                if name not in self._values and name in self._makers and self._makers[name] not in members:
                    members.add(self._makers[name])
                    waiting.append(self._makers[name])
        return sorted(members)

    def _supply(self, name: str, new_name: str) -> None:
        array = (
            numpy_helper.to_array(self._weights[name]) if name in self._weights else tensors.read(self._values[name])
        )
        if self._longest and array.ndim and (name in self._varying or array.dtype.kind == "f"):
            array = array[(slice(self._longest),) * array.ndim]
        if name in self._varying:
            self._graph.input.append(_typed(new_name, array, list(array.shape)))
            self.feeds[new_name] = tensors.write(array)
        else:
            self._graph.initializer.append(numpy_helper.from_array(array, new_name))


def _typed(name: str, array: Any, shape: list[Any]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def _within(node: Any) -> Iterator[Any]:
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from _within(inner)


def _reads(node: Any) -> list[str]:
    """With what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}.union(*(each.output for each in graph.node))
        wanted = [*(name for inner in graph.node for name in _reads(inner)), *(each.name for each in graph.output)]
        names += [name for name in wanted if name not in own]
    return names


def _rename(node: Any, renamed: Any) -> None:
    for field in ("name", "doc_string", "metadata_props"):
        node.ClearField(field)
    node.input[:], node.output[:] = map(renamed, list(node.input)), map(renamed, list(node.output))
    for graph in subgraphs(node):
        for value in (*graph.input, *graph.initializer, *graph.output, *graph.value_info):
            value.name = renamed(value.name)
        for inner in graph.node:
            _rename(inner, renamed)


def _source(model: Any) -> str:
    """Python that sets `model`, without its weights."""
    graph, kinds = model.graph, onnx.AttributeProto
    del graph.initializer[:]
    plain = (kinds.INT, kinds.INTS, kinds.FLOAT, kinds.FLOATS, kinds.STRING, kinds.STRINGS)
    attributes = [each for node in graph.node for each in node.attribute]
    if model.functions or not all(each.type in plain and helper.get_attribute_value(each) != [] for each in attributes):
        packed = base64.b64encode(model.SerializeToString()).decode()
        shown = "".join(f"# {line[:200]}\n" for line in onnx.printer.to_text(graph).splitlines()[:60])
        return f'{shown}model = onnx.load_from_string(base64.b64decode("{packed}"))\n'

    def node_text(node: Any) -> str:
        named = [f"{each.name}={helper.get_attribute_value(each)!r}" for each in node.attribute]
        named += [f"domain={node.domain!r}"] if node.domain else []
        return f"helper.make_node({node.op_type!r}, {', '.join([str(node.input[:]), str(node.output[:]), *named])})"

    def value_text(value: Any) -> str:
        tensor = value.type.tensor_type
        shape = [each.dim_value if each.HasField("dim_value") else None for each in tensor.shape.dim]
        kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
        return f"helper.make_tensor_value_info({value.name!r}, onnx.TensorProto.{kind}, {shape})"

    lists = {"nodes": map(node_text, graph.node), "inputs": map(value_text, graph.input)}
    lists["outputs"] = map(value_text, graph.output)
    opsets = ", ".join(f"helper.make_opsetid({each.domain!r}, {each.version})" for each in model.opset_import)
    return "".join(
        f"{name} = [\n" + "".join(f"    {text},\n" for text in texts) + "]\n" for name, texts in lists.items()
    ) + (
        'graph = helper.make_graph(nodes, "reduced", inputs, outputs)\n'
        f"model = helper.make_model(graph, opset_imports=[{opsets}], ir_version={model.ir_version})\n"
    )
