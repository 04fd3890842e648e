"""Workarounds as `harness check`, `harness run` and pytest offer them."""

import shlex
import subprocess
import sys
import textwrap

import pytest

from harness.environments.build import ensure
from harness.environments.specs import named_spec

OLD = ("--torch", "1.12", "--exporter", "torchscript")
NAMES = ("bag", "uneven_pool", "both", "hooked_bag", "newer_operator", "missing_operator", "hopeless")


@pytest.fixture(scope="module")
def owner(new_project, pytestconfig):
    ensure(named_spec("latest")[0])  # or repairs are not tried
    project = new_project()
    project.write("models.py", (pytestconfig.rootpath / "tests/models/mendable.py").read_text())
    return project


@pytest.fixture(scope="module")
def checked(owner):
    return owner.harness("check", *(f"models.py:{name}" for name in NAMES), *OLD, "--verbose")


def offered(done, **wanted):
    return [(each["kind"], each["summary"]) for each in done.cell(**wanted).get("workarounds", ())]


def test_another_opset(checked):
    assert offered(checked, case="newer_operator", runtime="ort") == [("settings", "use opset 16")]
    assert "opset_version=16" in checked.cell(case="newer_operator", runtime="ort")["workarounds"][0]["call"]


def test_an_equivalent_module_only_where_the_cell_fails(checked):
    assert offered(checked, case="bag", runtime="ort") == []
    assert offered(checked, case="bag", runtime="tvm") == [
        ("module", "write EmbeddingBag as an embedding and a reduction")
    ]
    assert "plain pool" in offered(checked, case="uneven_pool", runtime="tvm")[0][1]


def test_only_as_many_modules_are_swapped_as_the_runtime_needs(checked):
    ort, tvm = (checked.cell(case="both", runtime=name)["workarounds"][0]["call"] for name in ("ort", "tvm"))
    assert "in [PlainPool]:" in ort
    assert "in [PlainPool, ReducedEmbedding]:" in tvm


def test_a_swap_that_changes_the_answer_is_not_offered(checked):
    assert offered(checked, case="hooked_bag", runtime="tvm") == [
        ("repair", "repair the file, which takes it to opset 18")
    ]


def test_nothing_is_offered_where_nothing_passed(checked):
    assert checked.values("status", case="hopeless") == {"mismatch"}
    assert offered(checked, case="hopeless", runtime="ort") == []
    assert "Workarounds" not in checked.out.partition("models.py:hopeless")[2].partition("models.py:")[0]


def test_the_terminal_shows_the_code_that_was_executed(checked):
    calls = [each["call"] for cell in checked.cells() for each in cell.get("workarounds", ())]
    assert len(calls) >= 6
    assert all(textwrap.indent(call, " " * 8) in checked.out for call in calls)


def test_each_fix_has_a_file_that_runs_as_it_stands(checked, python_of, tmp_path):
    files = [path.read_text() for path in (checked.folder / "code").iterdir()]
    calls = {each["call"] for cell in checked.cells() for each in cell.get("workarounds", ())}
    assert all(any(text.endswith(f"{call}\n") for text in files) for call in calls)
    python_of("1.12", next((checked.folder / "code").glob("uneven_pool-*.py")), cwd=tmp_path)
    assert (tmp_path / "model.onnx").stat().st_size


def test_the_advice_works_when_it_is_pasted(checked, owner, python_of):
    (advice,) = checked.cell(case="missing_operator", runtime="ort")["workarounds"]
    assert advice["summary"].startswith("use export type ONNX_ATEN_FALLBACK, and repair the file")
    script = "import torch, models\nmodel, example = models.missing_operator()\n" + advice["call"]
    python_of("1.12", "-c", script, cwd=owner.folder)
    assert owner.launch(*shlex.split(advice["command"])[1:]).code == 0
    assert (owner.folder / "repaired.onnx").is_file()


def test_the_search_adds_no_cell_and_changes_no_status(checked, owner):
    plain = owner.harness("check", "models.py:newer_operator", *OLD, "--no-workarounds", "--out", "plain")
    assert plain.code == checked.code == 1
    assert len(checked.cells()) == 2 * len(NAMES)
    searched = [{**cell, "cached": None} for cell in checked.cells(case="newer_operator")]
    assert all(cell.pop("workarounds") for cell in searched)
    assert [{**cell, "cached": None} for cell in plain.cells()] == searched


@pytest.mark.slow
def test_run_looks_only_when_asked(project):
    flags = ("embedding_bag_10x3", *OLD, "--export-type", "ONNX", "--opset", "default", "--runtime", "tvm")
    assert offered(project.harness("run", *flags)) == []
    assert offered(project.harness("run", *flags, "--workarounds"))[0][0] == "module"


@pytest.mark.history
def test_pytest_looks_when_asked(project, pytestconfig):
    flags = [*OLD, "--export-type", "ONNX", "--runtime", "tvm", "--workarounds", f"--out={project.folder}"]
    command = [sys.executable, "-m", "pytest", "cases/embedding_bag.py::embedding_bag_10x3", *flags]
    subprocess.run(command, cwd=pytestconfig.rootpath, env=project.environ, capture_output=True, check=False)
    assert "ReducedEmbedding" in (project.folder / "results.json").read_text()


@pytest.mark.history
def test_dynamo_on_2_11_is_offered_amax_and_then_the_other_exporter(owner):
    done = owner.harness(
        "check", "models.py:global_max_pool", "--torch", "2.11", "--exporter", "dynamo", "--out", "211", "--verbose"
    )
    assert done.values("status") == {"export_error"}
    for runtime in ("ort", "tvm"):
        assert offered(done, runtime=runtime) == [
            ("module", "write AdaptiveMaxPool(1) as amax"),
            ("settings", "use the torchscript exporter"),
        ]
    assert "input.amax(" in done.out
    assert "dynamo=True" in done.cell(runtime="ort")["workarounds"][0]["call"]


@pytest.mark.history
def test_another_export_type_and_group_norm_from_reductions(project):
    flags = ("--exporter", "torchscript", "--opset", "default", "--runtime", "ort")
    done = project.harness("check", "group_norm_64_channels", "--torch", "1.11", "--export-type", "ONNX_ATEN", *flags)
    assert offered(done) == [("settings", "use export type ONNX")]
    done = project.harness("check", "group_norm_64_channels", "--torch", "1.2", *flags)
    assert offered(done) == [("module", "write GroupNorm from reductions")]
