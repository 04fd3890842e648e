import collections
import shutil
import subprocess
import sys

import pytest

from harness.environments import build
from harness.environments.matrix import Matrix
from harness.environments.pythons import find_python
from harness.environments.specs import constant_spec, torch_spec
from harness.errors import BrokenEnvironmentError
from harness.results.rerun import rerun_in
from harness.results.storage import load

TINY = "import torch\ndef tiny():\n    return torch.nn.Linear(4, 2), torch.randn(2, 4)\n"


def test_two_processes_build_once_over_a_half_built_folder(project, tmp_path):
    debris = tmp_path / "environments" / constant_spec("onnx").folder_name / "debris"
    debris.parent.mkdir(parents=True)
    debris.touch()
    processes = [project.start("env", "create", "onnx", HARNESS_HOME=str(tmp_path)) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], said
    assert said.count("GB to download") == 1
    assert not debris.exists()
    assert "Removed onnx" in project.harness("env", "remove", "ONNX", HARNESS_HOME=str(tmp_path)).out
    assert not debris.parent.exists()


def test_a_variant_can_be_removed_alone(project, tmp_path):
    plain, variant = (tmp_path / "environments" / torch_spec("1.12.0", added).folder_name for added in ([], ["timm"]))
    for folder in (plain, variant):
        folder.mkdir(parents=True)
    project.harness("env", "remove", "1.12", "--with", "timm", HARNESS_HOME=str(tmp_path))
    assert (plain.exists(), variant.exists()) == (True, False)


def test_a_small_disk_is_refused_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path))
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: collections.namedtuple("Usage", "free")(10**9))
    with pytest.raises(BrokenEnvironmentError, match=r"needs about 1\.7 GB.* 1\.0 GB free.*UV_TORCH_BACKEND=cpu"):
        build.ensure(torch_spec("1.12.0"))
    assert build.folders() == []


def test_python_is_found_behind_a_failing_shim(tmp_path, monkeypatch):
    real, behind, shim = find_python("3.10"), tmp_path / "versions/3.10.1/bin/python", tmp_path / "python3.10"
    behind.parent.mkdir(parents=True)
    behind.symlink_to(real)
    shim.write_text("#!/bin/sh\nexit 127\n")
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    assert find_python("3.10") == (behind if sys.version_info[:2] != (3, 10) else real)


@pytest.fixture
def own(project):
    """A virtual environment of the user's, which borrows torch 1.12."""
    borrowed = build.ensure(torch_spec("1.12.0"))
    subprocess.run([borrowed.python, "-m", "venv", "--without-pip", project.folder / "venv"], check=True)
    (site,) = project.folder.glob("venv/lib/*/site-packages")
    (site / "torch.pth").write_text(str(next(borrowed.folder.glob("lib/*/site-packages"))))
    project.write("tiny.py", TINY)
    return site


def test_the_users_own_environment_is_used_and_not_modified(project, own):
    (own / "sitecustomize.py").write_text("print('a greeting at start-up')")
    before = sorted((project.folder / "venv").rglob("*"))
    done = project.harness("check", "tiny.py", "--python", "venv", "--runtime", "ort")
    assert done.cell(status="pass")["torch"] == "1.12.0"
    assert done.values("variant") == {"local"}
    results = load(done.folder / "results.json")
    assert "harness check tiny.py:tiny --python venv/bin/python " in rerun_in(results, results.cells[0])
    assert sorted((project.folder / "venv").rglob("*")) == before


def test_a_broken_environment_is_our_error_and_no_export_error(project, own):
    sabotage = (
        "import sys\nif 'boot' in sys.argv[0]:\n    import torch\n    torch.onnx.export = lambda *a, **k: 1 / 0\n"
    )
    (own / "sitecustomize.py").write_text(sabotage)
    done = project.harness("check", "tiny.py:tiny", "--python", "venv", "--exporter", "torchscript")
    assert (done.code, "fails on a trivial model: ZeroDivisionError" in done.err) == (2, True)
    assert [cell for cell in done.results["cells"] if cell["status"] != "harness_error"] == []


@pytest.mark.history
def test_with_steps_back_to_a_release_that_works_with_this_torch(monkeypatch):
    monkeypatch.setattr(Matrix, "limits", lambda self, version: [])
    environment = build.ensure(torch_spec("1.13.1", ["transformers>=4"]))
    try:
        sees_torch = "import transformers; assert transformers.is_torch_available()"
        subprocess.run([environment.python, "-c", sees_torch], check=True)
    finally:
        build.remove(environment.folder)


def test_a_release_that_does_not_exist_costs_only_its_own_cells(project):
    project.write("tiny.py", TINY)
    done = project.harness("check", "tiny.py", "--torch", "1.12,1.12.9", "--runtime", "ort")
    assert (done.code, "torch 1.12.9 did not run" in done.err) == (2, True)
    assert done.cells(status="pass")
