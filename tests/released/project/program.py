"""A user's program. It prints what it learns through the Python API."""

from pathlib import Path

import harness
from harness.api import Options, Target, Verdict


def show(verdict: Verdict) -> None:
    print(bool(verdict), len(verdict.failures), verdict.results.schema, verdict.cells == verdict.results.cells)
    for cell in verdict.cells:
        assert isinstance(cell, harness.Cell)
        print(cell.file, cell.case, cell.torch, cell.variant, cell.exporter, cell.export_type, cell.runtime)
        print(
            " ", cell.opset_requested, cell.opset, cell.status, cell.stage, cell.mode, cell.aten_ops, repr(cell.cause)
        )
        print(" ", cell.status is harness.Status.PASS, cell.mode is harness.Mode.HONOURED, cell.case in str(verdict))
        print(" ", [str(each.kind) for each in cell.workarounds], cell.difference and cell.difference.example)


target: Target = "models.py:tiny"
options = Options(torch=["1.12"], export_type="ONNX", opset=[11, "default"], runtime="ort", rtol=1e-4, atol=1e-5)
options |= {"timeout": 600, "memory": "4G", "store_limit": "2G", "shard": "1/1", "jobs": 1, "no_cache": True}
show(harness.assert_conforms(target, **options, out=Path("out")))
print(sorted(path.name for path in Path("out").iterdir()))

show(harness.check("models.py:bag"))
show(harness.check(Path("models.py"), runtime="ort", no_workarounds=True, with_=[], python=None))

try:
    harness.assert_conforms("models.py:by_len", runtime="ort", no_workarounds=True)
except AssertionError as error:
    print("AssertionError", "by_len" in str(error))
try:
    harness.check("models.py:tiny", runtime="tmv")
except harness.HarnessError as error:
    print("HarnessError", "tmv" in str(error))
