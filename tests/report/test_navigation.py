"""Getting about the page: links, the Back button, the focus, and what stays in view."""

import re

import pytest
from playwright.sync_api import expect

from harness.environments.matrix import matrix
from tests.report.test_page import SAMPLE, WRONG, names
from tests.results.invented import aten, cell, history, results

LONG = results(*(each for n in range(60) for each in history(f"pool{n}", dict.fromkeys(matrix().versions, "pass"))))


def test_escape_leaves_no_dead_step_and_back_returns_the_focus(visit):
    page = visit(SAMPLE)
    finding = page.locator(".finding .sentence").first
    finding.click()
    for _ in range(2):
        page.locator("#matrix [data-outcome=mismatch]").click()
        page.keyboard.press("Escape")
        expect(page).not_to_have_url(re.compile("cell="))
    page.go_back()
    expect(page).not_to_have_url(re.compile("finding="))
    expect(finding).to_be_focused()


def test_a_shared_link_lands_on_its_finding_with_the_explanation(visit):
    address = visit(SAMPLE).locator(".finding .sentence").first.get_attribute("href")
    chosen = visit(SAMPLE, address.removeprefix("#"), viewport={"width": 1280, "height": 500}).locator(".chosen")
    expect(chosen).to_be_in_viewport()
    expect(chosen).to_contain_text(WRONG.known.reason)


@pytest.mark.parametrize("link", ["finding=0123456789", "cell=gone&torch=2.16.0", "from=1.0|torchscript|ort"])
def test_a_link_says_that_its_target_is_gone(visit, link):
    expect(visit(SAMPLE, link).locator("#gone")).to_contain_text("is not in these results")


def test_a_count_opens_just_the_cases_that_it_counted(visit):
    cells = aten("a", "2.16.0", "ignored"), aten("b", "2.16.0", "honoured"), aten("b", "2.15.0", "ignored")
    page = visit(results(*cells))
    page.get_by_label("torchscript, ONNX_ATEN, torch 2.16.0").click()
    assert names(page) == ["a"]


def test_a_familys_rate_does_not_move_with_the_row_filter(visit):
    page = visit(results(cell("good"), cell("bad", status="crash")), "show=failing")
    assert names(page) == ["bad"]
    expect(page.locator("#matrix .family")).to_contain_text("50%")


@pytest.mark.parametrize(("width", "link"), [(360, ""), (360, "q=pool"), (1280, "q=pool")])
def test_the_newest_release_heads_the_table_wherever_it_is_scrolled(visit, width, link):
    page = visit(LONG, link, viewport={"width": width, "height": 700})
    page.locator("#matrix tr.case th").nth(40).scroll_into_view_if_needed()
    first = page.locator("#matrix th.release").first
    expect(first).to_have_attribute("title", f"torch {matrix().versions[-1]}")
    expect(first).to_be_in_viewport(ratio=0.9)


def test_a_variant_stays_out_of_the_releases_and_off_the_axis(visit):
    variant = cell(torch="2.1.2", variant="ortmodule", exporter="ortmodule", runtime="ort-training")
    page = visit(results(*history("pool", {"2.15.0": "pass", "2.16.0": "pass"}), variant), "exporter=torchscript")
    expect(page.locator("#matrix th.release")).to_have_text(["2.16.0", "2.15.0"])
    expect(page.locator("#rates svg").first).not_to_contain_text("2.1.2")


def test_copy_is_a_few_keys_away(visit):
    page = visit(results(*history("pool", dict.fromkeys(matrix().versions, "crash"))))
    page.locator("#matrix [data-outcome=crash]").first.click()
    page.keyboard.press("Tab")
    expect(page.get_by_role("dialog").get_by_role("button", name="Copy").first).to_be_focused()
