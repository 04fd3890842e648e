"""A sweep on the page, alone and beside the catalogue."""

from msgspec.structs import replace
from playwright.sync_api import expect

from tests.results.invented import cell, history, results, swept

NO_LOOP = "TVM lacks a converter for Loop"
SWEEP = [
    *(swept("abs", number, f"abs{number}") for number in range(8)),
    swept("abs", 8, "abs8", status="mismatch"),
    swept("abs", 8, "abs8", "2.15.0"),
    swept("add", 1, "new", status="export_error"),
    swept("add", 1, "old", "2.15.0"),
    swept("add", 2, "other"),
    swept("cos", 0, "cos"),
    swept("cos", 0, "cos", status="unsupported", runtime="tvm", detail=f"{NO_LOOP} and Scan"),
    swept("randn", 0, "randn", status="inconclusive"),
    cell("gcd[dtype=float32]", "2.16.0", "not_applicable", file="op_db", detail="OpInfo lists no float32"),
]
CATALOGUE = [
    *history("pool", {"2.15.0": "pass", "2.16.0": "mismatch"}),
    *history("bag", dict.fromkeys(("2.15.0", "2.16.0"), "unsupported"), runtime="tvm", detail=NO_LOOP),
]


def names(page):
    return page.locator("#operator-list .name")


def test_coverage_counts_operators_and_leads_to_them(visit):
    page = visit(results(*SWEEP))
    expect(page.locator("main > section:visible > header h2")).to_have_text(["Upgrade", "Operators"])
    line = page.locator(".coverage li", has_text="2.16.0 torchscript · ort")
    labels = line.locator("a").evaluate_all("links => links.map(link => link.title)")
    assert labels == ["All samples pass: 1", "Some pass: 1", "Wrong answer: 1", "Inconclusive: 1", "No result: 1"]
    expect(line).to_contain_text("25% 1 of 4")
    assert line.locator(".shares").evaluate("bar => bar.scrollHeight <= bar.clientHeight"), "its counts are cut off"
    line.locator("[data-verdict=none]").click()
    expect(names(page)).to_have_text(["gcd"])
    expect(page.locator("#operator-list .remark")).to_have_text("torchscript · ort: OpInfo lists no float32")

    page.locator(".coverage li", has_text="2.16.0 torchscript · ort").locator("[data-verdict=mismatch]").click()
    page.locator("#operator-list [data-outcome=mismatch]").click()  # the last of nine, and shown first
    expect(page.locator("#panel")).to_contain_text("abs(abs8)")
    expect(page.locator("#panel .copyable")).to_contain_text("harness sweep 'abs[dtype=float32,sample=8]' --torch 2.16")
    expect(page.locator("#panel .nearest")).to_contain_text("torch 2.15.0")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="4 more samples").click()
    expect(page.locator("#operator-list td .mark")).to_have_count(9)


def test_an_operator_counts_once_and_each_reason_names_its_lane(visit):
    def half(**fields):
        return replace(swept("abs", 0, "half", **fields), case="abs[dtype=float16,sample=0]")

    lanes = [{"exporter": one, "runtime": other} for one in ("torchscript", "dynamo") for other in ("tvm", "ort")]
    cells = [swept("abs", 0, "single", **lane) for lane in lanes] + [swept("abs", 1, "empty", status="inconclusive")]
    cells += [half(status="unsupported", detail="no kernel", **lane) for lane in lanes[:2]]
    cells += [half(status="mismatch", detail="overflows", **lanes[3])]
    page = visit(results(*cells), viewport={"width": 360, "height": 700})
    expect(names(page)).to_have_text(["abs"])
    expect(page.locator("#operator-list .remark div")).to_have_text(
        ["dynamo · ort (float16): overflows", "torchscript · ort, tvm (float16): no kernel"]
    )
    line = page.locator(".coverage li", has_text="torchscript · ort")
    expect(line).to_contain_text("0% 0 of 1")
    edges = page.locator("#operator-list [data-lane]").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    assert len(edges) == 4
    assert max(edges) <= 360
    page.click("#switch-dtype-float32")
    expect(line).to_contain_text("100% 1 of 1")
    expect(page.locator("#operator-list .remark")).not_to_contain_text("overflows")


def test_only_the_same_sample_makes_a_regression_or_advice(visit):
    page = visit(results(*SWEEP), "q=add")
    expect(page.locator("[data-section=regressions]")).to_have_count(0)
    page.locator("#operator-list [data-outcome=export_error]").click()
    expect(page.locator("#panel")).to_contain_text("passes under none of the settings")
    page.keyboard.press("Escape")
    page.fill("#search", "")
    regression = page.locator("[data-section=regressions] .sentence")
    expect(regression).to_have_text("torch.abs passed in torch 2.15.0 and gives a wrong answer in 2.16.0: 1 sample")
    regression.click()
    expect(names(page)).to_have_text(["abs"])
    expect(names(page)).to_be_in_viewport()


def test_the_catalogues_views_are_the_same_beside_a_sweep(visit):
    def shown(page):
        return [page.locator(view).inner_html() for view in ("#findings", "#rates", "#matrix")]

    both, alone = visit(results(*CATALOGUE, *SWEEP)), visit(results(*CATALOGUE))
    assert shown(both) == shown(alone)
    for page in (both, alone):
        page.fill("#search", f"{NO_LOOP} and Scan")  # the very error of a swept cell, and only like the catalogue's
        page.keyboard.press("Enter")
    assert shown(both) == shown(alone)
    expect(both.locator("#matrix .name")).to_have_text(["bag"])
    expect(names(both)).to_have_text(["cos"])
    both.fill("#search", "randn")
    both.keyboard.press("Enter")
    expect(names(both)).to_have_text(["randn"])
    expect(both.locator("#answer .line")).to_have_text("torch.randn on torch 2.16.0")
    expect(both.locator("#answer [data-verdict]")).to_have_attribute("data-verdict", "unjudged")
