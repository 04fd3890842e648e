"""Exports that are right on their examples alone are caught, and named by their line."""

import ast
import shutil
from pathlib import Path

import pytest

FROZEN = Path(__file__).parent.parent / "models" / "frozen.py"
LINES = FROZEN.read_text().splitlines()
MARKED = {
    node.name: next((at for at in range(node.lineno, node.end_lineno + 1) if LINES[at - 1].endswith("# <-")), None)
    for node in ast.parse(FROZEN.read_text()).body
    if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
}
TRACED = ("--torch", "latest", "--exporter", "torchscript", "--runtime", "ort")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().harness("check", FROZEN, *TRACED, "--no-workarounds", "--verbose")


@pytest.mark.parametrize("case", MARKED)
def test_it_is_caught_with_its_line(done, case):
    cell = done.cell(case=case)
    assert cell["status"] == (
        "runtime_error" if case in ("growing_table", "falls_back_past_its_table") else "mismatch"
    ), cell["detail"]
    assert cell["probes"]["failed"].get("source") == (MARKED[case] and f"frozen.py:{MARKED[case]}")


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("window", "on axis 1 of x: right up to length 512, wrong from 513: `if x.shape[1] > 512"),
        ("far_window", "right up to length 20003, wrong from 20004"),
        ("one_length", "wrong at length 77, right at"),
        ("single_row", "right down to length 2, wrong at 1"),
        ("full_mask", "with y padded"),
        ("special_token", "set to 31337"),
        ("windows", "right up to length 9000, wrong from 9001"),
        ("falls_back_past_its_table", "right up to length 6000"),
        ("first_position_of_a_mask", "with y padded on the left"),
        ("huge_norm", "far outside the examples' values. If you never feed such, give --bound x=-"),
    ],
)
def test_the_verdict_is_in_the_users_terms(done, case, said):
    assert said in done.cell(case=case)["detail"]


def test_nothing_is_advised(done):
    assert done.code == 1
    assert "Use this" not in done.out


def test_a_run_repeats(done, project):
    again = project.harness("check", f"{FROZEN}:idle_experts", *TRACED, "--no-workarounds").cell()
    assert (again["probes"], again["detail"]) == tuple(map(done.cell(case="idle_experts").get, ("probes", "detail")))


def test_the_saved_probe_fails_as_an_example(done, project):
    loading = done.cell(case="full_mask")["probes"]["failed"]["example"]
    shutil.copytree(done.folder, project.folder / "reports/latest")
    shutil.copy(FROZEN, project.folder)
    source = f"import frozen, numpy, torch\n{loading}\ndef kept():\n    return *frozen.full_mask(), probe\n"
    project.write("kept.py", source)
    cell = project.harness("check", "kept.py:kept", *TRACED, "--probes", 0, "--no-workarounds").cell()
    assert cell["detail"].startswith("example 2, output 1")
    assert "probes" not in cell


def test_an_export_that_freezes_the_branch_is_no_workaround_for_one_that_refuses_it(project):
    flags = ("--torch", "latest", "--exporter", "dynamo", "--runtime", "ort")
    done = project.harness("check", f"{FROZEN}:full_mask", f"{FROZEN}:window", *flags)
    assert done.cell(case="full_mask")["status"] == "export_error"
    assert "wrong from 513" in done.cell(case="window")["detail"]
    assert not any(cell.get("workarounds") for cell in done.cells())


def test_an_old_torch_and_tvm_are_probed_too(project):
    targets = [f"{FROZEN}:{case}" for case in ("window", "sign")]
    done = project.harness("check", *targets, "--torch", "1.12", "--exporter", "torchscript", "--no-workarounds")
    assert done.values("status") == {"mismatch"}
    assert all("wrong from 513" in cell["detail"] for cell in done.cells(case="window"))


def test_explain_works_on_a_probe_as_on_an_example(project):
    done = project.harness("explain", f"{FROZEN}:window", f"{FROZEN}:repeated_indices", *TRACED)
    assert done.cell(case="window")["blame"]["source"] == f"frozen.py:{MARKED['window']}"
    indices = done.cell(case="repeated_indices")
    assert indices["blame"]["party"] == "exporter"
    assert "index_put" in indices["explanation"]["places"][0]["code"]
    assert all((done.folder / cell["explanation"]["repro"]["path"]).is_file() for cell in done.cells())
