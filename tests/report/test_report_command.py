import subprocess
import sys

import pytest
from click.testing import CliRunner

from harness.cli.report import command
from harness.errors import UsageError
from harness.results.records import Shard
from harness.results.storage import load, save
from tests.results.invented import cell, results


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
