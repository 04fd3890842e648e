"""Each planted fault gets its own status, in one run that all the other cells survive."""

from pathlib import Path

import psutil
import pytest

from tests.deadlines import timed_out

PLANTED = Path(__file__).parent.parent / "models" / "planted.py"
FLAGS = ("--torch", "1.12", "--exporter", "torchscript")


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().launch("check", PLANTED, *FLAGS, "--memory", "1G")


@pytest.mark.parametrize(
    ("case", "status", "stage", "words"),
    [
        ("healthy", "pass", None, ""),
        ("changed_weight", "mismatch", "compare", "values differ"),
        ("changed_shape", "mismatch", "compare", "got shape [1, 2, 3], PyTorch gives [2, 3]"),
        ("changed_dtype", "mismatch", "compare", "got dtype float64, PyTorch gives float32"),
        ("dropped_output", "mismatch", "compare", "got 1 outputs, PyTorch gives 2"),
        ("nan_for_a_number", "mismatch", "compare", "got nan at"),
        ("baked_value", "mismatch", "compare", "example 2"),
        ("killed_job", "crash", "export", "SIGKILL"),
        ("killed_worker", "crash", "export", "SIGKILL"),
        ("segfault_in_eager", "crash", "eager", "SIGSEGV"),
        ("exits", "crash", "eager", "sys.exit(0) was called at planted.py:"),
        ("exits_without_a_word", "crash", "export", "status 0 and no result"),
        ("too_much_memory", "crash", "export", "memory cap of 1 GB"),
        ("floods_and_reads", "pass", None, ""),
        ("leaves_children", "pass", None, ""),
        ("random_output", "pass", None, ""),
        ("unseeded_weights", "inconclusive", "compare", "another answer each time"),
        ("draws_without_using", "pass", None, ""),
    ],
)
def test_the_fault_is_named(done, case, status, stage, words):
    cell = done.cell(case=case, runtime="ort")
    assert (cell["status"], cell["stage"]) == (status, stage), cell["detail"]
    assert words in cell["detail"]
    if case != "random_output":  # TVM has no random operators
        assert done.cell(case=case, runtime="tvm")["status"] == status


def test_a_hang_is_a_timeout_that_the_next_model_survives(project):
    targets = (f"{PLANTED.with_name('hanging.py')}:hang", f"{PLANTED}:healthy")
    expected = {"hang": ("timeout", "export"), "healthy": ("pass", None)}
    done, seconds = timed_out(project, "check", *targets, *FLAGS, "-j", 1, expected=expected)
    assert done.code == 1
    for runtime in ("ort", "tvm"):
        assert f"deadline of {seconds} s" in done.cell(case="hang", runtime=runtime)["detail"]


def test_faults_are_findings_and_their_noise_stays_out(done):
    assert done.code == 1
    assert '"end"' not in done.out + done.err
    assert "\x1b" not in done.out + done.err


def test_the_exporters_warning_stays_with_the_cell(done):
    assert "TracerWarning (planted.py:" in " ".join(done.cell(case="baked_value", runtime="ort")["warnings"])


def test_no_child_outlives_its_job(done):
    children = (done.folder.parent.parent / "children").read_text().split()
    assert children
    assert not [pid for pid in children if psutil.pid_exists(int(pid))]
