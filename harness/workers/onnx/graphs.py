"""The jobs that read an ONNX file: what is in it, and what ONNX's checker says of it."""

from __future__ import annotations

import collections
import hashlib
from typing import Any, Iterable, Iterator, Sequence

import onnx

from harness.facts import STRING, File
from harness.facts.graphs import BagOffsets, Checked, Graph, GraphInput, Sidecar
from harness.workers.process import failures

STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training")
ATEN_DOMAINS = ("org.pytorch.aten", "aten")


def warm() -> None:
    """ONNX builds its table of operators on first use."""
    onnx.defs.get_schema("Relu")


def load(path: str) -> Any:
    """Read a file whatever its suffix is, and leave its external weights on disk."""
    return onnx.load(path, format="protobuf", load_external_data=False)


def inspect(file: File) -> Graph:
    model = load(file.path)
    functions = {(function.domain, function.name): function for function in model.functions}
    operators: collections.Counter[str] = collections.Counter()
    aten, foreign = set(), set()
    for node in reachable(model):
        name = aten_name(node)
        if (node.domain, node.op_type) in functions:
            continue
        if name:
            aten.add(name)
        elif node.domain not in STANDARD_DOMAINS:
            foreign.add(f"{node.domain}::{node.op_type}")
        prefix = "" if node.domain in STANDARD_DOMAINS else f"{node.domain}::"
        operators[f"aten::{name}" if name else prefix + node.op_type] += 1
    # A graph of nothing but calls may import the standard domain in its functions alone.
    imports = [*model.opset_import, *(entry for function in model.functions for entry in function.opset_import)]
    return Graph(
        opset=next((entry.version for entry in imports if entry.domain in ("", "ai.onnx")), None),
        inputs=fed_inputs(model.graph),
        operators=dict(sorted(operators.items())),
        aten_ops=sorted(aten),
        foreign_ops=sorted(foreign),
        functions=sorted({function.name for function in model.functions}),
        outputs=[value.name for value in model.graph.output],
        sidecars=sidecars(model),
        digest=_digest(model),
        has_float16=_has_float16(model),
        output_shapes=[list(map(_size_or_name, value.type.tensor_type.shape.dim)) for value in model.graph.output],
    )


def _size_or_name(axis: Any) -> int | str:
    return int(axis.dim_value) if axis.HasField("dim_value") else str(axis.dim_param)


def _has_float16(model: Any) -> bool:
    dtypes = {value.type.tensor_type.elem_type for value in model.graph.input}
    dtypes.update(tensor.data_type for tensor in _tensors(model))
    dtypes.update(one.i for node in reachable(model) for one in node.attribute if one.name in ("to", "dtype"))
    return onnx.TensorProto.FLOAT16 in dtypes


def _tensors(model: Any) -> list[Any]:
    """Return every tensor in the file, those of functions that are never called included."""
    bodies, found = [model.graph, *model.functions], []
    for body in bodies:
        attributes = [*getattr(body, "attribute_proto", ()), *(one for node in body.node for one in node.attribute)]
        sparse = [*getattr(body, "sparse_initializer", ()), *(one.sparse_tensor for one in attributes)]
        found += [*getattr(body, "initializer", ()), *(part for one in sparse for part in (one.values, one.indices))]
        found += [tensor for one in attributes for tensor in (one.t, *one.tensors)]
        bodies += [graph for node in body.node for graph in subgraphs(node)]
    return [tensor for tensor in found if tensor.data_type]


def sidecars(model: Any) -> list[Sidecar]:
    sizes: dict[str, int] = collections.defaultdict(int)
    for tensor in filter(onnx.external_data_helper.uses_external_data, _tensors(model)):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        end = sum(int(entries[key]) for key in ("offset", "length") if entries.get(key, "").isdecimal())
        sizes[entries.get("location", "")] = max(sizes[entries.get("location", "")], end)
    return [Sidecar(*entry) for entry in sizes.items()]


