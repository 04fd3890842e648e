"""docs/findings.py reproduces what docs/findings.md lists, and calls nothing else a bug."""

import ast
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.specs import torch_spec

DOCS = Path(__file__).parents[2] / "docs"
SCRIPT = (DOCS / "findings.py").read_text(encoding="utf-8")
PAGE = (DOCS / "findings.md").read_text(encoding="utf-8")
PINS = dict(re.findall(r'^#\s+"([\w-]+)==(.+)",$', SCRIPT, re.MULTILINE))
HEADINGS = {
    "TorchScript exporter": "TORCHSCRIPT",
    "dynamo exporter": "DYNAMO",
    "Both exporters": "BOTH",
    "ONNX Runtime": "ort",
    "TVM": "tvm",
    "OpenVINO": "openvino",
    "OpenCV": "opencv",
    "ONNX's reference evaluator": "reference",
}


def scripted():
    """Each finding's name and party: the runtime where it has a witness, otherwise the exporter."""
    marked = [node for node in ast.parse(SCRIPT).body if isinstance(node, ast.FunctionDef) and node.decorator_list]
    return [(node.name, mark.args[1 if mark.keywords else 0].id) for node in marked for mark in node.decorator_list]


def listed():
    sections = (section.partition("\n") for section in PAGE.split("\n## "))
    return [
        (name, HEADINGS[heading])
        for heading, _, text in sections
        for name in re.findall(r"^\| `(\w+)` \|(?:[^|\n]+\|){6}$", text, re.MULTILINE)
    ]


def verdicts(done):
    found = re.findall(r"^(\w+) \((\w+)\)\n(?:.*\n)*?  => (.*)", done.stdout, re.MULTILINE)
    return {(name, exporter): verdict for name, exporter, verdict in found}


@pytest.fixture(scope="module")
def python():
    runtimes = "onnx", "onnxruntime", "apache-tvm", "openvino", "opencv-python-headless"
    added = tuple(f"{name}=={PINS[name]}" for name in runtimes)
    environment = ensure(replace(torch_spec(PINS["torch"]), added=added, locked=False))
    assert {name: environment.inventory.packages[name].partition("+")[0] for name in PINS} == PINS

    def run(*arguments):
        command = [environment.python, "-X", f"pycache_prefix={environment.bytecode}", *arguments]
        return subprocess.run(command, cwd=DOCS, env=worker_environ(own=False), capture_output=True, text=True)

    return run


def test_the_page_and_the_script_name_the_same_findings_and_parties():
    assert sorted(listed()) == sorted(scripted())
    assert f"{len(dict(scripted()))} root causes" in PAGE


@pytest.mark.history
def test_every_finding_reproduces(python):
    done = python("findings.py")
    assert {name for name, _ in verdicts(done)} == set(dict(scripted())), done.stderr
    assert {key: verdict for key, verdict in verdicts(done).items() if verdict != "WRONG"} == {}
    assert done.returncode == 1


@pytest.mark.history
def test_only_a_wrong_answer_counts_as_the_bug(python):
    planted = """
        import sys
        from findings import *

        def plant(name, model, *mark):
            FINDINGS[name] = Finding(lambda: Case(model, -ramp(2, 3)), *mark)

        for runtime in (ort, tvm, reference):
            plant(f"sound_{runtime.__name__}", lambda x: (x.exp(), x.sum(0)), BOTH, runtime, ort_noopt)
        plant("refused", torch.linalg.svdvals, TORCHSCRIPT, ort, None)
        plant("misblamed", lambda x: x // 2, TORCHSCRIPT, ort, reference)
        for names in ("sound_ort sound_tvm sound_reference", "refused", "misblamed", "floor_divide sound_ort"):
            sys.argv[1:] = names.split()
            print("status", main())
    """
    done = python("-c", textwrap.dedent(planted))
    assert re.findall(r"^status (\d)", done.stdout, re.MULTILINE) == ["0", "2", "2", "1"], done.stdout + done.stderr
    said = verdicts(done)
    assert [verdict for (name, _), verdict in said.items() if name.startswith("sound")] == ["gone"] * 6
    assert said["refused", "torchscript"].startswith("raised UnsupportedOperatorError")
    assert "the witness differs from eager" in said["misblamed", "torchscript"]
