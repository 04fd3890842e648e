"""Fixes that each cover a kind of fault."""

import functools
from pathlib import Path

import pytest

from harness.facts.workarounds import TABLE, Equivalent
from harness.fixes.changes import WRITE_OUT, Changes
from harness.models.export_options import ExportOptions

KINDS = Path(__file__).parent.parent / "models" / "kinds.py"
KEEPS_BITS, KEEPS_NAN = "so that it keeps all bits of an int64", "so that it treats NaN as torch does"
FIXES = {
    ("torchscript", "ort"): {
        "traced_views": "make a new tensor for each write in place",
        "traced_repeated_indices": "swap index_add_ for an equivalent and make a new tensor for each write in place",
        "traced_int64": f"swap floor_divide for an equivalent and write ReduceSum {KEEPS_BITS}",
        "traced_nan": f"write MaxPool {KEEPS_NAN} and write ArgMin {KEEPS_NAN}",
        "traced_small_index": "write ScatterElements on flattened data",
        "traced_probabilities": "swap cross_entropy_loss for an equivalent",
        "traced_matrices": "swap linalg_inv for an equivalent and swap linalg_solve for an equivalent",
        "traced_negative_axis": "swap unfold for an equivalent",
        "traced_uneven_pool": "swap adaptive_max_pool2d for an equivalent",
    },
    ("dynamo", "ort"): {
        "dynamo_istft": "cast the inputs of ScatterND to dtypes that ONNX allows",
        "dynamo_squeeze": "swap squeeze for an equivalent",
        "dynamo_division": "swap div for an equivalent",
        "batch_of_one": "export from an example in which no dynamic axis has size 1",
    },
    ("torchscript", "tvm"): {"tvm_shapes": "write the arithmetic on shapes so that TVM can fold it"},
}


def flags(exporter, runtime):
    return "--torch", "latest", "--exporter", exporter, "--runtime", runtime, "--probes", 0, "-j1"


@pytest.fixture(scope="module")
def checked(new_project):
    @functools.cache
    def checked(way):
        return new_project().harness("check", *(f"{KINDS}:{case}" for case in FIXES[way]), *flags(*way))

    return checked


@pytest.mark.parametrize(("way", "case"), [(way, case) for way, cases in FIXES.items() for case in cases])
def test_the_first_fix_has_just_the_steps_that_are_needed(checked, way, case):
    cell = checked(way).cell(case=case)
    assert [fix["summary"] for fix in cell.get("workarounds", [])][:1] == [FIXES[way][case]], cell
    assert "harness" not in cell["workarounds"][0]["call"]


def test_shapes_declared_for_a_batch_of_one_are_the_exporters_fault(project):
    done = project.harness("explain", f"{KINDS}:batch_of_one", *flags("dynamo", "ort"))
    assert done.cell()["blame"]["party"] == "exporter"


def test_a_search_that_could_not_run_says_so(project):
    done = project.harness("check", f"{KINDS}:traced_unlisted", *flags("torchscript", "ort"))
    assert "the search for a fix could not list the model's torch calls: RuntimeError: not while" in done.out


def test_a_step_that_a_later_one_made_needless_is_taken_back():
    plain, swap = Changes(ExportOptions("dynamo")), Equivalent("relu", TABLE, "clamp")
    combined = Changes(ExportOptions("dynamo", optimize=False)).with_edit(WRITE_OUT, ["Relu"]).with_swaps([swap])
    assert combined.pruned(lambda changes: swap in changes.swaps) == plain.with_swaps([swap])


def test_each_rule_keeps_the_meaning_of_its_nodes(python_of, pytestconfig, tmp_path):
    script = Path(__file__).with_name("node_rules.py")
    start = f"import runpy, sys\nsys.path.append({str(pytestconfig.rootpath)!r})\nrunpy.run_path({str(script)!r})"
    assert python_of("onnx", "-c", start, cwd=tmp_path) == ""