def check(file: File) -> Checked:
    try:
        onnx.checker.check_model(file.path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return Checked(failures.observed(error))
    return Checked(None)


def aten_name(node: Any) -> str | None:
    """The torch operator that a node stands for, in any of the exporter's spellings."""
    if node.op_type == "ATen":
        name = next((attribute.s.decode() for attribute in node.attribute if attribute.name == "operator"), "unknown")
        return str(name.rpartition("::")[2])
    return node.op_type if node.domain in ATEN_DOMAINS else None


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def reachable(model: Any) -> Iterator[Any]:
    """Yield the nodes of the main graph, of their subgraphs and of the functions that they call."""
    return _reachable(model.graph.node, {(function.domain, function.name): function for function in model.functions})


def _reachable(nodes: Iterable[Any], uncalled: dict[tuple[str, str], Any]) -> Iterator[Any]:
    for node in nodes:
        yield node
        called = uncalled.pop((node.domain, node.op_type), None)
        for body in [*subgraphs(node), *([called] if called else [])]:
            yield from _reachable(body.node, uncalled)


def names_read(nodes: Iterable[Any]) -> set[str]:
    """Return the values that these nodes read, those in their subgraphs included."""
    return {name for node in _reachable(nodes, {}) for name in _read_by(node)}


def _read_by(node: Any) -> list[str]:
    """A subgraph may hand on an outer value without any node."""
    return [*node.input, *(value.name for graph in subgraphs(node) for value in graph.output)]


def fed_values(graph: Any) -> list[Any]:
    """Return the inputs that must be fed. Old exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def fed_inputs(graph: Any) -> list[GraphInput]:
    read = names_read(graph.node) | {value.name for value in graph.output}
    nodes, weights = list(_reachable(graph.node, {})), {tensor.name: tensor for tensor in graph.initializer}
    return [_input(value, value.name in read, nodes, weights) for value in fed_values(graph)]


def _table_lengths(name: str, nodes: Sequence[Any], weights: dict[str, Any], reach: int = 4) -> Iterator[int]:
    """Yield the lengths of the weights that the value indexes, at most `reach` nodes further on."""
    for node in nodes:
        if node.input[1:2] == [name] and (aten_name(node) or node.op_type) in ("Gather", "embedding", "embedding_bag"):
            if node.input[0] in weights and not any(one.name == "axis" and one.i for one in node.attribute):
                yield from weights[node.input[0]].dims[:1]
        elif reach and node.input[:1] == [name] and node.op_type != "Shape":
            for output in node.output:
                yield from _table_lengths(output, nodes, weights, reach - 1)


def _offsets(name: str, nodes: Sequence[Any]) -> BagOffsets | None:
    for bag in nodes:
        if bag.input[2:3] == [name] and aten_name(bag) == "embedding_bag":
            flags = [one for one in bag.attribute if one.name == "include_last_offset"]
            flags += [one for node in nodes if node.output[:1] == bag.input[7:8] for one in node.attribute]
            is_set = any(one.i or (one.HasField("t") and onnx.numpy_helper.to_array(one.t).any()) for one in flags)
            return BagOffsets(bag.input[1], is_set)
    return None


def _is_halved(name: str, nodes: Sequence[Any]) -> bool:
    readers = [node for node in nodes if name in _read_by(node) and node.op_type != "Shape"]
    return bool(readers) and all(
        node.op_type == "Cast" and any(one.name == "to" and one.i == onnx.TensorProto.FLOAT16 for one in node.attribute)
        for node in readers
    )


def _input(value: Any, is_read: bool, nodes: Sequence[Any], weights: dict[str, Any]) -> GraphInput:
    tensor = value.type.tensor_type
    is_integer = "INT" in onnx.TensorProto.DataType.Name(tensor.elem_type)
    sizes = [
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else None for size in tensor.shape.dim
    ]
    return GraphInput(
        name=value.name,
        dtype=dtype_name(tensor.elem_type),
        shape=tuple(sizes) if tensor.HasField("shape") else None,
        is_read=is_read,
        axis_names=[size.dim_param for size in tensor.shape.dim],
        table=min(_table_lengths(value.name, nodes, weights), default=0) if is_integer else 0,
        offsets=_offsets(value.name, nodes) if is_integer else None,
        is_halved=tensor.elem_type == onnx.TensorProto.FLOAT and _is_halved(value.name, nodes),
    )


def dtype_name(number: int) -> str | None:
    if number == onnx.TensorProto.STRING:
        return STRING
    return str(onnx.helper.tensor_dtype_to_np_dtype(number).name) if number else None


def _digest(model: Any) -> str:
    """Of what a runtime acts on: without stack traces, other notes and the producer's version."""
    model.ClearField("producer_version")
    _forget_notes(model)
    return hashlib.sha256(model.SerializeToString(deterministic=True)).hexdigest()


def _forget_notes(message: Any) -> None:
    for field in message.DESCRIPTOR.fields:
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.name in ("node", "functions", "attribute", "graphs", "value_info", "input", "output", "initializer"):
            if field.message_type:
                for inner in getattr(message, field.name):
                    _forget_notes(inner)
        elif field.name in ("graph", "g") and message.HasField(field.name):
            _forget_notes(getattr(message, field.name))


def input_dtypes(file: File, operator: str) -> Sequence[str]:
    """The job that lists the dtypes of the first inputs of the nodes of one type."""
    model = onnx.shape_inference.infer_shapes(load(file.path))
    values = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    numbers = {value.name: value.type.tensor_type.elem_type for value in values}
    numbers.update({weight.name: weight.data_type for weight in model.graph.initializer})
    # The first input of Where is its condition, whatever it chooses between.
    found = {
        numbers.get(node.input[operator == "Where"])
        for node in model.graph.node
        if node.op_type == operator and node.input
    }
    return sorted(onnx.helper.tensor_dtype_to_np_dtype(number).name for number in found if number)
