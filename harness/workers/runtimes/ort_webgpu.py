"""ONNX Runtime's WebGPU provider, whose shaders are the ones that a browser runs."""

from __future__ import annotations

import functools
from typing import Any

from harness.facts.runs import Lack
from harness.workers.runtimes import _ort_errors, _vulkan, first_match
from harness.workers.runtimes.ort import load

__all__ = ["device", "lacks", "load"]

RUNTIMES = {
    "ort:webgpu": {
        "title": "ONNX Runtime (WebGPU)",
        "environment": "webgpu",
        "optional": True,
        "is_ort": True,
        "names_device": True,
        "slowness": 50,
        "options": {"provider": "webgpu"},
    }
}
SCRIPT = """\
# It needs onnxruntime-ep-webgpu. Without a GPU, it also needs Mesa's lavapipe, named in VK_DRIVER_FILES.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
import onnxruntime
import onnxruntime_ep_webgpu as webgpu

onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
options = onnxruntime.SessionOptions()
devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == webgpu.get_ep_name()]
options.add_provider_for_devices(devices[:1], {})
session = onnxruntime.InferenceSession("model.onnx", options)
return session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})
"""

_FEATURES = (
    (r"Provider type for (\w+) node with name .* is not set", r"a kernel for \1 with these dtypes"),
    (
        r"running (\w+) node\..*Status Message: (?:\S+:\d+ \w+ )?([^\n]*(?:not supported yet|does not support)[^\n]*)",
        r"this of \1: \2",
    ),
)

prepare = functools.lru_cache(maxsize=None)(_vulkan.chosen_adapter)


def lacks(error_text: str) -> Lack | None:
    return _ort_errors.lacks(error_text) or first_match(error_text, (), _FEATURES)


def device(**_: Any) -> str:
    return prepare()
