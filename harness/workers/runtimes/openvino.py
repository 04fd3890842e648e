"""Intel's OpenVINO, on the CPU."""

from __future__ import annotations

import os
from typing import Any

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino

from harness.workers.runtimes import Feeds, Runner

RUNTIMES = {"openvino": {"title": "OpenVINO", "environment": "openvino", "optional": True}}
SCRIPT = """\
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino

compiled = openvino.Core().compile_model("model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
taken = {name for port in compiled.inputs for name in port.get_names()}
return list(compiled({name: array for name, array in feeds.items() if name in taken}).to_tuple())
"""
LACKS_OPERATOR = ((r"No conversion rule found for operations: ([^\n]+)", r"a conversion for \1"),)
WRAPPING = (
    r"(?s:^.*?detailed log:\s*-- )|-\d+ with a message(?=:)|(Exception from|Check '.*?' failed at) \S+:\d+:\s*"
    r"|While validating .*?':\s+|FrontEnd API .*:\s*"
)
LACKS_FEATURE = (
    (r"(Unsupported padding mode: \S+)", r"this: \1"),
    (r"Unsupported operation of type: (\w+)", r"a CPU kernel for \1"),
    (r"CPU plug-in doesn't support (\w+) operation with dynamic rank", r"\1 of a rank that it cannot infer"),
)


def load(path: str, feeds: Feeds) -> Runner:
    # Without the hint, a CPU that has bfloat16 computes in it.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(path, "CPU", options)
    taken = {name for port in compiled.inputs for name in port.get_names()}

    def run(feeds: Feeds) -> list[Any]:
        request = compiled.create_infer_request()
        for name in taken & feeds.keys():
            request.set_tensor(name, _to_tensor(feeds[name]))
        request.infer()
        return list(map(_from_tensor, request.output_tensors))

    return run


def _to_tensor(array: Any) -> Any:
    """The package would convert the values of a bfloat16 array, which it holds as the bits of a float16 one."""
    if array.dtype.name != "bfloat16":
        return openvino.Tensor(array)
    return openvino.Tensor(array.view("float16"), openvino.Shape(list(array.shape)), openvino.Type.bf16)


def _from_tensor(tensor: Any) -> Any:
    if tensor.element_type != openvino.Type.bf16:
        return tensor.data.copy()
    import ml_dtypes

    return tensor.data.copy().view(ml_dtypes.bfloat16)
