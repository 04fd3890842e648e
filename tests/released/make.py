"""How recorded/ and project/my_cases/faults.toml were made, with the release 7f8caeb.

    cd CHECKOUT_OF_THE_RELEASE && .tox/tests/bin/python PATH/TO/make.py

Never run it with a later commit to make a test pass: what it recorded must keep working.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import observe
from playwright.sync_api import sync_playwright

RELEASE = Path.cwd()
LINKS = [
    "",
    "q=erfinv",
    "exporter=dynamo",
    "runtime=tvm",
    "type=ONNX_ATEN",
    "opset=11",
    "show=failing",
    "status=crash",
    "theme=dark",
    "cell=models.py:bag|torchscript|ONNX|default|tvm&torch=1.12.0",
    "swept=1.12.0",
    "lane=torchscript · tvm",
    "verdict=pass",
]


def record(name, value):
    (observe.RECORDED / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def output(*command, cwd=RELEASE):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def record_interface():
    found = {
        "commands": observe.commands(),
        "python": observe.python_names(),
        "pytest options": observe.pytest_options(RELEASE),
        "settings": {name: observe.settings(name) for name in ("releases", "interpreter")},
    }
    record("interface.json", found)
    record("pytest_ids.json", observe.pytest_ids(RELEASE))
    record("tox_environments.json", output("tox", "list", "--no-desc").split())


def record_runs(folder):
    def harness(*arguments, code=0):
        assert subprocess.run([sys.executable, "-m", "harness", *arguments], cwd=folder).returncode == code

    (observe.RECORDED / "program.txt").write_text(output(sys.executable, "program.py", cwd=folder))
    for name, run in (("run", observe.RUN), ("aten", observe.RUN_ATEN)):
        harness(*run, "--update-expectations", "--out", f"parts/{name}")
    shutil.copy(folder / "my_cases/faults.toml", observe.HERE / "project/my_cases")
    harness(*observe.SEARCH)
    harness("check", "models.py:bag", "--out", "parts/check", code=1)
    harness("check", "models.py:tiny", "--torch", "latest", "--exporter", "dynamo", "--out", "parts/dynamo")
    harness("explain", "models.py:by_len", "--runtime", "ort", "--out", "parts/explain")
    operators = ["abs[dtype=float32,sample=0]", "erfinv[dtype=float32,sample=0]"]
    harness("sweep", *operators, "--runtime", "ort", "--out", "parts/old sweep")
    harness("sweep", operators[0], "--torch", "latest", "--out", "parts/new sweep")
    harness("sweep", operators[1], "--torch", "latest", "--runtime", "ort", "--out", "parts/newer sweep")
    harness("sweep", "cos[dtype=float32,sample=0]", "--torch", "latest", "--runtime", "ort", "--out", "parts/cos")
    harness("report", "parts", "--compact", "--out", str(observe.RECORDED / "merged"))
    harness("report", "parts", "--out", "page")
    shutil.copy(folder / "parts/run/results.json", observe.RECORDED)
    ends = ("--package", "torch", "--from", "1.13.0", "--to", "1.13.1")
    harness("bisect", "models.py:bag", *ends, "--export-type", "ONNX_ATEN", "--runtime", "ort", "--out", "bisect")
    shutil.copy(folder / "bisect/bisect.json", observe.RECORDED)


def record_links(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.goto(path.as_uri())
        findings = page.locator("#findings a.sentence").evaluate_all("links => links.map(link => link.hash.slice(1))")
        record("links.json", {link: observe.shown(page, link) for link in [*LINKS, *findings]})


if __name__ == "__main__":
    assert output("git", "rev-parse", "HEAD").startswith("7f8caeb")
    assert Path(observe.harness.__file__).is_relative_to(RELEASE)
    observe.RECORDED.mkdir(exist_ok=True)
    record_interface()
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(observe.HERE / "project", Path(scratch) / "project")
        record_runs(project)
        record_links(project / "page/index.html")
