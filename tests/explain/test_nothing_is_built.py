"""A standalone script is not worth an environment of several GB that nobody asked for."""

from click.testing import CliRunner

from harness.cli import harness
from harness.environments import combined

MODEL = """
    import torch

    def softplus():
        return torch.nn.Softplus(threshold=1), 2 + torch.rand(4)
"""


def test_explain_gives_the_party_and_names_the_flag_that_would_add_the_script(project, monkeypatch):
    built = []
    project.write("model.py", MODEL)
    monkeypatch.setattr(combined, "is_built", lambda spec: False)
    monkeypatch.setattr(combined, "ensure", built.append)
    with project.entered():  # `project.harness` would give the flag
        flags = ["--torch", "1.12", "--runtime", "ort", "--probes", "0", "-j1"]
        done = CliRunner().invoke(harness, ["explain", "model.py", *flags])
    assert (done.exit_code, built) == (0, [])
    assert "--build-for-scripts" in done.output
    assert "exporter is at fault" in done.output
