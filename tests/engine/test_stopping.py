"""Ctrl-C, SIGTERM, SIGKILL and a full disk."""

import collections
import errno
import json
import shutil
import signal
import time

import psutil
import pytest

from harness.api import check
from harness.files import write_atomically

FLAGS = ("--cases", "m.py", "--torch", "1.12", "--export-type", "ONNX", "--runtime", "ort", "-j", 1)
MODELS = """
    import os, time, torch

    def a_quick():
        return torch.nn.ReLU(), torch.randn(2)

    def b_stuck():
        if os.environ.get("STUCK"):
            open("stuck", "w").close()
            time.sleep(600)
        return torch.nn.Tanh(), torch.randn(2)
"""


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def running(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


def stop_midway(project, number):
    project.write("m.py", MODELS)
    process = project.start("run", *FLAGS, STUCK="1")
    until((project.folder / "stuck").exists)
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert descendants
    process.send_signal(number)
    return process, process.communicate()[1], descendants


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_finished_cells_and_leaves_no_process(project, number):
    process, said, descendants = stop_midway(project, number)
    assert (process.returncode, running(descendants)) == (128 + number, [])
    assert "Traceback" not in said
    results = json.loads((project.folder / "reports/latest/results.json").read_text())
    assert [(cell["case"], cell["status"]) for cell in results["cells"]] == [("a_quick", "pass")]
    assert "stopped early" in results["problems"][0]


def test_after_sigkill_no_worker_lives_on_and_the_next_run_resumes(project):
    descendants = stop_midway(project, signal.SIGKILL)[2]
    until(lambda: not running(descendants))
    done = project.harness("run", *FLAGS)
    assert [(cell["status"], cell["cached"]) for cell in done.cells()] == [("pass", True), ("pass", False)]


def test_a_full_disk_is_never_a_librarys_failure(project, monkeypatch):
    monkeypatch.setenv("HARNESS_HOME", project.environ["HARNESS_HOME"])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: collections.namedtuple("Usage", "free")(0))
    with pytest.raises(OSError, match="No space left"):
        check(project.write("m.py", MODELS), torch="1.12")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    write_atomically(tmp_path / "results.json", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="full"):
        write_atomically(tmp_path / "results.json", b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("results.json", b"old")]
