"""One source for the matrix."""

import configparser
import importlib
import re
import runpy
import shlex
from pathlib import Path

import pytest
import yaml
from packaging.version import Version

from harness.environments.matrix import constraints_path, matrix
from harness.environments.specs import constant_spec, torch_spec
from harness.settings import read_settings

ROOT = Path(__file__).parent.parent.parent


def workflow(name):
    return yaml.safe_load((ROOT / ".github" / "workflows" / name).read_text())


def test_tox_has_exactly_the_matrixs_releases():
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    (section,) = [name for name in tox if name.startswith("testenv:torch")]
    assert [f"torch{each}" for each in re.findall(r"\d+", section)] == list(matrix().torch)
    assert tox["tox"]["env_list"] == "lint, tests"


def test_the_workflows_follow_the_matrix():
    jobs = workflow("nightly.yml")["jobs"]
    assert "harness env list --json" in jobs["plan"]["steps"][-1]["run"]
    assert "needs.plan.outputs.environments" in jobs["cells"]["strategy"]["matrix"]["include"]
    assert workflow("pull-request.yml")["jobs"]["quick"]["strategy"]["matrix"]["name"][-1] == list(matrix().torch)[-1]


def test_a_workflow_runs_the_tests_that_plain_pytest_leaves_out(pytestconfig):
    left_out = set(re.findall(r"not (\w+)", " ".join(pytestconfig.getini("addopts"))))
    jobs = (workflow("nightly.yml")["jobs"]["tests"], workflow("pull-request.yml")["jobs"]["quick"])
    assert {"history"} <= left_out <= {name for job in jobs for name in job["strategy"]["matrix"]["name"]}


def test_the_nightly_runs_everything_that_is_published():
    others = re.findall(r'"name": "(\w+)"', workflow("nightly.yml")["jobs"]["plan"]["steps"][-1]["run"])
    assert sorted(others) == sorted(runpy.run_path(ROOT / ".ci" / "nightly.py")["OTHERS"])
    only_nightly = {"upcoming"}
    published = {path.name for path in (ROOT / "reports" / "published").iterdir() if path.is_dir()}
    assert published == {*matrix().torch, *others, "relay"} - only_nightly  # no package holds Relay


def test_each_nightly_command_takes_the_flags_that_the_workflow_adds(pytestconfig):
    steps = [step.get("run", "") for step in workflow("nightly.yml")["jobs"]["cells"]["steps"]]
    added = {step.partition(" -- ")[2] for step in steps if step.startswith("tox ")}
    [usual] = [flags for flags in added if "--explain" in flags]
    own = re.findall(r"harness (sweep|run) (.*) \{posargs\}", (ROOT / "tox.ini").read_text().replace("\\\n", ""))
    assert {name for name, _ in own} == {"sweep", "run"}
    for name, flags in own:
        command = importlib.import_module(f"harness.cli.{name}").command
        assert command.make_context(name, shlex.split(f"{flags} {usual}")).params["explain"]
    for flag in " ".join(added).split():
        assert pytestconfig.getoption(flag, "unknown") != "unknown"


def test_every_minor_from_1_11_is_there_in_order():
    minors = [Version(version).release[:2] for version in matrix().versions]
    assert minors[minors.index((1, 11)) :] == [(1, 11), (1, 12), (1, 13), *((2, n) for n in range(minors[-1][1] + 1))]
    assert [f"torch{major}{minor}" for major, minor in minors] == list(matrix().torch)


@pytest.mark.parametrize("name", matrix().torch)
def test_the_constraints_pin_the_release_and_allow_its_cpu_wheel(name):
    entry, lines = matrix().torch[name], constraints_path(name).read_text().splitlines()
    assert f"torch=={entry.version}" in lines  # which +cpu satisfies
    assert str(entry.date) in lines[0]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines[1:])


@pytest.mark.parametrize(
    ("spelling", "versions"),
    [("1.12", ["1.12.0"]), ("TORCH113", ["1.13.1"]), ("1.13.0", ["1.13.0"]), ("2.10, 2.1", ["2.1.2", "2.10.0"])],
)
def test_spellings_of_torch(spelling, versions):
    assert list(read_settings({"torch": spelling}).torch) == versions


def test_with_goes_to_the_environment_that_it_names():
    added = read_settings({"with": ["timm>=0.9,<2,onnxruntime-openvino", "onnxscript==0.7.0"]}).requirements
    assert torch_spec("2.11.0", added).added == ("timm<2,>=0.9", "onnxscript==0.7.0")
    assert (constant_spec("ort", added).packages, constant_spec("ort", added).added) == (("onnx",), added[1:2])
    assert constant_spec("tvm", added) == constant_spec("tvm")
