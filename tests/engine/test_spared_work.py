"""Work that a user's model is spared: builds, runs with noise and a second exporter. No catch may go with it."""

import signal
import threading

import msgspec
import psutil
import pytest

from harness import progress, wire
from harness.runner.pool import Pool
from tests.engine.test_stopping import running, until

OLD = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort")
LARGE = """
    import torch

    class Wide(torch.nn.Module):
        def __init__(self, fault):
            super().__init__()
            self.first, self.second, self.fault = torch.nn.Linear(8, 200), torch.nn.Linear(200, 500), fault
            self.unused = torch.nn.Embedding(1100, 1000)  # which makes it count as large

        def forward(self, x):
            out = self.second(torch.tanh(self.first(x)))
            return self.fault(out) if torch.onnx.is_in_onnx_export() else out

    def made(fault):
        return Wide(fault), torch.randn(2, 8), torch.randn(3, 8)

    sound = lambda: made(lambda out: out)
    one_element = lambda: made(lambda out: out * (1 + 0.01 * (torch.arange(500) == 7)))
    late_rows = lambda: made(lambda out: out * (1 + 0.001 * (torch.arange(out.shape[0]) > 5))[:, None])
"""


@pytest.fixture
def noise_runs(monkeypatch):
    """For each input that got runs with noise, how many."""
    counts, perform = [], Pool.perform

    def counting(self, role, call, *arguments):
        reply = perform(self, role, call, *arguments)
        if call.handler.endswith("measuring.measure"):
            spreads = wire.unpacked(msgspec.json.decode(reply.value))
            counts.extend(spread.runs or call.positional[3].runs for spread in spreads)
        return reply

    monkeypatch.setattr(Pool, "perform", counting)
    return counts


def test_a_large_model_gets_only_the_runs_with_noise_that_explain_its_answer(project, noise_runs):
    project.write("m.py", LARGE)
    done = project.harness("check", "m.py:sound", *OLD, "--probes", 4)
    assert (done.code, done.cell()["probes"]["ran"]) == (0, 4)
    assert 0 < len(noise_runs) <= 6
    assert sum(noise_runs) < 4 * len(noise_runs)


@pytest.mark.parametrize(("model", "on_a_probe"), [("one_element", False), ("late_rows", True)])
def test_a_small_fault_of_a_large_model_is_judged_on_all_the_runs(project, noise_runs, model, on_a_probe):
    project.write("m.py", LARGE)
    cell = project.harness(
        "check", f"m.py:{model}", *OLD, "--probes", 8, "--bound", "x.0=1..12", "--no-workarounds"
    ).cell()
    assert (cell["status"], "failed" in cell.get("probes", {})) == ("mismatch", on_a_probe)
    assert 16 in noise_runs


COUNTED = """
    import os, subprocess, sys, time, torch

    def net():
        with open("builds", "a") as log:
            log.write(f"{os.getpid()}\\n")
        if os.path.exists("spawn"):
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open("children", "a") as log:
                log.write(f"{child.pid}\\n")
        if os.path.exists("hang"):
            time.sleep(600)
        return torch.nn.Linear(3, 2), torch.randn(2, 3), torch.randn(4, 3)
"""


def test_a_model_is_built_once_for_all_its_jobs_and_once_more_to_see_that_it_repeats(project):
    project.write("m.py", COUNTED)
    assert project.harness("check", "m.py", *OLD).cell()["status"] == "pass"
    assert len((project.folder / "builds").read_text().split()) == 2


def test_a_build_that_starts_a_process_is_judged_and_leaves_none(project):
    project.write("m.py", COUNTED)
    project.write("spawn", "")
    assert project.harness("check", "m.py", *OLD, "--probes", 0).cell()["status"] == "pass"
    assert not any(map(psutil.pid_exists, map(int, (project.folder / "children").read_text().split())))


def test_a_build_that_hangs_ends_with_a_controller_that_is_killed(project):
    project.write("m.py", COUNTED)
    project.write("hang", "")
    process = project.start("check", "m.py", *OLD, "-j", 1)
    until((project.folder / "builds").exists)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    until(lambda: not running(descendants))
    assert len(descendants) > 2


BY_EXPORTER = """
    import torch

    class Net(torch.nn.Module):
        def __init__(self, error):
            super().__init__()
            self.error = error

        def forward(self, x):
            return x + (self.error if torch.compiler.is_compiling() else 1.0)

    sound = lambda: (Net(1.0), torch.randn(2))
    wrong_under_dynamo = lambda: (Net(2.0), torch.randn(2))
"""


@pytest.mark.parametrize(
    ("model", "tried"),
    [("sound", {"dynamo": "pass"}), ("wrong_under_dynamo", {"dynamo": "mismatch", "torchscript": "pass"})],
)
def test_export_tries_a_second_exporter_only_if_the_first_leaves_something_to_wish(project, model, tried):
    project.write("m.py", BY_EXPORTER)
    done = project.harness("export", f"m.py:{model}", "--out", "m.onnx", "--report", "report", "--probes", 2)
    done.folder = project.folder / "report"
    assert ("mismatch" in done.out) == ("mismatch" in tried.values())
    assert (done.code, {cell["exporter"]: cell["status"] for cell in done.cells()}) == (0, tried)


def test_in_a_pipe_progress_names_the_stage_even_while_nothing_ends(monkeypatch):
    lines, said = [], threading.Event()
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    monkeypatch.setattr(progress, "say", lambda line: "3/38" in line and (lines.append(line), said.set()))
    with progress.working("torch 2.16.0", 2), progress.working("judging 38 probes", 38) as task:
        task.update(advance=3)
        assert said.wait(30)
    assert lines[0] == "torch 2.16.0: 0/2 | judging 38 probes: 3/38"
