from playwright.sync_api import expect

from harness.results.workaround import Remedy, Workaround
from tests.results.invented import cell, results

CALL = 'class Flat:\n    text = "</script><img src=x>"\ntorch.onnx.export(model)'
COMMAND = "harness repair model.onnx --out repaired.onnx"


def test_the_panel_shows_a_workaround_with_its_code_as_text(visit):
    advice = Workaround(kind=Remedy.REPAIR, summary="repair the file", call=CALL, command=COMMAND)
    page = visit(results(cell("bag", "2.16.0", "unsupported", workarounds=(advice,))))
    page.locator("#matrix tr.case button").last.click()
    expect(page.locator(".workaround p")).to_have_text("Repair the file.")
    assert page.locator(".workaround pre").all_text_contents() == [CALL, COMMAND]
    assert not page.locator("dialog img").count()


def test_a_fix_from_ort_says_that_it_was_proven_there_and_no_other_runtime_is_offered(visit):
    fix = Workaround(kind=Remedy.CALL, summary="swap the call", call=CALL)
    cells = (
        cell(status="mismatch", workarounds=(fix,)),
        cell(status="mismatch", runtime="ort-c"),
        cell(runtime="opencv"),
    )
    page = visit(results(*cells), "cell=cases/pooling.py:pool|torchscript|ONNX|default|ort-c&torch=1.12.0")
    expect(page.locator(".workaround p")).to_have_text("Swap the call.")
    expect(page.locator("#panel")).to_contain_text("This was proven there, and was not run in ort-c.")
    expect(page.locator("#panel")).to_contain_text("In ort-c, it passes under none of the settings")
    expect(page.locator("#panel")).not_to_contain_text("opencv")
