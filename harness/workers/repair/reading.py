"""Opening a user's ONNX file and inputs, which are data and never trusted."""

from __future__ import annotations

import os
import zipfile
from typing import Any, Iterator

import numpy as np
import onnx
import onnx_ir as ir

from harness.workers.repair import UnreadableError


def load(path: str) -> Any:
    """The model, with its external weights left on disk."""
    with open(path, "rb") as stream:
        content = stream.read()
    try:
        proto = onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's own class, which differs between its implementations
        raise UnreadableError("it is truncated, or not an ONNX file") from error
    if not (proto.ir_version and proto.graph.output and proto.opset_import):
        raise UnreadableError("it is truncated, or not an ONNX file: it lacks a graph or its opsets")
    for part in _parts(proto):
        if isinstance(part, onnx.TensorProto) and part.data_location == onnx.TensorProto.EXTERNAL:
            _check_external(part, os.path.dirname(path))
        elif isinstance(part, onnx.ValueInfoProto) and _is_list_of_nothing(part.type):
            part.ClearField("type")
    try:
        sparse = sum(_densify(part, os.path.dirname(path)) for part in list(_parts(proto)))
        model = ir.serde.deserialize_model(proto)
        model.meta["sparse"] = sparse
        for body in (model, *model.functions.values()):
            ir.external_data.set_base_dir(body.graph, os.path.dirname(path))
        for graph in model.graphs():
            for weight in graph.initializers.values():
                weight.const_value.numpy()
    except (ir.serde.SerdeError, IndexError, TypeError, ValueError) as error:
        raise UnreadableError(f"it is damaged: {error.__cause__ or error}") from error
    _check_defined(model)
    return model


def sidecars(model: Any) -> list[str]:
    """The files that hold the model's external weights, relative to its folder."""
    weights = [each.const_value for graph in model.graphs() for each in graph.initializers.values()]
    held = [each.value for node in model.graph.all_nodes() for each in node.attributes.values()]
    return sorted({str(each.location) for each in (*weights, *held) if isinstance(each, ir.ExternalTensor)})


def fed_inputs(graph: Any) -> list[Any]:
    """Old exporters list the weights as inputs too."""
    return [value for value in graph.inputs if not value.is_initializer()]


def declared_sizes(value: Any) -> list[int | str] | None:
    """For each axis its size, or the name of a dynamic one."""
    if value.shape is None:
        return None
    return [
        size if isinstance(size, int) and size >= 0 else getattr(size, "value", None) or f"{axis} of {value.name}"
        for axis, size in enumerate(value.shape)
    ]


def load_inputs(path: str, graph: Any) -> dict[str, Any]:
    name, wanted = os.path.basename(path), fed_inputs(graph)
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UnreadableError(f"--inputs {name} is not an .npz file of plain arrays, as numpy.savez writes") from error
    names = [value.name for value in wanted]
    if set(arrays) != set(names):
        raise UnreadableError(f"--inputs {name} holds {sorted(arrays)}, and the graph takes {names}")
    for value in wanted:
        array, sizes = np.asarray(arrays[value.name]), declared_sizes(value)
        fits = sizes is None or (
            len(sizes) == array.ndim and all(isinstance(a, str) or a == b for a, b in zip(sizes, array.shape))
        )
        if not fits or value.dtype is None or array.dtype != value.dtype.numpy():
            takes = f"{value.dtype and value.dtype.numpy()} {sizes}"
            raise UnreadableError(
                f"--inputs {name} has {value.name} as {array.dtype} {list(array.shape)}, and the graph takes {takes}"
            )
    return {each: arrays[each] for each in names}


def _parts(message: Any) -> Iterator[Any]:
    """Every message in the file, wherever ONNX allows one."""
    yield message
    for field in message.DESCRIPTOR.fields:
        content = getattr(message, field.name) if field.message_type else ()
        if hasattr(content, "DESCRIPTOR"):
            content = [content] if message.HasField(field.name) else ()
        for inner in content:
            yield from _parts(inner)


def _densify(part: Any, folder: str) -> int:
    """Make a Constant's or a graph's sparse tensors plain, since onnx-ir has no others. Returns how many."""

    def dense(sparse: Any) -> Any:
        values, places = (onnx.numpy_helper.to_array(each, folder) for each in (sparse.values, sparse.indices))
        array = np.zeros(tuple(sparse.dims), values.dtype)
        array.flat[places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), array.shape)] = values
        return onnx.numpy_helper.from_array(array, sparse.values.name)

    if isinstance(part, onnx.AttributeProto) and part.name == "sparse_value":
        part.CopyFrom(onnx.helper.make_attribute("value", dense(part.sparse_tensor)))
        return 1
    weights = list(map(dense, part.sparse_initializer)) if isinstance(part, onnx.GraphProto) else []
    if weights:
        part.initializer.extend(weights)
        part.ClearField("sparse_initializer")
    return len(weights)


def _is_list_of_nothing(kind: Any) -> bool:
    """The type that old exporters give a list of tensors, and that onnx-ir refuses."""
    return bool(kind.HasField("sequence_type") and not kind.sequence_type.elem_type.WhichOneof("value"))


def _check_external(tensor: Any, folder: str) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, home = entries.get("location", ""), os.path.join(os.path.realpath(folder), "")
    about = f"it keeps the weight {tensor.name!r} in {location!r}"
    if "\0" in location or os.path.isabs(location) or not os.path.realpath(home + location).startswith(home):
        raise UnreadableError(f"{about}, and external weights must lie inside the file's own folder")
    if not os.path.isfile(home + location):
        raise UnreadableError(f"{about}, which is missing")
    span = [entries.get(key, "0") for key in ("offset", "length")]
    if not all(each.isdecimal() for each in span) or sum(map(int, span)) > os.path.getsize(home + location):
        raise UnreadableError(f"{about}, which is truncated")


def _check_defined(model: Any) -> None:
    used = [value for node in model.graph.all_nodes() for value in node.inputs if value is not None]
    for value in (*used, *model.graph.outputs):
        if value.producer() is None and not (value.is_graph_input() or value.is_initializer()):
            raise UnreadableError(f"it is damaged: nothing in it gives the value {value.name!r}")
