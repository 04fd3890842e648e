"""Small files that stand for enormous graphs are refused, and those just inside the limits are repaired."""

import pytest

from harness.errors import UsageError
from harness.fixes.repair.jobs import RepairJobs


@pytest.fixture(scope="module")
def project(new_project, with_onnx, pytestconfig):
    project = new_project()
    with_onnx(project.folder, pytestconfig.rootpath / "tests/models/oversized.py")
    return project


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("doubling", "more than 100,000 nodes"),
        ("many_functions", "more than 10,000 functions"),
        ("long_chain", "call each other more than 100 deep"),
        ("recursive", "its function 'f' calls itself"),
        ("nested", "nested more than 24 deep"),
        ("nested_through_a_call", "nested more than 24 deep"),
        ("nested_beyond_protobuf", "nested more than 24 deep"),
        ("copied_constant", "adds more than 2 GB"),
        ("sparse", "adds more than 2 GB"),
    ],
)
def test_a_file_past_a_limit_is_refused_before_torch_is_needed(repairer, project, monkeypatch, name, reason):
    monkeypatch.delattr(RepairJobs, "environment")
    with pytest.raises(UsageError, match=reason):
        repairer.repair(project.folder / f"{name}.onnx")


def test_the_command_refuses_with_status_2_and_writes_nothing(project):
    done = project.harness("repair", "doubling.onnx", "--out", "out.onnx", "--runtime", "ort")
    assert (done.code, (project.folder / "out.onnx").exists()) == (2, False)
    assert "100,000 nodes" in done.err


def test_an_endless_loop_is_stopped(repairer, project):
    with pytest.raises(UsageError, match="more than 100,000 turns"):
        repairer.repair(project.folder / "endless_loop.onnx", ("ort",))


@pytest.mark.parametrize(
    ("name", "negations"),
    [("doubling_within_limits", 512), ("doubling_never_called", 1), ("longest_chain", 1), ("deepest_nesting", 1)],
)
def test_a_file_within_the_limits_is_repaired(repairer, project, name, negations):
    facts = repairer.repair(project.folder / f"{name}.onnx", ("ort",)).graph.facts
    assert (facts.operators["Neg"], facts.functions) == (negations, ())
