"""ONNX Runtime's Python package."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Sequence

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from harness.workers.runtimes import Feeds, Runner, _ort_providers
from harness.workers.runtimes._ort_errors import lacks

__all__ = ["lacks", "load", "onnxruntime"]

BFLOAT16 = 16  # ONNX's number for it
RUNTIMES = {
    "ort": {
        "title": "ONNX Runtime",
        "environment": "ort",
        "default": True,
        "threads": True,
        "script_values": {"level": "ORT_ENABLE_ALL"},
    },
    "ort-noopt": {
        "title": "ONNX Runtime",
        "environment": "ort",
        "threads": True,
        "options": {"optimize": False},
        "script_values": {"level": "ORT_DISABLE_ALL"},
    },
}
SCRIPT = """\
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.$level
session = onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
return session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})
"""


def load(
    path: str,
    feeds: Feeds,
    optimize: bool = True,
    provider: str | None = None,
    threads: bool = False,
    disabled: Sequence[str] = (),
) -> Runner:
    options = onnxruntime.SessionOptions()
    if not threads:
        options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    chosen = _ort_providers.named(provider or "cpu")
    if provider:
        _ort_providers.watch(options)
    # With its fallback on, a session that fails quietly starts again on the CPU.
    session = onnxruntime.InferenceSession(
        path, options, providers=[chosen], enable_fallback=0, disabled_optimizers=set(disabled) or None
    )
    session.disable_fallback()
    has_bfloat16 = any("bfloat16" in value.type for value in (*session.get_inputs(), *session.get_outputs()))

    def run(feeds: Feeds) -> list[Any]:
        if not has_bfloat16:
            return list(session.run(None, feeds))
        values = {name: _to_value(array) for name, array in feeds.items()}
        return [_from_value(value) for value in session.run_with_ort_values(None, values)]

    if provider:
        vars(run)["placement"] = lambda: _ort_providers.placement(session, chosen)
    return run


def _to_value(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _from_value(value: Any) -> Any:
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy()
    import ml_dtypes

    size = 2 * int(np.prod(value.shape()))
    return np.frombuffer(ctypes.string_at(value.data_ptr(), size), ml_dtypes.bfloat16).reshape(value.shape())
