"""pytest loads the plugin in every project, also in one that has a `harness` of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT, MODULE = [str(Path(sys.executable).with_name("pytest"))], [sys.executable, "-m", "pytest"]
USES_ITS_OWN = "import harness\n\ndef test_own():\n    assert harness.OWN\n"
USES_THE_FIXTURE = "def test_fixture(onnx_conforms):\n    assert callable(onnx_conforms)\n"


def run(command, folder, **environ):
    done = subprocess.run([*command, "-q"], cwd=folder, env={**os.environ, **environ}, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("own", "command", "environ"),
    [
        ("harness.py", SCRIPT, {}),  # pytest puts the folder of conftest.py on the path
        ("harness/__init__.py", MODULE, {}),
        ("src/harness.py", SCRIPT, {"PYTHONPATH": "src"}),
    ],
)
def test_a_project_keeps_its_own_harness(tmp_path, own, command, environ):
    files = {own: "OWN = True\n", "conftest.py": "", "tests/test_own.py": USES_ITS_OWN + USES_THE_FIXTURE}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    said = run([*command, "-W", "error"], tmp_path, **environ)
    assert "1 passed, 1 error" in said
    assert f"here {tmp_path / own} has that name" in said


@pytest.mark.parametrize(
    ("flags", "environ", "outcome"),
    [
        (["-p", "no:harness"], {}, "fixture 'onnx_conforms' not found"),
        (["-p", "pytest_onnx_conforms"], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, "1 passed"),
    ],
)
def test_the_plugin_can_be_turned_off_and_on_by_name(tmp_path, flags, environ, outcome):
    (tmp_path / "test_it.py").write_text(USES_THE_FIXTURE)
    assert outcome in run([*MODULE, *flags], tmp_path, **environ)
