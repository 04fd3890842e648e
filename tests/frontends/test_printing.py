"""What the commands print of given results."""

from harness.terminal.console import as_text
from harness.terminal.summary import print_totals
from tests.results.invented import cell, results


def test_a_cell_at_another_opset_is_no_pass_and_stays_in_the_rate():
    moved = {"opset_requested": 17, "opset": 18}
    ran = results(cell("plain"), cell("right", **moved), cell("wrong", status="mismatch", **moved))
    (row,) = [line for line in as_text(lambda out: print_totals(out, ran)).splitlines() if "torchscript" in line]
    assert " ".join(row.split()) == "1.12.0 torchscript ort 1/3 1 mismatch, 1 at another opset"
