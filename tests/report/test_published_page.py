"""The page of the published results."""

import re

import pytest
from playwright.sync_api import expect


def test_the_page_opens_on_the_runtime_that_met_every_release(visit, published_page):
    page = visit(published_page)
    expect(page.locator("#switch-runtime")).to_have_value("ort")
    expect(page.locator("main")).to_contain_text("ONNX_ATEN is ignored in torch 1.12.0 to 1.13.0")
    expect(page.locator(".coverage li")).to_have_count(10)


def test_each_runtime_has_its_own_mark_and_a_shared_fix_names_its_case(visit, published_page):
    page = visit(published_page)
    for chart in page.locator(".charts figure").all():
        shapes = [mark.get_attribute("d") for mark in chart.locator(".key path").all()]
        assert len(set(shapes)) == len(shapes) > 0
    shared = page.locator(".finding", has_text=re.compile(r": \d+ cases")).locator(".fix b").all_inner_texts()
    assert shared
    assert all(label.startswith("Fix for ") for label in shared)


@pytest.mark.firefox
def test_every_view_is_drawn_and_its_cells_open_and_the_search_answers(visit, published_page):
    page = visit(published_page)
    buttons = page.locator("#contents button").all()
    assert len(buttons) == page.locator("main > section:visible").count() > 5
    opened = set()
    for button in buttons:
        button.click()
        view = page.locator(f"#{button.get_attribute('data-view')}")
        expect(view.locator("h2")).to_be_in_viewport()
        assert view.bounding_box()["height"] > 100
        if (marks := view.locator("button[data-cell]:visible")).count():
            marks.first.click()
            expect(page.locator("#panel")).to_contain_text("Run it again")
            page.keyboard.press("Escape")
            expect(page).not_to_have_url(re.compile("cell="))
            opened.add(view.get_attribute("id"))
    assert opened >= {"architectures", "matrix", "ort-releases", "operators"}
    page.fill("#search", "nn.GroupNorm(32, 64)")
    expect(page.locator("#answer")).to_contain_text("GroupNorm")
    expect(page.locator("#answer")).to_be_in_viewport()
