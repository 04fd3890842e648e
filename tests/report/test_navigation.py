"""Getting about the page: links, the Back button, the focus, and what stays in view."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness.environments.matrix import matrix
from tests.report.test_page import SAMPLE, WRONG, names
from tests.results.invented import aten, cell, history, results, swept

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


@pytest.mark.firefox
def test_the_panel_opens_at_its_top_and_stays_through_a_double_click_and_a_drag(visit):
    page = visit(SAMPLE, viewport={"width": 1600, "height": 400})
    panel, marks = page.locator("#panel"), page.locator("#matrix td > button")
    page.locator("#matrix [data-outcome=mismatch]").click()
    assert panel.evaluate("panel => (panel.scrollTop = 200, panel.scrollTop)") == 200
    page.mouse.click(20, 200)
    expect(page).not_to_have_url(re.compile("cell="))

    assert marks.first.bounding_box()["x"] < 900  # so that the second click lands beside the panel
    marks.first.dblclick()
    assert panel.evaluate("panel => [panel.open, panel.scrollTop]") == [True, 0]
    for start, end in ((1300, 20), (20, 1300)):
        page.mouse.move(start, 20)
        page.mouse.down()
        page.mouse.move(end, 25, steps=2)
        page.mouse.up()
        assert panel.evaluate("panel => panel.open")


@pytest.mark.firefox
def test_what_changes_nothing_adds_no_step_to_back(visit):
    page = visit(SAMPLE)
    page.locator("#switch-runtime-tvm").click()
    steps = page.evaluate("history.length")
    page.locator("#switch-runtime-tvm").click()
    page.locator("#switch-show-all").click()
    page.locator("#search").press("Enter")
    assert page.evaluate("history.length") == steps
    page.go_back()
    expect(page).not_to_have_url(re.compile("runtime="))


SHARED = {
    "matrix": cell("pool99", "2.16.0", "crash", export_type="ONNX_FALLTHROUGH", runtime="tvm"),
    "architectures": cell("llama", "2.16.0", file="cases/_architectures/text.py"),
    "ort-releases": cell("pool1", "2.16.0", runtime="ort@1.18"),
    "operator-list": swept("add", 0, "digest"),
}


@pytest.mark.parametrize("view", SHARED)
def test_a_shared_cell_closes_onto_the_view_that_holds_it(visit, view):
    others = [cell(f"pool{n}", "2.16.0", exporter="dynamo", runtime="ort@1.19" if n < 2 else "ort") for n in range(120)]
    shared = SHARED[view]
    case = shared.case_key + ("@digest" if shared.swept else "")
    key = f"{case}|torchscript|{shared.export_type}|default|{shared.runtime}"
    page = visit(results(*SHARED.values(), *others), urlencode({"cell": key, "torch": shared.torch}))
    page.locator("#close").click()
    button = page.locator(f"#{view} [data-cell='{list(SHARED).index(view)}']")
    expect(button).to_be_focused()
    expect(button).to_be_in_viewport()


def test_on_a_phone_the_search_box_has_the_full_width(visit):
    page = visit(SAMPLE, viewport={"width": 360, "height": 740})
    assert page.locator("#search").bounding_box()["width"] >= 0.9 * page.locator("body").bounding_box()["width"]


@pytest.mark.parametrize(("newest", "exporter"), [("2.8.0", "torchscript"), ("2.9.1", "dynamo")])
def test_the_matrix_opens_on_the_default_exporter_of_the_newest_torch(visit, newest, exporter):
    lanes = ("1.12.0", "torchscript"), (newest, "torchscript"), (newest, "dynamo")
    page = visit(results(*(cell(f"pool{n}", torch, exporter=name) for n in range(30) for torch, name in lanes)))
    expect(page.locator(f"#switch-exporter-{exporter}")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(("torch", "exporter"), [("2.8.0", "torchscript"), ("2.9.1", "dynamo")])
def test_a_view_of_one_release_opens_on_the_default_exporter_of_that_release(visit, torch, exporter):
    cells = [
        cell(torch=torch, exporter=name, runtime=runtime)
        for name in ("dynamo", "torchscript")
        for runtime in ("ort@1.17", "ort@1.18")
    ]
    page = visit(results(*cells, cell(torch="2.16.0", exporter="dynamo")))
    expect(page.locator(f"#switch-ort-{exporter}")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Upgrade ONNX Runtime").click()
    expect(page.locator("#from-exporter")).to_have_value(exporter)
    page.get_by_role("button", name="Change exporter").click()
    expect(page.locator("#to-exporter")).to_have_value("dynamo")
    page.fill("#search", f"torch {torch}")
    expect(page.locator("#answer thead th").nth(1)).to_have_text(exporter)
