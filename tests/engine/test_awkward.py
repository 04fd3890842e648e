"""No false alarm on correct models, whatever they take and return."""

from pathlib import Path

import pytest

AWKWARD = Path(__file__).parent.parent / "models" / "awkward.py"


@pytest.fixture(
    scope="module",
    params=[
        "1.12 torchscript",
        *(pytest.param(f"latest {each}", marks=pytest.mark.slow) for each in ("torchscript", "dynamo")),
    ],
)
def done(new_project, request):
    torch, exporter = request.param.split()
    flags = ("--torch", torch, "--exporter", exporter, "--runtime", "ort,tvm,ort-c", "--no-workarounds")
    return new_project().harness("check", AWKWARD, *flags)


def test_all_pass_but_for_an_output_that_is_always_empty(done):
    cells = [cell for cell in done.cells() if cell["case"] != "with_state"]
    assert len(cells) == 3 * (len(done.values("case")) - 1) > 33
    assert [(cell["case"], cell["detail"]) for cell in cells if cell["status"] != "pass"] == 3 * [
        ("zero_dimensional_and_empty", done.cell(case="zero_dimensional_and_empty", runtime="ort")["detail"])
    ]
    assert done.values("cause", case="zero_dimensional_and_empty") == {"an output was compared with nothing"}


def test_a_model_that_keeps_state_is_a_mismatch_under_every_exporter(done):
    assert done.values("status", case="with_state") == {"mismatch"}
    assert all("`forward`" in detail for detail in done.values("detail", case="with_state"))


@pytest.mark.parametrize("done", ["1.12 torchscript"], indirect=True)
def test_keywords_are_passed_by_name(done):
    call = done.cell(case="keywords_in_another_order", runtime="ort")["call"]
    assert "self.model(kinds=kinds, ids=ids, mask=mask)" in call


def test_the_results_name_no_folder_of_this_machine(done):
    for cell in done.cells():
        del cell["file"]
        assert str(Path.home()) not in str(cell)


@pytest.mark.slow
def test_it_works_where_there_is_no_fork(project):
    targets = (f"{AWKWARD}:changed_in_place", f"{AWKWARD.with_name('planted.py')}:changed_weight")
    flags = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort", "--no-workarounds")
    done = project.harness("check", *targets, *flags, HARNESS_NO_FORK="1")
    assert {cell["case"]: cell["status"] for cell in done.cells()} == {
        "changed_in_place": "pass",
        "changed_weight": "mismatch",
    }
