"""--out replaces only the harness's own files, and a stopped run loses neither old results nor finished cells."""

import json
import lzma
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import harness
from harness.bisect.search import Bisection
from harness.cli.bisect import _OUR_ANSWER
from harness.diagnose.repro import filing
from harness.diagnose.repro.markdown import Filing, issue_text
from harness.diagnose.repro.script import Script
from harness.files import is_ours
from harness.judge.finding import Finding, Kind
from harness.report.output import check_out, write_out
from harness.results.storage import load
from harness.results.vocabulary import Stage
from harness.search.keeping import forget_earlier
from tests.conftest import HARNESS
from tests.engine.test_stopping import FLAGS, MODELS, until
from tests.results.invented import cell, results

ROOT = Path(__file__).parent.parent.parent
BISECT = "bisect m.py:a_quick --package torch --from 1.12 --to 1.13"
PUBLISHED = ROOT / "reports" / "published" / "torch12"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run", "index.html"),
        ("check m.py", "results.json"),
        ("sweep", "index.html"),
        ("explain m.py", "repro/mine-abc123.py"),
        ("search", "found/data_20260101.py"),
        (BISECT, "bisect.json"),
        (BISECT, "index.html"),
        ("report absent", "results.json"),
        ("report absent --compact", "results.json.xz"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_before_any_work(project, command, name):
    project.write("m.py", "raise SystemExit('it ran')")
    mine = project.write(f"site/{name}", '{"schema": 1, "package": "mine"}')
    done = project.harness(*command.split(), "--out", "site")
    assert (done.code, f"{mine.name} was not written by the harness" in done.err) == (2, True), done.err
    assert [path.read_text() for path in done.folder.rglob("*") if path.is_file()] == [
        '{"schema": 1, "package": "mine"}'
    ]


def test_the_api_and_pytest_refuse_it_too(project):
    page = project.write("site/index.html", "mine")
    with pytest.raises(harness.HarnessError, match="not written by the harness"):
        harness.check(project.write("m.py", ""), out=page.parent)
    command = [sys.executable, "-m", "pytest", "cases", "-p", "no:cacheprovider", "--out", page.parent]
    done = subprocess.run(command, cwd=ROOT, env=project.environ, capture_output=True, text=True)
    assert (done.returncode, "not written by the harness" in done.stderr, page.read_text()) == (2, True, "mine")


def test_our_own_files_are_replaced(tmp_path):
    for name in ("old", "new"):
        write_out(results(cell(name)), tmp_path)
    assert load(tmp_path / "results.json") == results(cell("new"))
    check_out(PUBLISHED, compact=True)
    released = json.loads(lzma.decompress((PUBLISHED / "results.json.xz").read_bytes()))
    (tmp_path / "results.json").write_text(json.dumps(released, indent=2), encoding="utf-16")
    check_out(tmp_path)


def test_our_own_answers_and_scripts_are_recognised(tmp_path):
    finding = Finding(Kind.EXPORTER_RAISES, Stage.EXPORT, "no")
    script = Script(body="", finding=finding, exporter="dynamo", runtime=None, expected="a graph")
    texts = {
        msgspec.json.format(msgspec.json.encode(Bisection(package="apache-tvm", cells=()))).decode(): _OUR_ANSWER,
        filing._header("3.11", [], "a-abc123"): filing.OUR_FILE,
        issue_text(script, Filing(stem="a-abc123"), "", "no", []): filing.OUR_FILE,
    }
    for text, signature in texts.items():
        (tmp_path / "file").write_text(text)
        assert is_ours(tmp_path / "file", signature), text


def test_a_search_removes_only_its_own_earlier_files(project):
    ours = project.write("found/relu_0123abcd.py", "import torch\n\n\ndef relu_0123abcd():\n    pass\n")
    notes = project.write("repro/relu_0123abcd-notes.txt", "mine")
    forget_earlier(project.folder, [])
    assert (ours.exists(), notes.exists()) == (False, True)


def test_ctrl_c_before_the_first_cell_leaves_the_last_results(project):
    project.write("m.py", MODELS)
    page = write_out(results(cell()), project.folder / "reports/latest")
    before = {path: path.read_bytes() for path in page.parent.iterdir()}
    process = project.start("run", "b_stuck", *FLAGS, STUCK="1")
    until((project.folder / "stuck").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, {path: path.read_bytes() for path in page.parent.iterdir()}) == (130, before)


def test_a_terminal_that_closes_leaves_the_finished_cells(project):
    project.write("m.py", MODELS)
    terminal, its_end = pty.openpty()
    process = subprocess.Popen(
        [*HARNESS, "run", *map(str, FLAGS)],
        cwd=project.folder,
        env={**project.environ, "STUCK": "1", "TERM": "dumb"},  # nothing reads the terminal, so it must not fill up
        stdout=its_end,
        stderr=its_end,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
    )
    os.close(its_end)
    until((project.folder / "stuck").exists)
    os.close(terminal)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 129
    assert [saved.case for saved in load(project.folder / "reports/latest/results.json").cells] == ["a_quick"]
