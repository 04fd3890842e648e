"""What the commands print of given results."""

import os
import subprocess
import sys

from harness.results.storage import save
from harness.terminal.console import as_text
from harness.terminal.summary import print_totals
from tests.results.invented import cell, results


def test_a_cell_at_another_opset_is_no_pass_and_stays_in_the_rate():
    moved = {"opset_requested": 17, "opset": 18}
    ran = results(cell("plain"), cell("right", **moved), cell("wrong", status="mismatch", **moved))
    (row,) = [line for line in as_text(lambda out: print_totals(out, ran)).splitlines() if "torchscript" in line]
    assert " ".join(row.split()) == "1.12.0 torchscript ort 1/3 1 mismatch, 1 at another opset"


def test_a_character_that_the_output_cannot_encode_is_escaped(tmp_path):
    save(results(cell(status="export_error", detail="step 1 \N{CROSS MARK}")), tmp_path / "old")
    save(results(cell()), tmp_path / "new")
    command = [sys.executable, "-m", "harness", "diff", tmp_path / "old", tmp_path / "new"]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "cp1252:surrogateescape"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert rb"step 1 \u274c" in done.stdout
