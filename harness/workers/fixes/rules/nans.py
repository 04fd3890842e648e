"""Nodes whose kernels lose a NaN, since they compare with it."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir

from harness.workers.fixes.edits import NodeWriter


def pass_nan_on(node: Any, op: NodeWriter) -> list[Any]:
    """Give NaN wherever an input has one. torch's sign gives 0 there."""
    if not _takes_floats(node):
        return []
    (result,) = op.again()
    for value in node.inputs if node.op_type in ("Max", "Min") else node.inputs[:1]:
        instead = op.constant(0, node.inputs[0].dtype) if node.op_type == "Sign" else value
        result = op("Where", op("IsNaN", value), instead, result)
    return [result]


def let_nan_win(node: Any, op: NodeWriter) -> list[Any]:
    """Reduce the marks of the NaNs as the values are reduced, and give NaN where there was one."""
    if not _takes_floats(node):
        return []
    data = node.inputs[0]
    marks = op.cast(op("IsNaN", data), ir.DataType.FLOAT)
    seen, *places = op.again(marks, op_type=node.op_type.replace("Min", "Max"))
    has_nan = op("Greater", seen, op.constant(0, ir.DataType.FLOAT))
    instead = [op.constant(np.nan, data.dtype), *places]
    return [op("Where", has_nan, *pair) for pair in zip(instead, op.again())]


def rank_nan_first(node: Any, op: NodeWriter) -> list[Any]:
    """Rank in float64, where the infinities can make room for NaN beyond them."""
    if not _takes_floats(node):
        return []
    data, wide = node.inputs[0], ir.DataType.DOUBLE
    sign, beyond = (-1, "Less") if node.op_type == "ArgMin" else (1, "Greater")
    keys, last = op.cast(data, wide), op.constant(sign * np.finfo(np.float64).max, wide)
    keys = op("Where", op(beyond, keys, last), last, keys)
    places = op.again(op("Where", op("IsNaN", data), op.constant(sign * np.inf, wide), keys))[-1]
    if node.op_type != "TopK":
        return [places]
    return [op("GatherElements", data, places, axis=node.attributes.get_int("axis", -1)), places]


def _takes_floats(node: Any) -> bool:
    dtype = node.inputs[0].dtype
    return dtype is not None and bool(dtype.is_floating_point())
