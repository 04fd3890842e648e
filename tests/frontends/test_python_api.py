import subprocess
import sys

import pytest

import harness

MODELS = """
    import torch

    def tiny():
        return torch.nn.Linear(4, 2), torch.randn(1, 4), torch.randn(5, 4)

    class Counts(torch.nn.Module):
        def forward(self, x):
            return x / len(x)

    def by_len():
        return Counts(), torch.randn(2), torch.randn(5)
"""
SETTINGS = '[tool.harness]\ntorch = "1.12"\nruntime = ["ort"]\n'


@pytest.fixture
def inside(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("tests/models.py", MODELS)
    with project.entered():
        yield project


def test_a_verdict_holds_the_cells_and_a_call_that_works(inside):
    verdict = harness.assert_conforms("tests/models.py:tiny", exporter="torchscript", out=None)
    (cell,) = verdict.cells
    assert (cell.torch, cell.runtime, cell.status) == ("1.12.0", "ort", harness.Status.PASS)
    assert 'dynamic_axes={"input": {0: "input_0"}}' in cell.call
    assert "PASS. tests/models.py:tiny passed." in str(verdict)
    assert not (inside.folder / "reports").exists()


def test_our_own_failure_is_raised_and_is_no_verdict(inside):
    with pytest.raises(harness.HarnessError, match="nothing applicable"):
        harness.check("tests/models.py:tiny", exporter="dynamo")
    with pytest.raises(harness.HarnessError, match="top level"):
        harness.check(lambda: None)


def test_an_out_that_cannot_be_written_is_a_wrong_call(inside):
    with pytest.raises(harness.HarnessError, match="cannot write to --out"):
        harness.check("tests/models.py:tiny", out="pyproject.toml/results")


@pytest.mark.slow
def test_a_small_dynamic_axis_is_warned_about(inside):
    (cell,) = harness.check("tests/models.py:tiny", torch="latest", exporter="dynamo").cells
    assert "axis 0 of input is dynamic but has size 1" in cell.warnings[0]


def test_the_fixture_passes_and_fails_a_projects_tests(inside):
    inside.write(
        "tests/test_export.py",
        """
        def test_tiny(onnx_conforms):
            onnx_conforms("models.py:tiny")

        def test_shipped(onnx_conforms):
            onnx_conforms.export("models.py:tiny", "tests/tiny.onnx", probes=0)
            assert onnx_conforms.compare("tiny.onnx", "tiny.onnx", min_cosine=0.9).cells[0].data.count > 1

        def test_by_len(onnx_conforms):
            onnx_conforms("tests/models.py:by_len")
        """,
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 failed, 2 passed" in done.stdout
    assert "example 2, output 1" in done.stdout
