"""A model file inside a script that has neither the harness nor the file's package."""

import subprocess
import sys

import pytest

from harness.diagnose.repro.user_source import standalone_text

MODEL = """\
from __future__ import annotations

{importing}
from ._shared import double

@{mark}(
    tags=["quick"],
)
def net() -> Unknown:
    return double(21)

if __name__ == "__main__":
    raise SystemExit("it ran as a program")
"""


@pytest.mark.parametrize(
    ("importing", "mark"), [("import harness", "harness.case"), ("from harness import case", "case")]
)
def test_it_runs_without_our_marks_and_with_its_neighbour(tmp_path, importing, mark):
    (tmp_path / "_shared.py").write_text("from __future__ import annotations\ndef double(x):\n    return 2 * x\n")
    (tmp_path / "model.py").write_text(MODEL.format(importing=importing, mark=mark))
    script = standalone_text(tmp_path / "model.py") + "print(net())"
    done = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")
