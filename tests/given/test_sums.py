"""Sums inside float16 nodes: a warning where the answer is right, and the cause where a target overflows."""

import json
from pathlib import Path

import pytest

from harness.judge.overflow import TARGETS
from harness.verify import ranges

HALF_MODELS = """
    import torch

    class Mean(torch.nn.Module):
        def forward(self, x):
            return x.mean(-1), torch.softmax(x[:, :4] @ x[:, :4].T, -1)

    def loud():
        return Mean(), *[(torch.full((2, 8192), value).half(),) for value in (1.0, 20.0)]

    def sound():
        return Mean(), *[(torch.full((2, 8192), value).half(),) for value in (1.0, 2.0)]
"""


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    project.write("models.py", HALF_MODELS)
    python_of("ort", Path(__file__).with_name("make_sums.py"), cwd=project.folder)
    return project


def compared(files, name, *flags):
    return files.harness("compare", f"{name}.onnx", f"{name} half.onnx", "--inputs", f"{name}.npz", *flags)


def everything_found(files, name, *flags):
    """The verdict names few nodes, so listen in. Return the input's result, and the first peak of each node."""
    heard, annotated = [], ranges._annotated

    def listening(meeting, at, result, measured):
        heard.append((result, measured))
        return annotated(meeting, at, result, measured)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranges, "_annotated", listening)
        done = compared(files, name, *flags)
    assert heard, done.out + done.err
    result, measured = heard[0]
    assert measured.failure is None
    return result, {peak.node.split()[-1]: peak for peak in reversed(measured.past)}


@pytest.mark.parametrize("name", ["loud", "new", "old"])
def test_each_sum_has_the_size_that_numpy_gives_and_sound_nodes_have_none(files, name):
    expected = json.loads((files.folder / "sums.json").read_text())[name]
    _, peaks = everything_found(files, name)
    assert {key: (peak.quantity.value, peak.size) for key, peak in peaks.items()} == {
        key: (quantity, pytest.approx(size, rel=1e-3)) for key, (quantity, size) in expected.items()
    }


def test_a_right_file_passes_with_the_node_the_size_and_the_flag(files):
    done = compared(files, "mean")
    (warning,) = done.cell()["warnings"]
    assert (done.code, done.cell()["status"]) == (0, "pass")
    assert "a sum inside the ReduceMean node mean reaches 1.64e+05" in warning
    assert "add --runtime ort:webgpu to" in warning
    assert "may overflow" in done.out


def test_inputs_that_compare_enlarges_raise_no_alarm(files):
    cell = files.harness("compare", "length.onnx", "length half.onnx").cell()
    assert (cell["status"], cell.get("warnings")) == ("pass", None)


@pytest.mark.parametrize(("model", "is_at_risk"), [("loud", True), ("sound", False)])
def test_a_model_that_is_float16_itself_is_measured_on_its_examples_alone(files, model, is_at_risk):
    flags = "--torch", "latest", "--exporter", "torchscript", "--runtime", "ort"
    cell = files.harness("check", f"models.py:{model}", *flags).cell()
    assert cell["status"] == "pass"
    risks = [warning for warning in cell.get("warnings", ()) if "float16" in warning]
    assert ["on example 2, a sum inside" in risk for risk in risks] == [True] * is_at_risk


@pytest.mark.optional
@pytest.mark.parametrize("name", ["loud", "new"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_runtime_is_named_for_just_the_nodes_that_overflow_in_it(files, target, name):
    result, peaks = everything_found(files, name, "--runtime", target)
    wrong = {finding.output.split("'")[1] for finding in result.by_output if finding.status.failed}
    in_another_order = {"turning_matmul", "turning_total"}
    assert wrong - in_another_order == {key for key, peak in peaks.items() if target in peak.shown_by}


@pytest.mark.optional
def test_the_mismatch_of_a_target_names_the_node(files):
    cell = compared(files, "mean", "--runtime", "ort:webgpu").cell()
    assert cell["status"] == "mismatch"
    assert "a sum inside the ReduceMean node mean" in cell["detail"]
