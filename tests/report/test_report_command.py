import subprocess
import sys

import pytest
from click.testing import CliRunner

from harness.cli.report import command
from harness.errors import UsageError
from harness.results.records import Blame, Shard
from harness.results.storage import load, save
from harness.results.vocabulary import Party
from tests.results.invented import aten, cell, results


def report(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def test_parts_are_merged_and_gaps_are_warned_of_recorded_and_shown(tmp_path):
    save(results(cell("a", "1.11.0")), tmp_path / "in" / "one", compact=True)
    save(results(cell("a", "1.12.0"), shards=(Shard("abc", 1, 2),)), tmp_path / "in" / "two")
    outcome = report(tmp_path / "in", "--out", tmp_path / "out", "--expect", "1.11,torch112", "--expect", "2.1")
    merged = load(tmp_path / "out" / "results.json")
    assert (outcome.exit_code, len(merged.cells)) == (0, 2)
    assert merged.problems == ("no results arrived for torch 2.1.2", "shard 2/2 is missing (selection abc)")
    for problem in merged.problems:
        assert f"warning: {problem}" in outcome.stderr
        assert problem in (tmp_path / "out" / "index.html").read_text(encoding="utf-8")


def test_compact_writes_one_file_with_the_same_cells(tmp_path):
    report(save(results(cell()), tmp_path / "in"), "--compact", "--out", tmp_path / "out")
    [file] = (tmp_path / "out").iterdir()
    assert (file.name, load(file)) == ("results.json.xz", results(cell()))


def test_an_earlier_report_inside_the_input_is_not_merged_back(tmp_path):
    for status in ("pass", "crash"):
        save(results(cell(status=status)), tmp_path / "torch112")
        report(tmp_path, "--out", tmp_path / "site")
        assert load(tmp_path / "site" / "results.json").cells == [cell(status=status)]


def test_nothing_is_written_when_parts_disagree(tmp_path):
    parts = [save(results(cell(status=status)), tmp_path / status) for status in ("pass", "crash")]
    with pytest.raises(UsageError, match=r"pass.results\.json and .*crash.results\.json disagree"):
        report(*parts, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_output_folder_that_cannot_be_made_is_named(tmp_path):
    file = save(results(cell()), tmp_path)
    with pytest.raises(UsageError, match="cannot write to"):
        report(file, "--out", file / "below")


def test_help_imports_nothing_heavy():
    code = "import sys, harness.cli.report, harness.cli.diff; print({'jinja2', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_summary_counts_plain_onnx_and_names_what_still_stands(tmp_path):
    blamed = cell("a", "2.16.0", "mismatch", blame=Blame(Party.EXPORTER, None, None))
    cells = blamed, cell("b", "2.16.0"), cell("b", "2.15.0", "mismatch"), aten("b", "2.16.0", "honoured")
    report(save(results(*cells), tmp_path / "in"), "--out", tmp_path / "out", "--summary", tmp_path / "summary.md")
    lines = (tmp_path / "summary.md").read_text().splitlines()
    assert [line for line in lines if line.startswith(("- ", "| 2"))] == [
        "- Failures in ORT and TVM that have a party: 1 of 2 (50.0%).",
        "- Wrong answers there on torch 2.16.0 that have a proven workaround: 0 of 1 (0.0%).",
        "| 2.16.0 | torchscript | ort | 1 | 1 | 0 | 0 |",
        "| 2.15.0 | torchscript | ort | 0 | 1 | 0 | 0 |",
        "- `a` gives a wrong answer in torch 2.16.0: 1 case (torchscript · ort)",
    ]


def test_the_summary_replaces_no_file_of_the_users(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UsageError, match=r"README\.md"):
        report(save(results(cell()), tmp_path / "in"), "--out", tmp_path / "out", "--summary", tmp_path / "README.md")
    assert (tmp_path / "README.md").read_text() == "mine"
