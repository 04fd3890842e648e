"""Nodes whose index is smaller than their data, which torch allows and a runtime or ONNX itself does not."""

from __future__ import annotations

from typing import Any

import onnx_ir as ir

from harness.workers.fixes.edits import NodeWriter


def index_flat(node: Any, op: NodeWriter) -> list[Any]:
    """Gather from, or scatter into, the flattened data. Updates are first cut to the size of the index."""
    data, index, *updates = node.inputs
    rank = next((len(value.shape) for value in (*node.inputs, *node.outputs) if value.shape is not None), 0)
    if not rank:
        return []
    along, index = node.attributes.get_int("axis", 0) % rank, op.cast(index, ir.DataType.INT64)
    # TVM computes with a shape only after a Cast.
    sizes, counts = (op.cast(op("Shape", value), ir.DataType.INT64) for value in (data, index))
    places = op.constant(0)
    for axis in range(rank):
        size = op("Gather", sizes, axis)
        if axis == along:
            steps = op("Where", op("Less", index, 0), op("Add", index, size), index)
        else:
            steps = op("Reshape", op("Range", 0, op("Gather", counts, axis), 1), [-1] + [1] * (rank - axis - 1))
        places = op("Add", op("Mul", places, size), steps)
    flat = op("Reshape", data, [-1])
    if not updates:
        return [op("Gather", flat, places)]
    cut = op("Slice", updates[0], [0] * rank, counts)
    (result,) = op.again(flat, op("Reshape", places, [-1]), op("Reshape", cut, [-1]), axis=0)
    return [op("Reshape", result, sizes)]
