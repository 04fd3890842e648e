"""The page of a user's own model says what the terminal says."""

from playwright.sync_api import expect

from harness.judge.summary import model_line, models, result_line
from harness.report.page import PAGE, write_page
from harness.results.probes import Assumption
from harness.results.records import CaseRecord, Known
from tests.results.invented import cell, results

REASON = "The service cuts every text at 512 tokens."


def own(case, status="pass", **fields):
    return cell(case, "2.16.0", status, file="model.py", **fields)


def of_user(*cells, **fields):
    return results(*cells, cases={one.case_key: CaseRecord(source="", line=1) for one in cells}, **fields)


def test_what_is_accepted_is_shown_with_its_reason_and_as_no_pass(visit):
    failure = own("net", "mismatch", known=Known(REASON), unjudged="its probes were not judged")
    assumed = Assumption(
        text="it never turned", source="model.py:21", code="if n > 9", accepted="No batch is so large."
    )
    whole = of_user(failure, own("other", assumptions=(assumed,)), stale=("model.toml:3 names no case",))
    page = visit(whole)
    view = page.locator("main > section:visible").first
    expect(view.locator(".result")).to_contain_text(result_line(whole))
    expect(view.locator(".result")).to_contain_text("ACCEPTED, which is no pass")
    for model, card in zip(models(whole.cells), view.locator(".model").all(), strict=True):
        expect(card).to_contain_text(model_line(model).replace("`", ""))
    expect(view.locator(".objection")).to_contain_text(f"Accepted: {REASON}Not judged in full: {failure.unjudged}")
    expect(view.locator(".assumption")).to_contain_text(f"Accepted: {assumed.accepted}")
    expect(view.locator(".stale")).to_contain_text(whole.stale[0])
    expect(page.locator("#verdict .good, #overview")).to_have_count(0)
    view.locator(".objection button").click()
    expect(page.locator("#panel dl").first).to_contain_text(f"Accepted{REASON}Not judged{failure.unjudged}")


def test_an_unexpected_pass_fails_and_what_was_not_judged_does_not_pass(visit):
    surprise = "model.toml:1: it passed, and mismatch was expected"
    page = visit(of_user(own("fine"), own("noisy", "inconclusive"), own("net", surprise=surprise)))
    expect(page.locator("#verdict .result")).to_contain_text("FAIL. Of 3 checked")
    expect(page.locator(".model h3")).to_have_text(
        ["✕FAIL model.py:net", "?UNJUDGED model.py:noisy", "✓pass model.py:fine"]
    )
    unexpected, unjudged = page.locator(".model .part", has=page.locator(".objection")).all()
    expect(unexpected).to_contain_text(f"unexpected pass (torchscript on 2.16.0 in ort){surprise}")
    expect(unjudged).to_contain_text("What could not be judged")
    expect(unjudged).to_contain_text("why it is inconclusive")


def test_the_page_of_an_export_passes_if_and_only_if_a_file_was_written(visit, tmp_path):
    passed, failed = own("net"), own("net", "mismatch", exporter="dynamo")
    page = visit(write_page(of_user(failed, passed), tmp_path, written=[passed]))
    expect(page.locator("#verdict .result")).to_contain_text("✓PASS")
    expect(page.locator(".model h3")).to_have_text("✓pass model.py:net")
    expect(page.locator(".objection")).to_contain_text("mismatch (dynamo")

    page = visit(write_page(of_user(passed), tmp_path, written=[]))
    expect(page.locator("#verdict .result")).to_contain_text("FAIL. Nothing was written")


def test_export_tells_its_page_what_it_wrote(visit, project):
    project.write("m.py", "import torch\n\nnet = lambda: (torch.nn.ReLU(), torch.randn(2))\n")
    flags = ("--torch", "1.12", "--probes", "0", "--report", "report")
    assert project.harness("export", "m.py:net", "--out", "m.onnx", *flags).code == 0
    page = visit(project.folder / "report" / PAGE)
    expect(page.locator("#verdict .result")).to_contain_text("PASS. What was written passed")
