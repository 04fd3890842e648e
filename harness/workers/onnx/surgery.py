"""Opening an ONNX file with onnx-ir, for the jobs that edit graphs.

Only the `onnx` environment and the newest torch's are sure to have onnx-ir.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from harness.workers.onnx import graphs
from harness.workers.process import jobs

GRAPH = "model.onnx"
SMALLEST_EXTERNAL = 1 << 20  # bytes. Such weights go to a file of their own, since an ONNX file holds at most 2 GB
SPARSE_COUNT = "sparse tensors"  # the key in a model's `meta` that says how many were made dense


def warm() -> None:
    """Warming this module up imports onnx-ir once."""
    graphs.warm()


def save(model: Any) -> str:
    """Write the model into the job's folder, and return its path."""
    path = os.path.join(jobs.folder(), GRAPH)
    ir.save(model, path, external_data=f"{GRAPH}.data", size_threshold_bytes=SMALLEST_EXTERNAL, convert_attributes=True)
    return path


def load(path: str) -> Any:
    """Return the model, with its external weights left on disk.

    onnx-ir cannot hold sparse tensors, nor the type that old exporters give a list, so both are mended first.
    """
    proto, folder = graphs.load(path), os.path.dirname(path)
    bodies, sparse_count = [proto.graph, *proto.functions], 0
    for body in bodies:
        bodies += [graph for node in body.node for graph in graphs.subgraphs(node)]
        _drop_incomplete_list_types(body)
        sparse_count += _make_dense(body, folder)
    model = ir.from_proto(proto)
    model.meta[SPARSE_COUNT] = sparse_count
    for owner in (model, *model.functions.values()):
        ir.external_data.set_base_dir(owner.graph, folder)
    return model


def aten_name(node: Any) -> str | None:
    """Return the torch operator that a node stands for, in any of the exporter's three spellings."""
    if node.op_type == "ATen":
        return str(attribute(node, "operator", "unknown")).replace("aten::", "", 1)
    return str(node.op_type) if node.domain in graphs.ATEN_DOMAINS else None


def attribute(node: Any, name: str, default: Any = None) -> Any:
    found = node.attributes.get(name)
    return default if found is None else found.value


def subgraphs(node: Any) -> list[Any]:
    return [found.value for found in node.attributes.values() if found.type == ir.AttributeType.GRAPH]


def with_inner_nodes(node: Any) -> list[Any]:
    """Return the node, followed by the nodes of its subgraphs at any depth."""
    return [node, *(inner for graph in subgraphs(node) for inner in graph.all_nodes())]


def _drop_incomplete_list_types(body: Any) -> None:
    interface = [*body.input, *body.output] if isinstance(body, onnx.GraphProto) else []
    for value in (*interface, *body.value_info):
        if value.type.HasField("sequence_type") and not value.type.sequence_type.elem_type.WhichOneof("value"):
            value.ClearField("type")


def _make_dense(body: Any, folder: str) -> int:
    """Replace the sparse constants and weights of one graph or function, and return their number."""

    def dense(sparse: Any) -> Any:
        values, places = (onnx.numpy_helper.to_array(part, folder) for part in (sparse.values, sparse.indices))
        array = np.zeros(tuple(sparse.dims), values.dtype)
        array.flat[places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), array.shape)] = values
        return onnx.numpy_helper.from_array(array, sparse.values.name)

    constants = [found for node in body.node for found in node.attribute if found.name == "sparse_value"]
    for constant in constants:
        constant.CopyFrom(onnx.helper.make_attribute("value", dense(constant.sparse_tensor)))
    weights = list(map(dense, getattr(body, "sparse_initializer", ())))
    if weights:
        body.initializer.extend(weights)
        body.ClearField("sparse_initializer")
    return len(constants) + len(weights)
