"""The findings as model functions, by the runtime that shows them, to look for their fixes.

harness check tests/findings/as_models.py:in_tvm --runtime tvm --probes 8
"""

import runpy
import sys
from pathlib import Path
from unittest import mock

import harness

# The script imports a runtime, which a torch environment does not have.
sys.modules["onnxruntime"] = mock.Mock()
FINDINGS = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "findings.py"))["FINDINGS"]
del sys.modules["onnxruntime"]


def shown_by(runtime):
    return harness.case({"name": [name for name, finding in FINDINGS.items() if finding.runtime.__name__ == runtime]})


def model(name):
    case = FINDINGS[name].build()
    return case, case.example, case.inputs


@shown_by("ort")
def in_ort(name):
    return model(name)


@shown_by("tvm")
def in_tvm(name):
    return model(name)


@shown_by("reference")
def in_reference(name):
    return model(name)


@shown_by("openvino")
def in_openvino(name):
    return model(name)


@shown_by("opencv")
def in_opencv(name):
    return model(name)
