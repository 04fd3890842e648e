"""Old builds of a runtime, which allow newer packages than they work with."""

import subprocess

import pytest

from harness.environments import build
from harness.environments.specs import constant_spec

TINY = "import torch\ndef tiny():\n    return torch.nn.Linear(4, 2), torch.randn(2, 4)\n"
SILENT = "import sys\nprint('the real reason', file=sys.stderr)\nraise ImportError\n"


@pytest.mark.parametrize(
    ("runtime", "requirement"),
    [
        ("ort", "onnxruntime==1.17.3"),  # it needs numpy 1
        pytest.param("ort", "onnxruntime<1.15", marks=pytest.mark.optional),  # and an older Python
        pytest.param("tvm", "apache-tvm==0.25.*", marks=pytest.mark.optional),  # it needs an older apache-tvm-ffi
    ],
)
def test_an_old_build_runs_a_graph(project, runtime, requirement):
    project.write("tiny.py", TINY)
    flags = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", runtime, "--with", requirement)
    done = project.harness("check", "tiny.py", *flags)
    assert (done.code, done.cell()["status"]) == (0, "pass"), done.err
    assert project.harness("env", "create", runtime, "--with", requirement).code == 0


def test_an_empty_import_error_is_never_the_whole_message(project):
    python = build.ensure(constant_spec("onnx")).python
    subprocess.run([python, "-m", "venv", "--without-pip", project.folder / "venv"], check=True)
    (site,) = project.folder.glob("venv/lib/*/site-packages")
    (site / "numpy.pth").write_text(str(next(python.parent.parent.glob("lib/*/site-packages"))))
    project.write(site / "torch.py", SILENT)
    project.write(site / "torch-2.0.1.dist-info" / "METADATA", "Name: torch\nVersion: 2.0.1\n")
    project.write("tiny.py", TINY)
    done = project.harness("check", "tiny.py", "--python", "venv", "--runtime", "ort")
    said = " ".join(done.err.split())
    assert done.code == 2
    assert "raised by `raise ImportError` (torch.py:3). It last printed: the real reason" in said
