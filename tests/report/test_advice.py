"""Advice that comes from the same graph's cells in other builds of ONNX Runtime."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.environments.build import ensure
from harness.environments.matrix import matrix
from harness.environments.specs import named_spec
from harness.report.advice import advise
from harness.results.folders import load_folders
from harness.results.records import CaseRecord
from harness.results.vocabulary import Stage
from harness.results.workaround import Remedy, Workaround
from tests.results.invented import cell, results, swept

ROOT = Path(__file__).parents[2]
SWAP = Workaround(kind=Remedy.CALL, summary="swap the call", call="")
DYNAMO = Workaround(kind=Remedy.SETTINGS, summary="export with dynamo", call="")
RUN_IT = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
[output] = session.run(None, {session.get_inputs()[0].name: numpy.ones((3, 8), "float32")})
print(onnxruntime.__version__, round(float(output[0, 0]), 3))
"""


@pytest.mark.parametrize(
    ("fields", "fixes"),
    [
        ({"runtime": "ort-noopt"}, (SWAP, DYNAMO)),
        ({"runtime": "ort@1.17"}, (SWAP,)),  # which may not load dynamo's file
        ({"runtime": "tvm"}, ()),
        ({"runtime": "ort-c", "cause": "another shape"}, ()),
        ({"runtime": "ort-c", "status": "crash"}, ()),
        ({"runtime": "ort-c", "operators": {"Add": 1}}, ()),
        ({"runtime": "ort-c", "torch": "1.13.1"}, ()),
        ({"runtime": "ort-c", "workarounds": (DYNAMO,)}, ()),
    ],
)
def test_a_fix_is_borrowed_only_for_the_same_failure_of_the_same_graph(fields, fixes):
    cells = cell(status="mismatch", workarounds=(SWAP, DYNAMO)), cell(**{"status": "mismatch", **fields})
    assert advise(results(*cells)).proven_in_ort == [(), fixes]


def test_the_oldest_release_that_loads_a_file_need_not_be_the_oldest_that_passes(visit):
    cells = [
        cell(runtime="ort@1.20"),
        cell(runtime="ort@1.10", status="runtime_error", stage=Stage.RUN),
        cell(runtime="ort@1.9", status="unsupported"),
        cell(runtime="ort@1.8", status="harness_error"),
        cell(runtime="ort@1.7", opset_requested=11),
    ]
    page = visit(results(*cells), "cell=cases/pooling.py:pool|torchscript|ONNX|default|ort@1.9&torch=1.12.0")
    advice = page.locator("#panel .for-release")
    expect(advice).to_contain_text("as it is: ONNX Runtime 1.10. The oldest in which it passes: ONNX Runtime 1.20.")
    expect(advice.locator("pre")).to_have_text(
        "harness export cases/pooling.py:pool --torch 1.12.0 --runtime ort@1.9 --out model.onnx"
    )


def test_the_command_fits_what_was_checked():
    refused = {"status": "unsupported", "runtime": "ort@1.16"}
    cells = (
        cell("net", file="my model.py", **refused),
        cell("given", onnx="-old.onnx", **refused),
        cell("part", **refused),
        swept("abs", 0, "abs", **refused),
    )
    cases = {
        cells[0].case_key: CaseRecord(source="", line=1, rtol=0.1),
        cells[2].case_key: CaseRecord(source="", line=1, command=("check", "--script", "run.py")),
    }
    assert [advice.command for advice in advise(results(*cells, cases=cases)).for_release] == [
        "harness export 'my model.py:net' --torch 1.12.0 --rtol 0.1 --runtime ort@1.16 --out model.onnx",
        "harness repair ./-old.onnx --runtime ort@1.16 --out repaired.onnx",
        "",
        "harness export model.py:net --torch 2.16.0 --runtime ort@1.16 --out model.onnx",
    ]


@pytest.mark.history
@pytest.mark.parametrize("release", ["1.14", "1.17"])
def test_the_pages_command_makes_a_file_that_the_old_release_runs(visit, tmp_path, release):
    published = load_folders([ROOT / "reports" / "published" / "ortreleases"])
    link = f"cases/activation.py:gelu[approximate=none]|dynamo|ONNX|default|ort@{release}"
    page = visit(published, f"cell={link.replace('=', '%3D')}&torch={matrix().versions[-1]}")
    expect(page.locator("#panel .for-release a")).to_have_text("ONNX Runtime 1.18")
    command = shlex.split(page.text_content("#panel .for-release pre"))
    (tmp_path / "cases").symlink_to(ROOT / "cases")
    made = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    python = ensure(named_spec(f"ort@{release}")[0]).python
    version, value = subprocess.check_output([python, "-c", RUN_IT, tmp_path / "model.onnx"], text=True).split()
    assert version.startswith(f"{release}.")
    assert value == "0.841"
