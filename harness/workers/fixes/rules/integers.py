"""Nodes whose kernels take int64 through floats or through 32 bits, and so lose some of its bits."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir

from harness.workers.fixes.edits import NodeWriter


def sum_in_parts(node: Any, op: NodeWriter) -> list[Any]:
    """Add up 22 bits at a time. Those sums are exact even in float64."""
    rest = node.inputs[0]
    if rest.dtype != ir.DataType.INT64:
        return []
    sums = []
    for unit in (2**44, 2**22, 1):
        part = op("Div", rest, unit)
        rest = op("Sub", rest, op("Mul", part, unit))
        sums.append(op("Mul", op.again(part)[0], unit))
    return [op("Add", op("Add", sums[0], sums[1]), sums[2])]


def extreme_in_halves(node: Any, op: NodeWriter) -> list[Any]:
    """Find the extreme of the high halves, and then that of the low halves among those that have it."""
    data, wide = node.inputs[0], ir.DataType.DOUBLE
    if data.dtype != ir.DataType.INT64:
        return []
    whole_high = op("Div", data, 2**32)
    high, low = op.cast(whole_high, wide), op.cast(op("Sub", data, op("Mul", whole_high, 2**32)), wide)
    best = op.again(high, keepdims=1)[0]
    is_behind = op("Less" if node.op_type == "ReduceMax" else "Greater", high, best)
    worst = op.constant(-(2**32) if node.op_type == "ReduceMax" else 2**32, wide)
    high, low = (op.cast(op.again(half)[0], data.dtype) for half in (high, op("Where", is_behind, worst, low)))
    return [op("Add", op("Mul", high, 2**32), low)]


def multiply_out(node: Any, op: NodeWriter) -> list[Any]:
    """Write a product along short, fixed axes as one Mul for each element."""
    result, axes = node.inputs[0], list(node.attributes.get_ints("axes", ()))
    if result.dtype != ir.DataType.INT64 or result.shape is None:
        return []
    if len(node.inputs) > 1 and node.inputs[1] is not None:
        given = ir.convenience.get_const_tensor(node.inputs[1])
        if given is None:
            return []
        axes = given.numpy().tolist()
    sizes = {axis % len(result.shape): result.shape[axis] for axis in axes or range(len(result.shape))}
    if not sizes or not all(isinstance(size, int) and 0 < size <= 256 for size in sizes.values()):
        return []
    keeps = node.attributes.get_int("keepdims", 1)
    for axis in sorted(sizes, reverse=True):
        result, *factors = (op("Gather", result, [at] if keeps else at, axis=axis) for at in range(sizes[axis]))
        for factor in factors:
            result = op("Mul", result, factor)
    return [result]


def power_by_squaring(node: Any, op: NodeWriter) -> list[Any]:
    """Multiply by the base's squares, one for each bit of the exponent. A negative power is 0, but for 1 and -1."""
    base, exponent = node.inputs
    if not all(value.dtype and value.dtype.is_integer() for value in node.inputs):
        return []
    given = ir.convenience.get_const_tensor(exponent)
    bits = 63 if given is None else int(np.abs(given.numpy()).max(initial=1)).bit_length()
    square, exponent = op.cast(base, ir.DataType.INT64), op.cast(exponent, ir.DataType.INT64)
    vanishes = op("And", op("Less", exponent, 0), op("Greater", op("Abs", square), 1))
    result, rest = op("Where", vanishes, 0, 1), op("Abs", exponent)
    for _ in range(bits):
        result = op("Mul", result, op("Where", op("Equal", op("Mod", rest, 2), 1), square, 1))
        square, rest = op("Mul", square, square), op("Div", rest, 2)
    return [op.cast(result, base.dtype)]


def remainder_by_division(node: Any, op: NodeWriter) -> list[Any]:
    first, second = node.inputs
    if first.dtype != ir.DataType.INT64 or not node.attributes.get_int("fmod", 0):
        return []
    return [op("Sub", first, op("Mul", op("Div", first, second), second))]


def choose_by_comparing(node: Any, op: NodeWriter) -> list[Any]:
    """Write a node that picks among integers as comparisons and Where."""
    result, *others = node.inputs
    if result.dtype != ir.DataType.INT64:
        return []
    if node.op_type == "Sign":
        return [op("Where", op("Less", result, 0), -1, op("Where", op("Greater", result, 0), 1, 0))]
    if node.op_type in ("Relu", "Abs"):
        others = [0 if node.op_type == "Relu" else op("Neg", result)]
    tests = {"Clip": ["Less", "Greater"], "Min": ["Greater"] * len(others)}.get(node.op_type, ["Less"] * len(others))
    for test, other in zip(tests, others):
        if other is not None:
            result = op("Where", op(test, result, other), other, result)
    return [op("Identity", result)]
