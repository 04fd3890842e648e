"""A graph and its reference, each run on its own state."""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DRIFTS = "the graph drifts on its own state"
QUICK = ("--torch", "latest", "--runtime", "ort", "--probes", 0)
EXPORTED = (*QUICK, "--exporter", "torchscript")


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    shutil.copy(HERE / "models.py", project.folder)
    python_of("latest", HERE / "make_files.py", "export", cwd=project.folder)
    python_of("ort", HERE / "make_files.py", "convert", cwd=project.folder)
    return project


def check_half(files, model, *flags, command="check"):
    return files.harness(command, f"models.py:{model}", "--onnx", f"{model} half.onnx", *QUICK, *flags)


def test_a_level_that_stalls_in_float16_is_no_pass_and_its_growth_is_shown(files):
    done = check_half(files, "loudness", command="explain")
    cell = done.cell()
    assert (cell["status"], cell["cause"], cell["blame"]["party"]) == ("mismatch", DRIFTS, "unknown")
    assert (cell["drift"]["steps"], cell["drift"]["ends"][0]) == (4096, 8)
    errors = cell["drift"]["growth"][0]["errors"]
    assert errors[0] < 0.01
    assert max(errors) > 0.1
    assert "by step 64" in done.out


def test_the_length_of_the_stream_and_a_tolerance_decide(files):
    done = check_half(files, "loudness", "--steps", 10, "--verbose")
    assert (done.code, done.cell()["drift"]["steps"]) == (0, 10)
    assert "As a stream" in done.out
    assert check_half(files, "loudness", "--steps", 500, "--atol", 2).code == 0
    assert check_half(files, "loudness", "--steps", 500, "--min-snr", 40).cell()["cause"] == DRIFTS


def test_a_reference_that_parts_from_itself_blames_nobody(files):
    cell = check_half(files, "chaos", "--steps", 200).cell()
    assert cell["status"] == "pass", cell["detail"]
    assert all(growth["unjudged"] and max(growth["errors"]) > 0.1 for growth in cell["drift"]["growth"])


def test_state_in_a_tuple_is_pointed_out_and_the_flags_that_are_named_step_it(files):
    done = check_half(files, "lstm")
    flags = ["--state", "hc_0=output_1", "--state", "hc_1=output_2"]
    assert done.code == 0
    assert done.cell()["warnings"][0].endswith(" ".join(flags))
    cell = check_half(files, "lstm", *flags, "--probes", 8, "--steps", 300).cell()
    assert (cell["status"], cell["probes"]["steps"], cell["drift"]["steps"]) == ("pass", 8, 300)
    assert not any("--state" in warning for warning in cell.get("warnings", ()))


def test_a_model_without_state_is_left_alone(files):
    done = files.harness("check", "models.py:stateless", *EXPORTED)
    assert (done.code, "--state" in done.out, "drift" in done.cell()) == (0, False, False)


def test_a_bias_too_small_for_one_step_is_caught_in_float32(files):
    assert (
        files.harness("check", "models.py:leaks", *EXPORTED, "--steps", 2500, "--no-workarounds").cell()["cause"]
        == DRIFTS
    )


def test_a_step_that_is_wrong_by_itself_is_no_drift(files):
    cell = files.harness("check", "models.py:wrong_late", *EXPORTED, "--steps", 200, "--no-workarounds").cell()
    assert cell["cause"] == "wrong values"
    assert cell["detail"].startswith("step 128 of the stream, output 'y'")


def test_a_stream_that_was_asked_for_and_cut_short_is_no_pass(files):
    cell = files.harness("check", "models.py:short_table", *EXPORTED, "--steps", 100).cell()
    assert cell["status"] == "inconclusive"
    assert "ended after 20 steps, since PyTorch rejects the next" in cell["detail"]


@pytest.mark.parametrize(
    ("pair", "said"),
    [("hc0=output_1", "hc_0"), ("hc_0=outptu_1", "output_1"), ("hc_0=output_0", "cannot be fed"), ("hc_0", "INPUT=")],
)
def test_a_wrong_pair_is_refused_and_nothing_is_shipped(files, pair, said):
    done = files.harness("export", "models.py:lstm", "--out", "shipped.onnx", *EXPORTED, "--state", pair)
    assert (done.code, (files.folder / "shipped.onnx").exists()) == (2, False)
    assert said in done.err


def test_two_files_are_compared_as_a_stream_once_their_state_is_named(files):
    pair = ("compare", "loudness.onnx", "loudness half.onnx")
    assert files.harness(*pair).cell()["warnings"][0].endswith("--state state=next_state")
    hidden = files.harness(
        "compare", "loudness.onnx", "half inside.onnx", "--state", "state=next_state", "--steps", 999
    )
    assert hidden.cell()["cause"] == DRIFTS  # though ONNX Runtime skips the casts on the CPU
    assert files.harness(*pair, "--state", "state=nothing").code == 2
    sound = files.harness("compare", "lstm.onnx", "lstm half.onnx", "--state", "h=hn,c=cn", "--steps", 100)
    assert (sound.code, sound.cell()["drift"]["steps"]) == (0, 100)


def test_the_state_fix_takes_an_argument_called_state_and_real_inputs(files):
    flags = ("--inputs", "models.py:chunks", "--state", "state=output_1", "--steps", 20)
    cell = files.harness("check", "models.py:activity", *EXPORTED, *flags).cell()
    assert [workaround["kind"] for workaround in cell["workarounds"]] == ["state"]
    assert "kept_state_context" in cell["workarounds"][0]["call"]


UNNAMED = """
import torch

class Net(torch.nn.Module):
    def __init__(self, recurs):
        super().__init__()
        self.recurs = recurs

    def forward(self, a, b):
        return a + b, a * b if self.recurs else -a

def plain():
    return Net(False), (torch.randn(2, 3), torch.randn(2, 3))

def recurrent():
    return Net(True), (torch.randn(2, 3), torch.randn(2, 3))

def helper():
    return torch.randn(2, 3), torch.randn(2, 3)
"""


def test_an_unnamed_output_is_only_state_if_it_comes_of_that_input_and_a_helper_is_no_model(new_project):
    project = new_project()
    (project.folder / "unnamed.py").write_text(UNNAMED)
    done = project.harness("check", "unnamed.py", "--torch", "1.12", "--runtime", "ort", "--probes", 0)
    assert [line.split(": ")[0] for line in done.out.splitlines() if "--state b=" in line] == [
        "Note on unnamed.py:recurrent"
    ]
    assert "rename it `_helper`, or name your model as unnamed.py:NAME" in done.err
