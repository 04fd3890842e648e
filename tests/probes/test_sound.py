"""Right exports pass their probes, and a pass says what it covers and what it rests on."""

from pathlib import Path

import pytest

import harness

MODELS = Path(__file__).parent.parent / "models"
SOUND, WINDOW = MODELS / "sound.py", f"{MODELS / 'frozen.py'}:window"
TRACED = ("--torch", "latest", "--exporter", "torchscript", "--no-workarounds")


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().harness("check", SOUND, *TRACED, "--runtime", "ort")


def test_there_is_no_false_alarm(done):
    assert {cell["case"]: cell["detail"] for cell in done.cells() if cell["status"] != "pass"} == {}
    assert min(cell["probes"]["ran"] for cell in done.cells()) >= 5
    assert done.code == 0


def test_only_decisions_that_could_turn_are_assumptions(done):
    assumed = {cell["case"]: [one["code"] for one in cell.get("assumptions", ())] for cell in done.cells()}
    assert assumed["mends_nan"] == ["if x.isnan().any()"]
    assert "10**9" in assumed["beyond_reach"][0]
    assert assumed["checks_its_input"] == assumed["same_on_both_paths"] == assumed["masked_mean"] == []
    assert not any("TracerWarning" in warning for cell in done.cells() for warning in cell.get("warnings", ()))


def test_advice_with_assumptions_is_never_bare(done):
    verdict = done.out.partition("sound.py:mends_nan")[2].partition("sound.py:multiples")[0]
    assert "Only if your inputs keep to what is assumed at sound.py:" in verdict
    assert "Use this" not in verdict


def test_a_pass_says_which_sizes_ran_and_which_axes_are_fixed(done):
    probes = done.cell(case="masked_mean")["probes"]
    assert {1, 2, 37} <= set(probes["sizes"]["x"][1])
    assert probes["fixed"] == {"x": [2], "y": []}
    assert "padded masks" in probes["values"]
    assert done.cell(case="same_on_both_paths")["probes"]["fixed"] == {"x": [0]}
    assert "Every axis is fixed" in done.out


def test_axes_that_must_add_up_are_varied_together(done):
    assert min(len(sizes[1]) for sizes in done.cell(case="cache_and_mask")["probes"]["sizes"].values()) > 4


@pytest.mark.parametrize(("case", "how"), [("eager_dies_on_zeros", "SIGSEGV"), ("eager_never_returns", "not return")])
def test_a_probe_that_crashes_or_hangs_is_named(done, case, how):
    assert any("x set to 0" in note and how in note for note in done.cell(case=case)["probes"]["notes"])


def test_a_bound_keeps_probes_within_it(done, project):
    assert max(done.cell(case="bounded")["probes"]["sizes"]["x"][1]) == 512
    assert project.harness("check", WINDOW, *TRACED, "--runtime", "ort", "--bound", "x.1=..512").code == 0
    project.write("pyproject.toml", '[tool.harness]\nbound = {"x.1" = [1, 513]}')
    assert project.harness("check", WINDOW, *TRACED, "--runtime", "ort").cell()["status"] == "mismatch"


def test_nan_is_tried_on_request(project):
    done = project.harness("check", f"{SOUND}:mends_nan", *TRACED, "--runtime", "ort", "--probe-nan")
    assert done.cell()["status"] == "mismatch"


def test_tvm_gets_fewer_sizes_and_says_which(done, project):
    compiled = project.harness("check", f"{SOUND}:cache_and_mask", *TRACED, "--runtime", "tvm").cell()
    assert compiled["status"] == "pass"
    every = done.cell(case="cache_and_mask")["probes"]["sizes"]["mask"][1]
    assert 2 < len(compiled["probes"]["sizes"]["mask"][1]) < len(every)


def test_the_python_api_probes_and_writes_nothing(project):
    with project.entered():
        verdict = harness.check(WINDOW, torch="latest", exporter="torchscript", runtime="ort", no_workarounds=True)
    assert "wrong from 513" in verdict.failures[0].detail
    assert list(project.folder.iterdir()) == []
