# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy==2.4.6", "onnx==1.24.0", "onnxruntime==1.32.0", "onnxruntime-ep-webgpu==0.4.0"]
# ///
"""Reproduce the wrong answers that findings.md lists under Targets: target_findings.py webgpu | arm | avx2

`webgpu` needs a GPU, or Mesa's lavapipe named in VK_DRIVER_FILES. Run the other two on such a processor, or under QEMU.
Exits with 1 while a bug is there, and with 0 once all are gone.
"""

import math
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"

import numpy as np
import onnx.parser
import onnxruntime

HALF, FLOAT = np.float16, np.float32
SMALL = np.array([0.0622, 0.001, 0.01, 0.03], HALF)
TYPES = {"float16": "float16", "float32": "float", "uint8": "uint8", "int8": "int8", "int32": "int32"}


class Finding(NamedTuple):
    target: str
    node: str  # in ONNX's text form
    inputs: dict[str, Any]
    right: Callable[..., Any]  # in float64


def normalised(x: Any, *_: Any) -> Any:
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


FINDINGS = {
    "webgpu_half_mean": Finding("webgpu", "ReduceMean(x)", {"x": np.full(8192, 20, HALF)}, np.mean),
    "webgpu_layer_norm_offset": Finding(
        "webgpu",
        "LayerNormalization(x, gain)",
        {"x": 3000 + np.array([[-1, 0.5, 1.25, -0.6]], FLOAT), "gain": np.ones(4, FLOAT)},
        normalised,
    ),
    "webgpu_logsumexp": Finding(
        "webgpu", "ReduceLogSumExp(x)", {"x": np.array([100, 100], FLOAT)}, np.logaddexp.reduce
    ),
    "webgpu_half_erf": Finding("webgpu", "Erf(x)", {"x": SMALL}, np.vectorize(math.erf)),
    "arm_half_erf": Finding("arm", "Erf(x)", {"x": SMALL}, np.vectorize(math.erf)),
    "avx2_saturation": Finding(
        "avx2",
        "MatMulInteger(x, w)",
        {"x": np.full((4, 2), 255, np.uint8), "w": np.full((2, 4), 127, np.int8)},
        np.matmul,
    ),
}


def answer(finding: Finding) -> Any:
    inputs = ", ".join(f"{TYPES[x.dtype.name]}{list(x.shape)} {name}" for name, x in finding.inputs.items())
    graph = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> g ({inputs}) => (y) {{y = {finding.node}}}'
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if finding.target == "webgpu":
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == "WebGpuExecutionProvider"]
        options.add_provider_for_devices(devices[:1], {})
    return onnxruntime.InferenceSession(graph.SerializeToString(), options).run(None, finding.inputs)[0]


def main(target: str) -> int:
    if target == "webgpu":
        import onnxruntime_ep_webgpu

        onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    status = 0
    for name, finding in FINDINGS.items():
        if finding.target == target:
            got = answer(finding).ravel()
            right = np.ravel(finding.right(*(x.astype(np.float64) for x in finding.inputs.values())))
            is_wrong = not np.allclose(got, right, rtol=1e-2, atol=1e-3)
            print(f"{name}: got {got[:4]}, for {right[:4]} => {'WRONG' if is_wrong else 'gone'}")
            status |= is_wrong
    return status


if __name__ == "__main__":
    if sys.argv[1:] not in [[finding.target] for finding in FINDINGS.values()]:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(main(sys.argv[1]))
