"""What goes wrong beside the comparison itself is said, and is never a library's wrong answer."""

import shutil

import pytest

from harness.runner import session

MODELS = """
    import os
    import torch
    from harness.workers.noise import jitter

    class Sum(torch.nn.Module):
        def forward(self, x):
            return x.sum(1)

    def _cancelling():
        values = torch.randn(4, 4000) * 1000
        return torch.cat([values, -values], 1)

    def rounds():
        return Sum(), _cancelling()

    def our_noise_raises():
        jitter.Jitter.by_position = None
        return Sum(), _cancelling()

    def dies_under_noise():
        jitter.Jitter.by_position = lambda *_: os.abort()
        return Sum(), _cancelling()

    class NeedsGradients(torch.nn.Module):
        def forward(self, x):
            return x + 1 if torch.is_grad_enabled() else os.abort()

    def dies_without_gradients():
        return NeedsGradients(), torch.randn(3)

    class Voice(torch.nn.Module):
        def forward(self, x, noise):
            return x + torch.randn_like(x) * noise

    def quiet_voice():
        return Voice(), (torch.randn(3), torch.tensor(0.0)), (torch.randn(4), torch.tensor(0.0))

    class Clipping(torch.nn.Module):
        def forward(self, x):
            return x / x.max() if x.max() > 1 else x * 1

    def lone_image():
        return Clipping(), torch.rand(50)
"""


@pytest.fixture(scope="module")
def done(new_project):
    project = new_project()
    flags = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort", "--no-workarounds", "--probes", 8)
    return project.harness("check", project.write("models.py", MODELS), *flags, "--bound", "noise=0..0,x=-1e9..1")


@pytest.mark.parametrize(
    ("case", "status", "said"),
    [
        ("rounds", "inconclusive", "rounding alone moves"),
        ("our_noise_raises", "harness_error", "could not measure whether by rounding: sum: TypeError"),
        ("dies_under_noise", "harness_error", "in the runs with noise, the process died of SIGABRT"),
        ("dies_without_gradients", "pass", "under torch.no_grad() the model ends its process"),
        ("quiet_voice", "pass", ""),
        ("lone_image", "pass", ""),
    ],
)
def test_the_status_is_right_and_says_why(done, case, status, said):
    cell = done.cell(case=case)
    assert cell["status"] == status, cell["detail"]
    assert said in " ".join([cell["detail"], *cell.get("warnings", ())])


def test_the_stores_key_follows_every_file_that_a_worker_can_import(tmp_path, monkeypatch):
    package = shutil.copytree(session.WORKERS.parent, tmp_path / "harness", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(session, "WORKERS", package / "workers")
    keys = [session._worker_code.__wrapped__()]
    files = [next(folder.glob("*.py")) for folder in (package / "workers").glob("**/") if any(folder.glob("*.py"))]
    for file in files:
        file.write_text(file.read_text() + "\n")
        keys.append(session._worker_code.__wrapped__())
    assert len(set(keys)) == len(files) + 1 > 5
