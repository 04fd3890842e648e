"""The page of the published results."""

import re

from playwright.sync_api import expect


def test_the_page_opens_on_the_runtime_that_met_every_release(visit, published):
    page = visit(published)
    expect(page.locator("#switch-runtime")).to_have_value("ort")
    expect(page.locator("main")).to_contain_text("ONNX_ATEN is ignored in torch 1.12.0 to 1.13.0")
    expect(page.locator(".coverage li")).to_have_count(10)


def test_each_runtime_has_its_own_mark_and_a_shared_fix_names_its_case(visit, published):
    page = visit(published)
    for chart in page.locator(".charts figure").all():
        shapes = [mark.get_attribute("d") for mark in chart.locator(".key path").all()]
        assert len(set(shapes)) == len(shapes) > 0
    shared = page.locator(".finding", has_text=re.compile(r": \d+ cases")).locator(".fix b").all_inner_texts()
    assert shared
    assert all(label.startswith("Fix for ") for label in shared)
