"""The commands as a CI job runs them."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from harness import api
from harness.expectations.rules import UNEXPLAINED

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
CHEAP = ("--torch", "1.12", "--runtime", "ort", "--probes", "8", "--no-workarounds")
GREEN = '<?xml version="1.0"?><testsuites><testsuite><testcase name="old"/></testsuite></testsuites>'
MODEL = """\
import torch


class Net(torch.nn.Module):
    def forward(self, x):
        if x.shape[1] > {limit}:
            return x * 2
        return x + 1


def net():
    return Net(), torch.randn(2, 3), torch.randn(2, 5)
"""


def count(path, tag):
    return len(ElementTree.parse(path).findall(f".//{tag}"))


def test_a_failure_is_annotated_then_accepted_and_its_mending_is_noticed(project):
    project.write("my models/model.py", MODEL.format(limit=8))
    summary, junit = project.folder / "summary.md", project.folder / "junit.xml"
    project.environ.update(GITHUB_STEP_SUMMARY=str(summary), GITHUB_WORKSPACE=str(project.folder))
    command = ("check", "my models/model.py", *CHEAP, "--junit", junit)

    failed = project.harness(*command, "--update-expectations")
    assert (failed.code, count(junit, "failure")) == (1, 1)
    assert "\n::error file=my models/model.py,line=6," in failed.out

    entries = project.folder / "my models" / "model.toml"
    entries.write_text(entries.read_text().replace(UNEXPLAINED, "We never feed more than 8."))
    accepted = project.harness(*command)
    assert (accepted.code, count(junit, "failure"), count(junit, "skipped")) == (0, 0, 2)
    assert accepted.cell(exporter="torchscript")["status"] == "mismatch"
    assert "exit status 1" in summary.read_text()
    assert "Reason: We never feed more than 8." in summary.read_text()

    refused = project.harness("export", "my models/model.py", *CHEAP, "--out", "net.onnx", "--junit", junit)
    assert (refused.code, (project.folder / "net.onnx").exists()) == (1, False)
    assert count(junit, "failure")

    project.write("my models/model.py", MODEL.format(limit=8).replace("x * 2", "x + 1"))
    with project.entered():
        mended = api.check("my models/model.py", torch="1.12", runtime="ort", probes=0)
    assert not mended
    assert "unexpected pass" in mended.failures[0].surprise


def test_an_audited_script_has_entries_too_and_prints_no_workflow_command(project):
    script = MODEL.format(limit=10**9) + (
        "print('##[error]from the script')\n"
        "torch.onnx.export(Net(), torch.randn(2, 3), 'net.onnx', input_names=['x'], dynamic_axes={'x': [1]})\n"
    )
    project.write("export.py", script)
    project.write("export.toml", '[[known]]\nassumption = "export.py:6"\nreason = "Never so long."\nwhere = [{}]')
    project.environ.update(GITHUB_STEP_SUMMARY=str(project.folder / "summary.md"), GITHUB_WORKSPACE=str(project.folder))
    done = project.harness("audit", "export.py", "--torch", "1.12", "--probes", "2")
    assert done.code == 0
    assert done.cell()["assumptions"][0]["accepted"] == "Never so long."
    assert "\n::notice file=export.py,line=6," in done.out
    assert "## [error]from the script" in done.err


def test_export_marks_an_accepted_assumption_and_is_green(project):
    project.write("model.py", MODEL.format(limit=10**9))
    project.write("model.toml", '[[known]]\nassumption = "model.py:6"\nreason = "Never so long."\nwhere = [{}]')
    junit = project.folder / "junit.xml"
    assert (
        project.harness("export", "model.py", *CHEAP, "--probes", "2", "--out", "net.onnx", "--junit", junit).code == 0
    )
    assert count(junit, "failure") + count(junit, "error") == 0
    assert "Accepted: Never so long." in junit.read_text()


@pytest.mark.parametrize(
    "command",
    [
        ("check", "missing.py"),
        ("check", "--no-such-flag"),
        ("audit",),
        ("export", "model.py"),
        ("compare", "a.onnx"),
        ("run", "--torch", "nonsense"),
    ],
)
def test_a_wrong_call_leaves_no_green_report(project, command):
    junit = project.write("junit.xml", GREEN)
    assert project.harness(*command, "--junit", junit).code == 2
    assert (count(junit, "testcase"), count(junit, "error")) == (1, 1)


def test_junit_replaces_no_other_file(project):
    model = project.write("model.py", "precious")
    done = project.harness("check", "model.py", "--junit", "model.py")
    assert (done.code, model.read_text()) == (2, "precious")
    assert "is not a JUnit report" in done.err


def run_step(name, project, temporary, command):
    """Run a step of action.yml as GitHub's runner does, and return its exit status and outputs."""
    (outputs := temporary / f"{name}.txt").write_text("")
    values = {"${{ steps.install.outputs.python }}": sys.executable, "${{ inputs.command }}": command}
    environ = project.environ | {key: values[value] for key, value in STEPS[name]["env"].items()}
    environ |= {"RUNNER_TEMP": str(temporary), "GITHUB_OUTPUT": str(outputs)}
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
    code = subprocess.run(shell, cwd=project.folder, env=environ, check=False).returncode
    lines, found = iter(outputs.read_text().splitlines()), {}
    for line in lines:
        key, end = line.split("<<")
        found[key] = "\n".join(iter(lines.__next__, end))
    return code, found


def test_the_action_runs_the_command_and_keeps_the_page_of_a_failure(project, tmp_path):
    project.write("$(touch expanded).py", MODEL.format(limit=4))
    project.write("harness.py", "raise SystemExit('a namesake in the project')")
    command = f'check "$(touch expanded).py" \\\n {" ".join(CHEAP)} --probes 0'
    code, planned = run_step("plan", project, tmp_path, command)
    assert code == 0
    assert planned["cached"].startswith(os.path.realpath(project.environ["HARNESS_HOME"]))
    code, ran = run_step("run", project, tmp_path, command)
    assert (code, ran["status"]) == (1, "1")
    assert sorted(os.listdir(ran["upload"])) == ["index.html", "junit.xml", "results.json"]
    assert ran["key"].removeprefix(planned["key"]).isalnum()
    assert not (project.folder / "expanded").exists()
    text = yaml.safe_dump(ACTION, width=10**6)
    assert all(f"steps.run.outputs.{name}" in text for name in ran)


def test_the_action_puts_no_input_into_a_script():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert len(scripts) == 3
    assert not any("${{" in script for script in scripts)
