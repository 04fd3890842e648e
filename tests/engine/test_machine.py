"""A failure of the machine is the harness's, and is never stored."""

import errno
import os
import resource
import subprocess

import pytest

from harness.environments.build import ensure
from harness.environments.specs import named_spec
from harness.workers.process import machine
from tests.conftest import HARNESS

FLAGS = ("--cases", "m.py", "--torch", "1.12", "--export-type", "ONNX", "--runtime", "ort")
# The variable stands for the machine's state: unlike a file, it is no part of what the store compares.
FAILING = """
    import errno, os, resource, sys, torch, harness

    def fail(how):
        if how == "errno":
            raise OSError(errno.EDQUOT, "in another language")
        if how == "quoted":
            raise RuntimeError("cannot write model.onnx: " + os.strerror(errno.EIO))
        if how == "abort":
            os.write(2, b"libgomp: Thread creation failed: Resource temporarily unavailable")
            os.abort()
        if how == "descriptors":
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
            raise RuntimeError("cannot open a file")
        if how == "swallowed":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
            try:
                with open("large", "wb") as stream:
                    stream.write(bytes(1 << 17))
            except OSError:
                pass

    class Failing(torch.nn.Module):
        def __init__(self, how, exporting):
            super().__init__()
            self.how, self.exporting = how, exporting

        def forward(self, x):
            if os.environ.get("BROKEN") and torch.onnx.is_in_onnx_export() == self.exporting:
                fail(self.how)
            return x + 1

    @harness.case({"how": ["errno", "quoted", "abort", "descriptors", "swallowed"], "exporting": [False, True]})
    def failing(how, exporting):
        return Failing(how, exporting), torch.ones(2)
"""


def test_failures_in_eager_and_in_the_export_are_ours_and_are_not_stored(project):
    project.write("m.py", FAILING)
    broken = project.harness("run", *FLAGS, BROKEN="1")
    assert (broken.code, len(broken.cells(status="harness_error"))) == (2, 10)
    assert all(detail.startswith("this machine failed") for detail in broken.values("detail"))
    assert project.harness("run", *FLAGS).values("status") == {"pass"}


def test_a_graph_that_passes_the_limit_on_file_size_is_not_the_exporters_error(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    ensure(named_spec("torch112")[0])
    project.write("m.py", "import torch\ndef wide():\n    return torch.nn.Linear(1000, 500), torch.ones(1, 1000)\n")
    command = [*HARNESS, "run", *FLAGS]
    done = subprocess.run(command, cwd=project.folder, env=project.environ, preexec_fn=limit, capture_output=True)
    assert (done.returncode, b"File too large (ulimit -f)" in done.stderr) == (2, True), done.stderr
    assert project.harness("run", *FLAGS).cell()["status"] == "pass"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Load model from model.onnx failed:system error number 24", errno.EMFILE),
        ("open file failed because of errno 30 on fopen", errno.EROFS),
        ("libtorch.so: cannot open shared object file: Too many open files", errno.EMFILE),
        ("Load model from model.onnx failed:system error number 13", None),
        ("[Errno 2] No such file or directory: 'weights.pt'", None),
        ("Input/Output types do not match in node 24", None),
    ],
)
def test_native_messages_are_recognised(text, number):
    assert machine.failure_in(text) == (number and os.strerror(number))
