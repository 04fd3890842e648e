import shlex

from harness.results.records import CaseRecord
from harness.results.rerun import rerun_command
from tests.results.invented import cell, environment


def test_a_catalogue_case_is_run_by_name():
    command = rerun_command(cell("norm[groups=4]"), CaseRecord(source="", line=1, catalogue="builtin"), {})
    assert command == (
        "harness run 'norm[groups=4]' --torch 1.12.0 --exporter torchscript --export-type ONNX --opset default"
        " --runtime ort"
    )


def test_another_catalogue_is_named():
    command = rerun_command(cell(), CaseRecord(source="", line=1, catalogue="my cases"), {})
    assert shlex.split(command)[:5] == ["harness", "run", "pool", "--cases", "my cases"]


def test_a_model_is_checked_with_the_packages_of_both_environments():
    environments = {
        "torch": environment("1.12.0", requirements=("transformers<5",)),
        "ort": environment("1.12.0", requirements=("onnxruntime>=1.20", "transformers<5")),
    }
    model = cell(file="it's $HOME/m.py", opset_requested=11, environments=("torch", "ort"))
    words = shlex.split(rerun_command(model, CaseRecord(source="", line=1), environments))
    assert words[:3] == ["harness", "check", "it's $HOME/m.py:pool"]
    assert " ".join(words[-8:]) == "--opset 11 --runtime ort --with transformers<5 --with onnxruntime>=1.20"


def test_a_given_tolerance_is_given_again():
    assert rerun_command(cell(), CaseRecord(source="", line=1, rtol=0.0, atol=5e-7), {}).endswith(
        " --rtol 0.0 --atol 5e-07"
    )
