"""JUnit, the job summary and annotations, from invented cells."""

import os
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from harness import workflow
from harness.ci.annotations import annotations
from harness.ci.job_summary import LARGEST, append_summary, summary
from harness.ci.junit import junit
from harness.ci.outcome import of_catalogue, of_export, of_models
from harness.ci.places import Workspace
from harness.environments.environment import worker_environ
from harness.fixes.fix import Proven
from harness.fixes.precision.search import NothingSmaller
from harness.results.probes import Assumption, FailedProbe, Probes
from harness.results.records import CaseRecord, Known
from harness.shipping.run import Shipped
from tests.results import invented

ODD = "a|b </td><img src=x> [l](http://x) *e* ``` ]]> &amp; 100%\x00\x1b[31m\ud800\r\n::error::x ##[error]y"


def cell(case="net", status="pass", **fields):
    return invented.cell(case, status=status, **{"file": "model.py"} | fields)


def results(*cells, **fields):
    cases = {one.case_key: CaseRecord(source="", line=1) for one in cells}
    return invented.results(*cells, cases=cases, **fields)


def failing_at(source, code):
    probe = FailedProbe(description="wrong from 513", source=source, code=code)
    return Probes(examples=1, ran=4, sizes={}, fixed={}, values=(), failed=probe)


def marks(outcome):
    """How each test of the JUnit report came out."""
    root = ElementTree.fromstring(junit("harness check", outcome))
    found = [next((one.tag for one in case if one.tag != "system-out"), "pass") for case in root.iter("testcase")]
    counts = [len(found), found.count("failure"), found.count("error"), found.count("skipped")]
    assert [int(root[0].get(name)) for name in ("tests", "failures", "errors", "skipped")] == counts
    return found


MENDED = Shipped(["model.onnx"], Proven(None, None, [cell()]))


@pytest.mark.parametrize(
    ("outcome", "status", "expected"),
    [
        (of_models(results(cell(), cell("b", "not_applicable"))), 0, ["pass", "skipped"]),
        (of_models(results(cell(status="mismatch", known=Known("why")))), 0, ["skipped"]),
        (of_models(results(cell(status="mismatch"), cell("b", "inconclusive"))), 1, ["failure", "failure"]),
        (of_models(results(cell(surprise="unexpected pass"), cell("b", mode="leaked"))), 1, ["failure", "failure"]),
        (of_models(results(cell(status="harness_error"))), 2, ["error"]),
        (of_models(results(cell(), problems=("other.py did not load",))), 2, ["pass", "error"]),
        (of_catalogue(results(cell(), cell("b", "crash")), {cell().key: "unexpected"}), 1, ["failure", "skipped"]),
        (of_catalogue(results(), {cell().key: ""}), 1, ["failure"]),
        (of_export(results(cell(), cell(status="crash", exporter="dynamo")), MENDED), 0, ["pass", "skipped"]),
        (of_export(results(cell(status="mismatch")), MENDED), 0, ["pass", "skipped"]),
        (of_export(results(cell(status="mismatch")), None), 1, ["failure", "failure"]),
        (of_export(results(cell()), NothingSmaller("it overflows")), 1, ["pass", "failure"]),
    ],
)
def test_junit_agrees_with_the_exit_status(outcome, status, expected):
    assert (outcome.status, marks(outcome)) == (status, expected)


@pytest.fixture
def odd():
    assumption = Assumption(text=ODD, source="model.py:1", code=ODD, accepted=ODD)
    cells = (
        cell(ODD, "mismatch", detail=ODD),
        cell("b", "crash", known=Known(ODD)),
        cell("c", assumptions=(assumption,)),
    )
    return of_models(results(*cells, problems=(ODD,), stale=(ODD,)))


def test_users_text_stays_text_in_junit(odd):
    failure = ElementTree.fromstring(junit("harness check", odd)).find(".//failure")
    assert "</td><img src=x> [l](http://x) *e* ``` ]]> &amp; 100%\\x00\\x1b[31m\\ud800\r\n" in failure.get("message")


def test_users_text_stays_text_in_the_summary(odd):
    page = MarkdownIt("commonmark").enable("table").render(summary("harness check", odd).decode())
    assert page.count("<td>") == 3 * 3
    assert page.count("<pre>") == 1
    assert not any(tag in page for tag in ("<img", "<a ", "<em>"))
    assert "a|b &lt;/td&gt;&lt;img src=x&gt; [l](http://x) *e* ``` ]]&gt; &amp;amp; 100%" in page


def test_users_text_stays_text_in_annotations(odd, tmp_path):
    lines = annotations(odd, Workspace(tmp_path))
    assert [line.split()[0] for line in lines] == ["::error", "::error", "::warning", "::notice", "::notice"]
    assert all(line.isprintable() for line in lines)
    assert "100%25??[31m?%0D%0A%3A%3Aerror%3A%3Ax ##[error]y::mismatch: a|b" in lines[0]


def test_the_summary_is_appended_within_githubs_limit(tmp_path):
    path, earlier = tmp_path / "summary.md", b"x" * (LARGEST - 5000)
    path.write_bytes(earlier)
    append_summary(path, "harness check", of_models(results(*(cell(f"m{n}", "mismatch") for n in range(500)))))
    content = path.read_bytes()
    assert content.startswith(earlier + b"\n### `harness check`: exit status 1")
    assert len(content) <= LARGEST
    assert b"The rest is left out" in content


def test_an_annotation_is_at_the_cited_line_by_its_path_in_the_workspace(tmp_path, monkeypatch):
    files = {"app/model.py": "def net():", "a, b/layers.py": "\n    if n > 512:", "old/layers.py": "\npass"}
    for name, text in (files | {".venv/layers.py": files["a, b/layers.py"]}).items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "app")
    cells = [
        cell("own", "mismatch", probes=failing_at("layers.py:2", "if n > 512")),
        cell("library", "mismatch", probes=failing_at("layers.py:2", "if a library's line")),
    ]
    own, library = annotations(of_models(results(*cells)), Workspace(tmp_path))
    assert own.startswith("::error file=a%2C b/layers.py,line=2,title=model.py%3Aown::")
    assert library.startswith("::error file=app/model.py,line=1,")
    assert "file=" not in annotations(of_models(results(*cells)), Workspace(tmp_path / "old"))[0]


def test_annotations_past_githubs_limit_are_counted(tmp_path):
    lines = annotations(of_models(results(*(cell(f"m{n}", "mismatch") for n in range(25)))), Workspace(tmp_path))
    assert len(lines) == 10
    assert "16 more" in lines[-1]


def test_printed_text_is_no_workflow_command(monkeypatch, capsys):
    text = "::error::a\n  \t::add-mask::b\r::x::\naten::add ##[group]c\n"
    assert workflow.defused(text) == text
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with workflow.defusing():
        for character in text:
            print(character, end="")
        workflow.command("::notice::ours")
    assert capsys.readouterr().out == workflow.defused(text) + "::notice::ours\n"
    assert workflow.defused(text) == ": :error::a\n  \t: :add-mask::b\r: :x::\naten::add ## [group]c\n"


def test_a_users_script_cannot_reach_the_summary(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    assert worker_environ(own=True)["GITHUB_STEP_SUMMARY"] == os.devnull
