"""Older releases of ONNX Runtime, an interpreter of the user's, OpenVINO, OpenCV, and another package's runtime."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from harness.environments.build import ensure
from harness.environments.specs import named_spec

ROOT = Path(__file__).parents[2]
TINY, SCRIPTED = ROOT / "examples" / "tiny.py", ("--torch", "latest", "--exporter", "torchscript", "--probes", 4)


def test_the_oldest_release_is_named_and_an_older_one_gets_its_versions(project):
    done = project.harness("check", TINY, *SCRIPTED, "--runtime", "ort@1.14,ort@1.17.3,ort")
    assert {cell["runtime"]: cell["status"] for cell in done.cells()} == {
        "ort@1.14": "unsupported",
        "ort@1.17.3": "pass",
        "ort": "pass",
    }
    assert "torchscript on 2.16.0: 1.17.3" in done.out
    assert "opset" in done.cell(runtime="ort@1.14")["workarounds"][0]["summary"]
    assert "1.17.3" in {record["packages"].get("onnxruntime") for record in done.results["environments"].values()}


def test_export_and_repair_lower_the_versions_to_what_an_old_release_takes(project):
    flags = (TINY, "--torch", "latest", "--exporter", "dynamo", "--probes", 4)
    done = project.harness("export", *flags, "--runtime", "ort@1.14", "--out", "old.onnx")
    assert done.code == 0, done.out
    assert "declare IR version 8" in done.out
    assert project.harness("export", *flags, "--runtime", "ort", "--out", "new.onnx").code == 0
    repaired = project.harness("repair", "new.onnx", "--runtime", "ort@1.14", "--out", "lowered.onnx")
    assert repaired.code == 0, repaired.out
    assert "opset 20 -> opset 18" in repaired.out
    assert "IR version 10 -> IR version 8" in repaired.out


def test_an_opset_that_is_too_old_is_named_and_converted(project, python_of):
    make = """
import onnx
x, y = (onnx.helper.make_tensor_value_info(name, 1, [2, 3]) for name in "xy")
graph = onnx.helper.make_graph([onnx.helper.make_node("Mul", ["x", "x"], ["y"])], "old", [x], [y])
onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 6)], ir_version=3), "old.onnx")
"""
    python_of("onnx", "-c", make, cwd=project.folder)
    source = "import torch\nclass Square(torch.nn.Module):\n def forward(self, x): return x * x\n"
    project.write("square.py", source + "def square(): return Square(), torch.randn(2, 3)")
    check = ("check", "square.py", "--torch", "1.12", "--runtime", "ort", "--onnx")
    assert "the graph has opset 6" in project.harness(*check, "old.onnx").cell()["detail"]
    assert "opset 6 -> opset 13" in project.harness("repair", "old.onnx", "--runtime", "ort", "--out", "new.onnx").out
    assert project.harness(*check, "new.onnx").code == 0


def test_graphs_run_in_an_interpreter_of_the_users(project):
    python = ensure(named_spec("ort@1.14")[0]).python
    done = project.harness("check", TINY, *SCRIPTED, "--runtime-python", python, "--no-workarounds")
    assert (done.cell()["runtime"], done.cell()["cause"]) == ("ort", "ONNX Runtime lacks IR version N")
    refused = project.harness("check", TINY, *SCRIPTED, "--runtime-python", python, "--runtime", "tvm")
    assert (refused.code, "No module named" in refused.err) == (2, True)
    assert "holds one runtime" in project.harness("check", TINY, "--runtime-python", python, "--runtime", "ort,tvm").err


def test_another_package_supplies_a_runtime(project, tmp_path):
    install = [uv.find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--target", tmp_path]
    subprocess.run([*install, ROOT / "examples" / "tract"], check=True)
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))
    done = project.harness(
        "check", TINY, "unique_inverse", *SCRIPTED, "--runtime", "tract", "--no-workarounds", PYTHONPATH=path
    )
    assert done.cell(case="tiny")["status"] == "pass", done.err
    assert done.cell(case="unique_inverse")["detail"] == "tract lacks the operator Unique"


@pytest.mark.parametrize("runtime", ["openvino", "opencv"])
def test_each_passes_a_plain_model_and_says_what_it_lacks(project, runtime):
    lacking = {"openvino": "conv2d_circular", "opencv": "embedding_bag_2d[mode=sum]"}[runtime]
    flags = ("--torch", "latest", "--exporter", "dynamo", "--runtime", runtime, "--probes", 4, "--no-workarounds")
    done = project.harness("check", TINY, lacking, *flags)
    assert {cell["case"]: cell["status"] for cell in done.cells()} == {"tiny": "pass", lacking: "unsupported"}


@pytest.mark.optional
@pytest.mark.parametrize(
    ("runtime", "case", "node"),
    [("openvino", "avg_pool_ceil_mode", "AveragePool"), ("opencv", "index_split_axes", "GatherND")],
)
def test_each_is_blamed_with_a_script(project, runtime, case, node):
    cell = project.harness("explain", case, "--torch", "latest", "--exporter", "dynamo", "--runtime", runtime).cell()
    assert (cell["blame"]["party"], cell["blame"]["node"]) == ("runtime", node)
    assert cell["explanation"]["repro"]["path"]
