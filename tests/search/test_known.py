"""Which expectations explain the failure of a drawn model."""

import pytest

from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.search.known import Explanations
from harness.search.strategies import Tensor, functional

OF_CASES = """
[[known]]
status = "mismatch"
cause = "wrong values"
reason = "of one case"
where = [{ case = ["avg_pool*"] }, { runtime = ["ort"] }]

[[known]]
status = "unsupported"
cause = "TVM lacks Loop"
reason = "of an error"
where = [{ case = ["other"], torch = ">=2.0" }]

[[known]]
status = "export_error"
reason = "of any error in one case"
where = [{ case = ["avg_pool*"] }]
"""
OF_DRAWS = """
[[known]]
status = "mismatch"
cause = "wrong values"
reason = "of a label"
where = [{ case = ["avg_pool*[*divisor_override=*]"] }]
"""


@pytest.mark.parametrize(
    ("arguments", "torch", "status", "cause", "reason"),
    [
        ({"ceil_mode": True}, "2.16.0", "mismatch", "wrong values", None),
        ({"divisor_override": 2}, "2.16.0", "mismatch", "wrong values", "of a label"),
        ({"divisor_override": 2}, "2.16.0", "mismatch", "wrong shape", None),
        ({}, "2.16.0", "unsupported", "TVM lacks Loop", "of an error"),
        ({}, "1.12.0", "unsupported", "TVM lacks Loop", None),
        ({}, "2.16.0", "unsupported", "TVM lacks If", None),
        ({}, "2.16.0", "export_error", "anything", None),
    ],
)
def test_only_an_errors_words_or_a_draws_label_make_a_failure_known(tmp_path, arguments, torch, status, cause, reason):
    (tmp_path / "_search").mkdir()
    (tmp_path / "pool.toml").write_text(OF_CASES)
    (tmp_path / "_search" / "pool.toml").write_text(OF_DRAWS)
    draw = functional("avg_pool2d", Tensor(shape=(1, 2, 2)), kernel_size=2, **arguments)
    setting = {"torch": torch, "exporter": "dynamo", "export_type": ExportType.ONNX, "runtime": "ort"}
    rest = dict.fromkeys(("variant", "opset_requested", "opset", "stage", "mode", "aten_ops", "cached")) | {
        "detail": ""
    }
    cell = Cell(file="found.py", case=draw.function, status=Status(status), cause=cause, **setting, **rest)
    known = Explanations(tmp_path / "_search" / "pool.py").of(draw, cell)
    assert (known and known.reason) == reason


def test_an_issue_that_finds_its_own_cells_explains_an_error_of_a_draw(tmp_path):
    (tmp_path / "_search").mkdir()
    issue = '[[issue]]\nid = "loop"\nreason = "No Loop."\nstatus = "unsupported"\ncause = "TVM lacks Loop"\n'
    (tmp_path / "_issues.toml").write_text(issue + 'runtime = ["tvm"]\n')
    explanations, draw = Explanations(tmp_path / "_search" / "any.py"), functional("relu", Tensor(shape=(1,)))
    where = {"file": "f.py", "case": "c", "torch": "2.16.0", "exporter": "dynamo", "runtime": "tvm"}
    where |= dict.fromkeys(("variant", "opset_requested", "opset", "stage", "mode", "aten_ops", "cached")) | {
        "detail": ""
    }
    known = [
        explanations.of(draw, Cell(**where, export_type=ExportType.ONNX, status=Status.UNSUPPORTED, cause=cause))
        for cause in ("TVM lacks Loop", "TVM lacks If")
    ]
    assert [each and each.issue for each in known] == ["loop", None]
