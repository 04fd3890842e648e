"""ONNX Runtime's Python package."""

from __future__ import annotations

import ctypes
import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

from harness.workers.runtimes import Feeds, Runner, first_match

COMPILES_FOR_SHAPES = False
_LACKS = (
    (r"(?:org\.pytorch\.aten|aten):(\w+)\(-?\d+\) is not a registered function/op", r"the ATen operator \1"),
    (r"(\S*?):?(\w+)\(-?\d+\) is not a registered function/op", r"the operator \2 of the domain '\1'"),
    (r"No Op registered for (\w+) with domain_version", r"the operator \1"),
    (r"Could not find an implementation for (\w+)\((\d+)\)", r"a kernel for \1 (version \2) with these dtypes"),
    (r"Failed to find kernel for ([\w.]+)\((\d+)\)", r"a kernel for \1 (version \2) with these dtypes"),
    (r"Unsupported model IR version: (\d+)", r"IR version \1"),
    (r"Opset (\d+) is under development", r"opset \1"),
    (r"MLDataType for: (\S+) is not currently registered or supported", r"the type \1"),
    (r"NOT_IMPLEMENTED : ([^\n]{1,200})", r"something that the graph needs: \1"),
)


def load(path: str, feeds: Feeds, optimize: bool = True) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    if not any("bfloat16" in value.type for value in (*session.get_inputs(), *session.get_outputs())):
        return lambda feeds: session.run(None, feeds)

    def run_with_bfloat16(feeds: Feeds) -> list[Any]:
        values = {name: _to_value(array) for name, array in feeds.items()}
        return [_from_value(value) for value in session.run_with_ort_values(None, values)]

    return run_with_bfloat16


def lacks(error_text: str) -> str | None:
    if "ATen(-1) is not a registered" in error_text or "No Op registered for ATen " in error_text:
        return "ATen nodes (ATen is not a registered function/op)"
    return first_match(error_text, _LACKS)


def _to_value(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), onnx.TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _from_value(value: Any) -> Any:
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy()
    import ml_dtypes

    size = 2 * int(np.prod(value.shape()))
    return np.frombuffer(ctypes.string_at(value.data_ptr(), size), ml_dtypes.bfloat16).reshape(value.shape())
