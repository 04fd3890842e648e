from playwright.sync_api import expect

from harness.results.drift import Drift, Growth
from harness.results.records import CaseRecord, Results
from tests.results.invented import cell


def test_the_panel_draws_how_the_error_grew(visit):
    growth = Growth(output="level", errors=(0, 0.001, 0.01, 0.3), limit=0.0156)
    drift = Drift(state=("h=hn",), steps=64, source="", ends=(8, 16, 32, 64), growth=(growth,))
    drifting = cell("meter", "2.16.0", "mismatch", drift=drift)
    page = visit(Results(cases={drifting.case_key: CaseRecord(source="", line=0)}, cells=[drifting]))
    page.locator("#matrix tr.case button").last.click()
    for said in ("64 steps, each side on its own state (h=hn)", "30% by step 64"):
        expect(page.locator("dialog")).to_contain_text(said)
    heights = [dot.bounding_box()["y"] for dot in page.locator("dialog .distribution circle").all()]
    assert (len(set(heights)), heights) == (4, sorted(heights, reverse=True))
    expect(page.locator("dialog circle.misses")).to_have_count(1)
