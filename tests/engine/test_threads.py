"""A runtime that disagrees with itself. A real race comes and goes, so these plant one in the real ORT's answers."""

import hashlib
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from harness.facts import SavedTensor
from harness.graphs import running

MODEL = """
import torch

def tiny():
    return torch.nn.Tanh(), torch.randn(4)
"""


@pytest.fixture
def check_with_a_race(project, monkeypatch):
    """On the default threads, one answer of the many has an element that is off by a factor."""
    run_graph = running.run_graph

    def check(factor, command="check"):
        def racing(session, graph, runtime, examples, repeats=None, **more):
            ran = run_graph(session, graph, runtime, examples, repeats, **more)
            if not (repeats and repeats.threads):
                return ran
            first = ran.value.runs[0]
            assert first.repeated.runs >= repeats.fewest
            values = np.fromfile(ran.folder / first.outputs[0].digest, np.float32) * np.float32([1, factor, 1, 1])
            digest = hashlib.sha256(values.tobytes()).hexdigest()
            values.tofile(ran.folder / digest)
            repeated = replace(first.repeated, answers=2, highest=(SavedTensor("float32", (4,), digest),))
            return msgspec.structs.replace(
                ran, value=replace(ran.value, runs=(replace(first, repeated=repeated), *ran.value.runs[1:]))
            )

        monkeypatch.setattr(running, "run_graph", racing)
        project.write("tiny.py", MODEL)
        return project.harness(command, "tiny.py", "--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort")

    return check


def test_one_wrong_answer_among_many_is_the_runtimes_mismatch(check_with_a_race):
    cell = check_with_a_race(0.5, "explain").cell()
    assert (cell["status"], cell["cause"]) == ("mismatch", "the runtime disagrees with itself")
    assert (cell["difference"]["index"], cell["blame"]["party"]) == ([1], "runtime")


def test_a_difference_in_the_last_bit_passes_and_is_said(check_with_a_race):
    cell = check_with_a_race(1 + 2**-22).cell()
    assert cell["status"] == "pass"
    assert "does not repeat its answer bit for bit" in cell["warnings"][0]
