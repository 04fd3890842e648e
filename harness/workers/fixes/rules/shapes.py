"""Arithmetic on shapes, in the forms that TVM folds.

TVM compiles for the sizes at hand, so all such arithmetic has a constant result. But its importer holds that as a
shape, a scalar or a tensor, depending on the node that made it, and most of its converters only fold one of the three.
Once one does not, it no longer knows the shapes that follow. This rule keeps every step a constant tensor. It builds in
no size, so the graph holds wherever it did.
"""

from __future__ import annotations

from typing import Any

import onnx_ir as ir

from harness.workers.fixes.edits import NodeWriter
from harness.workers.fixes.rules.integers import multiply_out


def fold_in_tvm(node: Any, op: NodeWriter) -> list[Any]:
    """Write a step of arithmetic on shapes so that TVM makes a constant tensor of it."""
    data, whole = node.inputs[0], ir.DataType.INT64
    if node.op_type == "Shape":
        return [op.cast(op.again()[0], whole)]
    if not _comes_from_shapes(node):
        return []
    if node.op_type == "Concat" and node.outputs[0].dtype == whole:
        return [op.cast(op.again()[0], whole)]
    if node.op_type == "Slice" and data.dtype == whole and len(node.inputs) > 1:
        return _foldable_slice(node, op)
    if node.op_type == "ConstantOfShape" and data.shape == [0] and "value" in node.attributes:
        value = node.attributes["value"].value
        return [op.constant(value.numpy().item(), value.dtype)]
    if node.op_type == "Not":
        return [op("Xor", data, op.constant(True, ir.DataType.BOOL))]
    if node.op_type in ("Floor", "Ceil") and data.dtype:
        cut = op.cast(op.cast(data, whole), data.dtype)
        step, test = ("Sub", "Greater") if node.op_type == "Floor" else ("Add", "Less")
        return [op(step, cut, op.cast(op(test, cut, data), data.dtype))]
    return multiply_out(node, op) if node.op_type == "ReduceProd" else []


def _comes_from_shapes(node: Any) -> bool:
    """Say whether the node's results depend on nothing but shapes and constants."""
    waiting, seen = [node], {node}
    while waiting:
        for value in filter(None, waiting.pop().inputs):
            source = value.producer()
            if source is None and value.const_value is None:
                return False
            if source is not None and source not in seen and source.op_type != "Shape":
                if source.op_type in ("If", "Loop", "Scan"):  # whose bodies may read anything
                    return False
                seen.add(source)
                waiting.append(source)
    return True


def _foldable_slice(node: Any, op: NodeWriter) -> list[Any]:
    """TVM only folds the slice of a shape, which is what it makes of a Concat. So slice the positions, and gather."""
    data, starts, ends, axes, steps = list(node.inputs) + [None] * (5 - len(node.inputs))
    if data.shape is not None and len(data.shape) == 1:
        return op.again(op("Concat", data, axis=0))
    given = None if axes is None else ir.convenience.get_const_tensor(axes)
    if given is None or given.size != 1:
        return []
    axis = given.numpy().item()
    positions = op("Range", 0, op("Gather", op.cast(op("Shape", data), data.dtype), axis), 1)
    kept = op("Slice", op("Concat", positions, axis=0), starts, ends, op.constant([0], axes.dtype), steps)
    return [op("Gather", data, kept, axis=axis)]
