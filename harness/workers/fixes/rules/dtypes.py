"""Nodes that are given a dtype which their schema forbids, or for which a runtime has no kernel."""

from __future__ import annotations

from typing import Any

import onnx
import onnx_ir as ir

from harness.workers.fixes.edits import NodeWriter


def cast_to_schema(node: Any, op: NodeWriter) -> list[Any]:
    """Give the inputs that share a type in the operator's schema one dtype that it allows."""
    schema = onnx.defs.get_schema(node.op_type, op.opset)
    formals = [schema.inputs[min(at, len(schema.inputs) - 1)] for at in range(len(node.inputs))]
    given = [None if value is None else value.dtype for value in node.inputs]
    chosen = {}
    for formal in formals:
        dtypes = [dtype for other, dtype in zip(formals, given) if dtype and other.type_str == formal.type_str]
        floats = [dtype for dtype in dtypes if dtype.is_floating_point()]
        if dtypes:
            widest = max(floats or dtypes, key=lambda dtype: (dtype != ir.DataType.BOOL, dtype.itemsize))
            wider = [ir.DataType.FLOAT, ir.DataType.DOUBLE] if floats else [ir.DataType.INT64, ir.DataType.FLOAT]
            # The logical operators take any number as torch does.
            fitting = [widest, *wider, ir.DataType.BOOL]
            chosen[formal.type_str] = next(
                (one for one in fitting if f"tensor({one.name.lower()})" in formal.types), None
            )
    wanted = [dtype and (chosen[formal.type_str] or dtype) for formal, dtype in zip(formals, given)]
    return _computed_in(wanted, node, op)


def in_wider_integers(node: Any, op: NodeWriter) -> list[Any]:
    """Compute on booleans and short integers in int32, for which runtimes have the most kernels."""
    given = [None if value is None else value.dtype for value in node.inputs]
    short = ("BOOL", "INT8", "UINT8", "INT16", "UINT16")
    wanted = [ir.DataType.INT32 if dtype and dtype.name in short else dtype for dtype in given]
    if node.op_type == "Where":
        wanted[0] = given[0]
    return _computed_in(wanted, node, op)


def _computed_in(dtypes: list[Any], node: Any, op: NodeWriter) -> list[Any]:
    """Cast the node's inputs to these, and its results back to what the graph declares."""
    pairs = list(zip(node.inputs, dtypes))
    if all(value is None or value.dtype == dtype for value, dtype in pairs):
        return []
    results = op.again(*(op.cast(value, dtype) if dtype and value.dtype != dtype else value for value, dtype in pairs))
    return [op.cast(new, old.dtype) if old.dtype else new for new, old in zip(results, node.outputs)]
