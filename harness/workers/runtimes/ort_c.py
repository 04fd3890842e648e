"""ONNX Runtime through the C API of any build of its shared library. ctypes needs no compiler."""

from __future__ import annotations

import ctypes
import glob
import importlib.util
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
import onnx

from harness.workers.process.failures import RefusedError
from harness.workers.runtimes import Feeds, Runner
from harness.workers.runtimes._ort_errors import lacks

__all__ = ["lacks", "load"]

RUNTIMES = {"ort-c": {"title": "ONNX Runtime", "environment": "ort", "options": {"library": ""}}}
API_VERSION = 1  # has all that is needed here, and every release still offers it
# Positions in the struct OrtApi, which never change.
_SLOTS = {
    "GetErrorCode": 1,
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "DisableTelemetryEvents": 6,
    "CreateSession": 7,
    "Run": 9,
    "CreateSessionOptions": 10,
    "SetIntraOpNumThreads": 24,
    "SetInterOpNumThreads": 25,
    "SessionGetOutputCount": 31,
    "SessionGetOutputTypeInfo": 34,
    "SessionGetOutputName": 37,
    "CreateTensorWithDataAsOrtValue": 49,
    "GetTensorMutableData": 51,
    "GetOnnxTypeFromTypeInfo": 56,
    "GetTensorElementType": 60,
    "GetDimensionsCount": 61,
    "GetDimensions": 62,
    "GetTensorTypeAndShape": 65,
    "GetValueType": 67,
    "CreateCpuMemoryInfo": 69,
    "GetAllocatorWithDefaultOptions": 78,
    "GetValue": 80,
    "GetValueCount": 81,
    "HasValue": 192,  # of a later version of the API, which every release that loads an optional output has
}
_LOG_ERRORS, _SEQUENCE, _OPTIONAL, _NOT_IMPLEMENTED = 3, 2, 6, 9


class OrtError(Exception):
    """A status that the library returned."""


class _Api:
    def __init__(self, library: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            get_base = ctypes.CDLL(library).OrtGetApiBase
        except (OSError, AttributeError) as error:
            raise RefusedError(f"that file does not load as ONNX Runtime's shared library: {error}") from None
        get_base.restype = POINTER(c_void_p)
        self._table = ctypes.CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32)(get_base()[0])(API_VERSION)

    def call(self, name: str, *arguments: Any) -> None:
        status = self._function(name, c_void_p)(*arguments)
        if status:
            code = self._function("GetErrorCode", c_int)(c_void_p(status))
            message = self._function("GetErrorMessage", c_char_p)(c_void_p(status)).decode(errors="replace")
            raise OrtError(f"NOT_IMPLEMENTED : {message}" if code == _NOT_IMPLEMENTED else message)

    def get(self, name: str, *arguments: Any, kind: Any = c_void_p) -> Any:
        """Call a function whose last parameter receives its result."""
        result = kind()
        self.call(name, *arguments, byref(result))
        return result

    def _function(self, name: str, result: Any) -> Any:
        return ctypes.CFUNCTYPE(result)(self._table[_SLOTS[name]])


def load(path: str, feeds: Feeds, library: str) -> Runner:
    """Nothing is released: the process ends with the job."""
    api = _Api(library or _library_of_the_wheel())
    environment = api.get("CreateEnv", _LOG_ERRORS, b"harness")
    api.call("DisableTelemetryEvents", environment)
    options, allocator = api.get("CreateSessionOptions"), api.get("GetAllocatorWithDefaultOptions")
    api.call("SetIntraOpNumThreads", options, 1)
    api.call("SetInterOpNumThreads", options, 1)
    session = api.get("CreateSession", environment, path if os.name == "nt" else os.fsencode(path), options)
    count = api.get("SessionGetOutputCount", session, kind=c_size_t).value
    names = [api.get("SessionGetOutputName", session, c_size_t(at), allocator, kind=c_char_p) for at in range(count)]
    infos = [api.get("SessionGetOutputTypeInfo", session, c_size_t(at)) for at in range(count)]
    kinds = [api.get("GetOnnxTypeFromTypeInfo", info, kind=c_int).value for info in infos]

    def has_value(value: int | None, kind: int) -> bool:
        return bool(value and (kind != _OPTIONAL or api.get("HasValue", c_void_p(value), kind=c_int).value))

    def run(feeds: Feeds) -> list[Any]:
        inputs, outputs = [_to_value(api, array) for array in feeds.values()], (c_void_p * count)()
        fed = (_array(c_char_p, [name.encode() for name in feeds]), _array(c_void_p, inputs), c_size_t(len(feeds)))
        api.call("Run", session, None, *fed, _array(c_char_p, names), c_size_t(count), outputs)
        present = [value for value, kind in zip(outputs, kinds) if has_value(value, kind)]
        return [_from_value(api, c_void_p(value), allocator) for value in present]

    return run


def _library_of_the_wheel() -> str:
    spec = importlib.util.find_spec("onnxruntime")
    folder = glob.escape(os.path.join(os.path.dirname(spec.origin or ""), "capi")) if spec else ""
    for pattern in ("libonnxruntime.so*", "libonnxruntime.*dylib", "onnxruntime.dll"):
        for path in glob.glob(os.path.join(folder, pattern)):
            return path
    raise RefusedError("this onnxruntime wheel ships no shared library: give one with --ort-library")


def _array(kind: Any, values: list[Any]) -> Any:
    return (kind * len(values))(*values)


def _to_value(api: _Api, array: Any) -> Any:
    memory = api.get("CreateCpuMemoryInfo", 0, 0)
    data = (c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    shape = (_array(c_int64, list(array.shape)), c_size_t(array.ndim))
    return api.get(
        "CreateTensorWithDataAsOrtValue", memory, *data, *shape, onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    )


def _from_value(api: _Api, value: Any, allocator: Any) -> Any:
    if api.get("GetValueType", value, kind=c_int).value == _SEQUENCE:
        count = api.get("GetValueCount", value, kind=c_size_t).value
        return [_from_value(api, api.get("GetValue", value, at, allocator), allocator) for at in range(count)]
    info = api.get("GetTensorTypeAndShape", value)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(api.get("GetTensorElementType", info, kind=c_int).value)
    rank = api.get("GetDimensionsCount", info, kind=c_size_t)
    shape = (c_int64 * rank.value)()
    api.call("GetDimensions", info, shape, rank)
    array = np.empty(tuple(shape), dtype)
    if array.size:
        ctypes.memmove(array.ctypes.data, api.get("GetTensorMutableData", value), array.nbytes)
    return array
