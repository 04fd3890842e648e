import re

import pytest
from click.testing import CliRunner

from harness.cli.diff import command
from harness.errors import UsageError
from harness.results.diff import ChangeKind, diff, diff_releases, judge
from harness.results.diff_text import markdown
from harness.results.storage import save
from tests.results.invented import aten, cell, results

PASS, WRONG, REFUSED = cell(), cell(status="mismatch"), cell(status="unsupported")
HONOURED, IGNORED = aten("pool", "1.12.0", "honoured"), aten("pool", "1.12.0", "ignored")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (PASS, cell(cached=True), None),
        (PASS, cell(opset=17), None),
        (
            cell(status="mismatch", cause="wrong values"),
            cell(status="mismatch", cause="wrong values", detail="2"),
            None,
        ),
        (PASS, REFUSED, ChangeKind.BROKEN),
        (REFUSED, WRONG, ChangeKind.BROKEN),
        (cell(status="inconclusive"), REFUSED, ChangeKind.BROKEN),
        (cell(opset_requested=17), cell(opset_requested=17, opset=18), ChangeKind.BROKEN),
        (HONOURED, IGNORED, ChangeKind.BROKEN),
        (HONOURED, cell(status="export_error", export_type="ONNX_ATEN"), ChangeKind.BROKEN),
        (REFUSED, cell(mode="leaked"), ChangeKind.BROKEN),
        (IGNORED, cell(status="crash", export_type="ONNX_ATEN"), ChangeKind.BROKEN),
        (IGNORED, HONOURED, ChangeKind.FIXED),
        (WRONG, PASS, ChangeKind.FIXED),
        (cell(status="export_error"), cell(status="unsupported", export_type="ONNX_FALLTHROUGH"), ChangeKind.CHANGED),
        (cell(status="export_error"), REFUSED, ChangeKind.CHANGED),
        (cell(status="export_error", export_type="ONNX_ATEN"), IGNORED, ChangeKind.CHANGED),
        (cell(status="export_error", opset_requested=17), cell(opset_requested=17, opset=18), ChangeKind.CHANGED),
        (WRONG, cell(status="inconclusive"), ChangeKind.CHANGED),
        (REFUSED, cell(status="unsupported", detail="no Loop"), ChangeKind.CHANGED),
        (PASS, None, ChangeKind.LOST),
        (WRONG, cell(status="harness_error"), ChangeKind.LOST),
        (PASS, cell(status="not_applicable"), ChangeKind.LOST),
        (PASS, cell(status="inconclusive"), ChangeKind.LOST),
        (cell(status="not_applicable"), None, None),
        (cell(status="harness_error"), PASS, ChangeKind.ADDED),
        (None, WRONG, ChangeKind.ADDED),
    ],
)
def test_verdicts(old, new, verdict):
    assert judge(old, new) is verdict


def run(tmp_path, *sides, options=()):
    folders = [str(save(side, tmp_path / str(number)).parent) for number, side in enumerate(sides)]
    return CliRunner().invoke(command, [*folders, *options], catch_exceptions=False)


def test_ignoring_onnx_aten_is_a_break_though_the_cell_starts_to_pass(tmp_path):
    both = results(aten("bag", "1.11.0", "honoured"), aten("bag", "1.12.0", "ignored"))
    outcome = run(tmp_path, both, options=["--torch", "1.11,torch112"])
    assert outcome.exit_code == 1
    assert "unsupported (honoured) -> pass (ignored)" in outcome.output
    assert "torch 1.11.0 to 1.12.0: 1 broken, 0 no longer covered, 0 fixed" in outcome.output


def test_only_a_break_or_a_loss_fails_the_command(tmp_path):
    assert run(tmp_path, results(WRONG), results(PASS, cell("new", status="crash"))).exit_code == 0
    assert run(tmp_path, results(PASS), results(WRONG)).exit_code == 1
    assert run(tmp_path, results(PASS), results()).exit_code == 1


def test_two_runs_of_one_release_each_are_compared_across_releases():
    result = diff(results(cell(torch="1.11.0")), results(cell(torch="1.12.0", status="crash")))
    assert [change.verdict for change in result.changes] == [ChangeKind.BROKEN]


def test_a_release_that_did_not_arrive_is_no_longer_covered():
    result = diff(results(cell(torch="1.11.0"), PASS), results(PASS, expected=("1.11.0",)))
    assert ([change.verdict for change in result.changes], result.unchanged) == ([ChangeKind.LOST], 1)
    assert "no results arrived for torch 1.11.0" in markdown(result)


def test_a_release_is_found_by_its_minor_and_not_confused_with_its_variant():
    both = results(cell(torch="1.12.0"), cell(torch="1.13.0"), cell(torch="1.13.0", status="crash", variant="x"))
    result = diff_releases(both, both, "1.12", "1.13")
    assert (result.releases, result.changes, result.unchanged) == (("1.12.0", "1.13.0"), [], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "nothing to compare with"),
        (["--torch", "1.12"], "takes the two releases"),
        (["--torch", "1.12,1.12.0"], "twice"),
        (["--torch", "all,1.12"], "give the two to compare"),
        (["--torch", "1.12,2.1"], "no cell for torch 2.1.2. They hold: 1.12.0"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        run(tmp_path, results(PASS), options=options)


def test_text_stays_text(tmp_path):
    detail = "[/bold] `` <img src=x> @someone\n# heading \x1b[2J"
    old, new = results(cell("a[red]")), results(cell("a[red]", status="crash", detail=detail))
    terminal = run(tmp_path, old, new, options=["--markdown", str(tmp_path / "new" / "diff.md")]).output
    assert "a[red]" in terminal
    assert "[/bold] `` <img src=x> @someone # heading [2J" in terminal
    written = (tmp_path / "new" / "diff.md").read_text()
    assert "``` [/bold] `` <img src=x> @someone # heading [2J ```\n  - `cases/pooling.py:a[red]`" in written
    assert run(tmp_path, old, new, options=["--markdown", "-"]).output == written


def test_markdown_fits_a_job_summary_and_accounts_for_every_cell():
    names = [f"{'é' * 100}{number}" for number in range(8000)]
    old = results(*(cell(name) for name in names), cell("mended", status="crash"))
    new = results(*(cell(name, status="crash") for name in names), cell("mended"))
    text = markdown(diff(old, new))
    assert len(text.encode()) < 1_000_000
    left_out = int(re.search(r"Not shown: ([\d,]+) cells", text)[1].replace(",", ""))
    assert text.count("é" * 100) + left_out == len(names)
    assert "mended" in text


@pytest.mark.parametrize("options", [[], ["--markdown", "-"]])
def test_a_release_that_did_not_run_is_one_line(tmp_path, options):
    absent = [cell(f"many{number}", torch="1.11.0") for number in range(101)]
    done = run(tmp_path, results(PASS, cell("few"), *absent), results(PASS), options=options)
    assert done.exit_code == 1
    assert "No longer covered: 102 cells" in done.output
    assert re.search(r"101 cells not run.*1\.11\.0|1\.11\.0: 101 cells not run", done.output)
    assert ("few" in done.output, "many" in done.output) == (True, False)


def test_cells_that_left_a_release_that_ran_are_named(tmp_path):
    done = run(tmp_path, results(PASS, *(cell(f"many{number}") for number in range(101))), results(PASS))
    assert done.output.count("many") == 101
