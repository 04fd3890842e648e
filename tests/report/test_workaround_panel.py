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
