"""Kinds of fault that people have reported get the status that was measured for them."""

from pathlib import Path

import pytest

REPORTED = Path(__file__).parent.parent / "models" / "reported.py"
OLD, NEW = "1.12.0", "2.16.0"
SCRIPT, DYNAMO = "torchscript", "dynamo"
EXPECTED = [
    ("avg_pool_divisor_override", [NEW, "2.1.2"], SCRIPT, "ort", "mismatch"),
    ("avg_pool_divisor_override", [NEW], DYNAMO, "ort", "mismatch"),
    ("avg_pool_divisor_override", [OLD], SCRIPT, "ort", "export_error"),
    ("index_put_accumulate", [OLD, NEW], SCRIPT, "ort", "mismatch"),
    ("index_put_accumulate", [NEW], DYNAMO, "ort", "pass"),
    ("fill_through_view", ["1.13.1", NEW], SCRIPT, "ort", "mismatch"),
    ("fill_through_view", [NEW], DYNAMO, "ort", "pass"),
    ("log_with_epsilon", ["2.11.0", NEW], DYNAMO, "ort", "mismatch"),
    ("log_with_epsilon", [NEW], SCRIPT, "ort", "pass"),
    ("embedding_max_norm", [NEW], SCRIPT, "ort", "mismatch"),
    ("cumsum_int32", [OLD, NEW], SCRIPT, "ort", "mismatch"),
    ("cumsum_int32", [NEW], DYNAMO, "ort", "pass"),
    ("avg_pool_ceil_last_window", [OLD, "1.13.1"], SCRIPT, "ort", "mismatch"),
    ("avg_pool_ceil_last_window", [NEW], DYNAMO, "ort", "pass"),
    ("mean_by_len", [OLD, NEW], SCRIPT, "ort", "mismatch"),
    ("mean_by_len", [NEW], DYNAMO, "ort", "mismatch"),
    ("item_as_factor", [OLD, NEW], SCRIPT, "ort", "mismatch"),
    ("item_as_factor", [NEW], DYNAMO, "ort", "pass"),
    ("floor_divide_negative", [OLD], SCRIPT, "ort", "pass"),
    ("floor_divide_negative", ["1.13.1", NEW], SCRIPT, "ort", "mismatch"),
    ("cumsum_bool", ["1.13.1", NEW], SCRIPT, "ort", "invalid_graph"),
    ("cumsum_bool", [NEW], DYNAMO, "ort", "pass"),
    ("rms_norm_without_keepdim", ["1.13.1"], SCRIPT, "ort", "mismatch"),
    ("rms_norm_without_keepdim", [NEW], DYNAMO, "ort", "mismatch"),
    ("rms_norm_without_keepdim", [NEW], DYNAMO, "ort-noopt", "pass"),
    ("rms_norm_without_keepdim", [NEW], DYNAMO, "tvm", "pass"),
    ("relu_then_clamp_double", [OLD, NEW], SCRIPT, "ort", "runtime_error"),
    ("relu_then_clamp_double", [OLD, NEW], SCRIPT, "ort-noopt", "pass"),
    ("nearest_fractional_scale", [OLD], SCRIPT, "tvm", "mismatch"),
    ("nearest_fractional_scale", [NEW], DYNAMO, "tvm", "mismatch"),
    ("nearest_fractional_scale", [NEW], DYNAMO, "ort", "pass"),
    ("relu_of_nan", [OLD], SCRIPT, "tvm", "mismatch"),
    ("relu_of_nan", [NEW], DYNAMO, "tvm", "mismatch"),
    ("relu_of_nan", [NEW], DYNAMO, "ort", "pass"),
    ("relu_of_nan", [NEW], DYNAMO, "reference", "pass"),
    ("empty_slice_assignment", [OLD, "1.13.1"], SCRIPT, "ort", "crash"),
    ("empty_slice_assignment", [NEW], DYNAMO, "ort", "pass"),
    ("floor_divide_int_min", [OLD, NEW], SCRIPT, "ort", "crash"),
    ("floor_divide_int_min", [NEW], SCRIPT, "tvm", "crash"),
    ("floor_divide_int_min", [NEW], DYNAMO, "ort", "pass"),
]


@pytest.fixture(scope="module")
def checked(new_project):
    project, runs = new_project(), {}

    def check(torch):
        flags = ("--torch", torch, "--runtime", "ort,tvm,ort-noopt,reference", "--out", torch, "--no-workarounds")
        return runs.get(torch) or runs.setdefault(torch, project.harness("check", REPORTED, *flags))

    return check


@pytest.mark.parametrize(
    ("case", "torch", "exporter", "runtime", "status"),
    [
        pytest.param(case, torch, *rest, marks=() if torch in (OLD, NEW) else pytest.mark.history)
        for case, releases, *rest in EXPECTED
        for torch in releases
    ],
)
def test_status(checked, case, torch, exporter, runtime, status):
    cell = checked(torch).cell(case=case, exporter=exporter, runtime=runtime)
    assert cell["status"] == status, cell["detail"]


def test_a_crash_names_its_stage(checked):
    assert checked(OLD).values("stage", case="floor_divide_int_min", exporter=SCRIPT) == {"eager"}
    assert checked(OLD).values("stage", case="empty_slice_assignment", exporter=SCRIPT) == {"export"}
    assert checked(NEW).cell(case="floor_divide_int_min", exporter=SCRIPT, runtime="ort")["stage"] == "run"
