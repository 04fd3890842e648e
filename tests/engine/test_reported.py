"""Kinds of fault that people have reported get the status that was measured for them."""

import functools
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
    ("mean_by_len", [NEW], DYNAMO, "ort", "pass"),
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
    """Runs one model under one exporter, once, in the runtimes that EXPECTED names for the two."""

    @functools.cache
    def check(case, torch, exporter, *more_runtimes):
        runtimes = {row[3] for row in EXPECTED if (row[0], row[2]) == (case, exporter) and torch in row[1]}
        flags = ("--torch", torch, "--exporter", exporter, "--runtime", ",".join([*sorted(runtimes), *more_runtimes]))
        return new_project().harness("check", f"{REPORTED}:{case}", *flags, "--no-workarounds", "--probes", 0)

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
    cell = checked(case, torch, exporter).cell(case=case, exporter=exporter, runtime=runtime)
    assert cell["status"] == status, cell["detail"]


def test_a_crash_names_its_stage(checked):
    others = ("tvm", "ort-noopt", "reference")
    assert checked("floor_divide_int_min", OLD, SCRIPT, *others).values("stage") == {"eager"}
    assert checked("empty_slice_assignment", OLD, SCRIPT, *others).values("stage") == {"export"}
    assert checked("floor_divide_int_min", NEW, SCRIPT).cell(runtime="ort")["stage"] == "run"
