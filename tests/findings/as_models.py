"""The findings as model functions, for their fixes: harness check tests/findings/as_models.py --probes 8"""

import runpy
import sys
from pathlib import Path
from unittest import mock

import harness

# The script imports a runtime, which a torch environment does not have.
sys.modules["onnxruntime"] = mock.Mock()
FINDINGS = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "findings.py"))["FINDINGS"]
del sys.modules["onnxruntime"]


@harness.case({"name": list(FINDINGS)})
def finding(name):
    case = FINDINGS[name].build()
    return case, case.example, case.inputs
