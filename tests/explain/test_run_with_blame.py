"""`harness run --blame` and `--explain`, on cases of the catalogue whose parties are known."""

import pytest

FLAGS = "--torch", "1.12", "--export-type", "ONNX", "--opset", "default"


@pytest.mark.parametrize(("flag", "has_script"), [("--blame", False), ("--explain", True)])
def test_each_failure_gets_its_party_and_a_wrong_answer_its_script(project, flag, has_script):
    done = project.harness("run", "softplus_threshold", "lstm_bidirectional", *FLAGS, flag)
    wrong, refused = (
        done.cell(case="softplus_threshold", runtime="ort"),
        done.cell(case="lstm_bidirectional", runtime="tvm"),
    )
    assert (wrong["blame"]["party"], refused["blame"]["party"]) == ("exporter", "runtime")
    assert bool(wrong["explanation"].get("repro")) is has_script
    assert "blame" not in done.cell(case="lstm_bidirectional", runtime="ort")


def test_a_failing_probe_gets_its_party(project):
    project.write(
        "mine.py",
        """
        import torch

        class Branch(torch.nn.Module):
            def forward(self, x):
                return x * 2 if x.shape[0] > 40 else x + 1

        def branch():
            return Branch(), torch.randn(2, 3), torch.randn(5, 3)
        """,
    )
    cell = project.harness("run", "--cases", "mine.py", *FLAGS, "--runtime", "ort", "--probes", 16, "--blame").cell(
        exporter="torchscript"
    )
    assert cell["status"] == "mismatch"
    assert cell["blame"]["party"] == "exporter"
