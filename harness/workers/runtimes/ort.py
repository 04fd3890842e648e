"""ONNX Runtime's Python package."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Mapping, Sequence

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from harness.workers.runtimes import Feeds, Runner, _ort_providers, _processor
from harness.workers.runtimes._ort_errors import lacks

__all__ = ["lacks", "load", "onnxruntime"]

BFLOAT16 = 16  # ONNX's number for it
_BFLOAT16_TYPES = ("tensor(bfloat16)", "optional(tensor(bfloat16))")
RUNTIMES = {
    "ort": {
        "title": "ONNX Runtime",
        "environment": "ort",
        "default": True,
        "threads": True,
        "is_ort": True,
        "script_values": {"level": "ORT_ENABLE_ALL"},
    },
    "ort-noopt": {
        "title": "ONNX Runtime",
        "environment": "ort",
        "threads": True,
        "is_ort": True,
        "options": {"optimize": False},
        "script_values": {"level": "ORT_DISABLE_ALL"},
    },
    "ort-arm64": {
        "title": "ONNX Runtime on ARM",
        "environment": "arm64",
        "optional": True,
        "is_ort": True,
        "names_device": True,
        "slowness": 200,
        "script_values": {"level": "ORT_ENABLE_ALL  # run this on ARM, with float16 arithmetic"},
    },
    "ort-avx2": {
        "title": "ONNX Runtime without VNNI",
        "environment": "avx2",
        "optional": True,
        "is_ort": True,
        "names_device": True,
        "slowness": 200,
        "script_values": {"level": "ORT_ENABLE_ALL  # run this on x86 with AVX2 and without VNNI"},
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
    path: str | bytes,
    feeds: Feeds,
    optimize: bool = True,
    provider: str | None = None,
    provider_options: Mapping[str, str] | None = None,
    threads: bool = False,
    disabled: Sequence[str] = (),
    keeps_memory: bool = True,
) -> Runner:
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = keeps_memory
    if not threads:
        options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    chosen = _ort_providers.choose(provider or "cpu", provider_options or {}, options)
    if provider:
        _ort_providers.watch(options)
    # With its fallback on, a session that fails quietly starts again on the CPU.
    session = onnxruntime.InferenceSession(
        path, options, providers=chosen.listed, enable_fallback=0, disabled_optimizers=set(disabled) or None
    )
    session.disable_fallback()
    types = {output.name: output.type for output in session.get_outputs()}
    # numpy has no bfloat16, so such a tensor must be asked for as an OrtValue. But that cannot give a sequence's
    # members, so a graph with both kinds of output runs twice.
    as_values = []
    if any(kind in _BFLOAT16_TYPES for kind in types.values()):
        as_values = [name for name, kind in types.items() if kind.startswith(("tensor(", "optional(tensor("))]
    as_arrays = [name for name in types if name not in as_values]

    def run(feeds: Feeds) -> list[Any]:
        outputs: dict[str, Any] = {}
        if as_values:
            values = session.run_with_ort_values(as_values, {name: _to_value(array) for name, array in feeds.items()})
            outputs.update(zip(as_values, map(_from_value, values)))
        if as_arrays:
            fed = {name: _to_value(value) if _is_bfloat16(value) else value for name, value in feeds.items()}
            outputs.update(zip(as_arrays, session.run(as_arrays, fed)))
        return [outputs[output.name] for output in session.get_outputs()]

    if provider:
        vars(run)["placement"] = lambda: _ort_providers.placement(session, chosen.name)
    return run


def device(provider: str | None = None, **_: Any) -> str:
    return _ort_providers.hardware(provider) if provider else _processor.described()


def _is_bfloat16(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name == "bfloat16"


def _to_value(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _from_value(value: Any) -> Any:
    if not value.has_value():
        return None
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy()
    import ml_dtypes

    size = 2 * int(np.prod(value.shape()))
    return np.frombuffer(ctypes.string_at(value.data_ptr(), size), ml_dtypes.bfloat16).reshape(value.shape())
