from playwright.sync_api import expect

from harness.results.probes import Assumption, FailedProbe, Probes
from tests.results.invented import cell, results

CODE = "if x.shape[1] > 512:  # <img src=x>"
COVERED = {"examples": 2, "ran": 9, "sizes": {"x": ((1, 2, 37), (4,))}, "fixed": {"x": (1,)}, "values": ("zeros",)}


def section(page, title):
    page.locator("#matrix tr.case button").last.click()
    return page.locator("dialog section", has=page.get_by_role("heading", name=title))


def test_a_pass_shows_what_it_covers_and_assumes(visit):
    assumed = Assumption(text="it never turned", source="model.py:14", code=CODE)
    page = visit(results(cell(probes=Probes(**COVERED), assumptions=(assumed,))))
    expect(section(page, "The pass covers")).to_contain_text("x: [{1, 2, 37}, 4 (fixed)]")
    expect(page.locator(".assumption")).to_contain_text(f"model.py:14{CODE}")
    assert not page.locator("dialog img").count()


def test_a_failing_probe_is_shown_with_its_line_and_the_way_to_keep_it(visit):
    failed = FailedProbe(description="wrong from 513", source="model.py:14", code=CODE, example="probe = 1")
    page = visit(results(cell(status="mismatch", probes=Probes(**COVERED, failed=failed))))
    shown = section(page, "The probe that failed")
    expect(shown).to_contain_text("wrong from 513")
    assert shown.locator("pre").all_text_contents() == [CODE, "probe = 1"]
    expect(page.get_by_role("heading", name="The pass covers")).to_have_count(0)
