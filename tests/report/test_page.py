"""The page, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from harness.environments.matrix import matrix
from harness.report.payload import LARGEST_PLAIN
from harness.results.records import Blame, CaseRecord, Difference, Known
from harness.results.rerun import rerun_command
from harness.results.vocabulary import Party, Status
from tests.results.invented import aten, cell, environment, history, results

RELEASES = ["2.12.1", "2.13.0", "2.14.1", "2.15.0", "2.16.0"]
NO_LOOP = "TVM lacks a converter for Loop"
NO_AMAX = "the exporter has no translation for aten::amax"
DIFFERENCE = Difference(
    example=2,
    output=1,
    shape=(2, 3),
    dtype="float32",
    wrong=1,
    index=(1, 1),
    expected="4.0",
    actual="nan",
    tolerance="1e-05",
    window_start=3,
    expected_window=("3.0", "4.0"),
    actual_window=("3.0", "nan"),
    picture=("000", "090"),
)
WRONG = cell(
    "avg_pool[ceil=True]",
    "2.16.0",
    "mismatch",
    runtime="tvm",
    difference=DIFFERENCE,
    known=Known("The last window is dropped", "https://github.com/apache/tvm/issues/1"),
    blame=Blame(Party.RUNTIME, "AveragePool", "model.py:7"),
    operators={"AveragePool": 2},
)
SAMPLE = results(
    cell("max_pool", "2.12.1", "export_error", detail=NO_AMAX),
    *history("max_pool", dict.fromkeys(RELEASES[1:], "pass"), operators={"ReduceMax": 1}),
    *history("bag", dict.fromkeys(RELEASES, "unsupported"), runtime="tvm", detail=NO_LOOP, file="cases/embedding.py"),
    *history("bag", dict.fromkeys(RELEASES, "pass"), file="cases/embedding.py", operators={"Loop": 1}),
    cell("avg_pool[ceil=True]", "2.16.0"),
    cell("avg_pool[ceil=True]", "2.13.0", runtime="tvm"),
    WRONG,
    aten("group_norm", "2.15.0", "honoured"),
    aten("group_norm", "2.16.0", "ignored"),
)


def rows(page):
    return page.locator("#matrix tr.case")


def names(page):
    return list(dict.fromkeys(page.locator("#matrix .name").all_text_contents()))


def outcomes(row):
    return row.locator("[data-outcome]").evaluate_all("marks => marks.map(mark => mark.dataset.outcome)")


def test_it_opens_on_findings_that_lead_to_their_cells(visit):
    page = visit(SAMPLE)
    first = page.locator(".finding").first
    expect(first).to_be_in_viewport()
    expect(first).to_contain_text("avg_pool[ceil=True] gives a wrong answer in torch 2.16.0: 1 case")
    first.locator(".sentence").click()
    assert outcomes(rows(page)) == ["mismatch", "not_run", "not_run", "pass", "not_run"]
    expect(rows(page)).to_be_in_viewport()
    page.go_back()
    expect(rows(page)).to_have_count(6)


@pytest.mark.parametrize(
    ("statuses", "text"),
    [
        (["crash", "pass", "pass", "pass", "pass"], "passes since 2.13.0; fails in 2.12.1"),
        (["crash", "pass", "pass", "pass", None], "passes in 2.13.0 to 2.15.0; fails in 2.12.1"),
        (["pass", "pass", None, "harness_error", "pass"], "passes in 2.12.1 to 2.13.0 and 2.16.0"),
        (["pass", None, None, "pass", "mismatch"], "wrong answer since 2.16.0; passes in 2.12.1 and 2.15.0"),
    ],
)
def test_ranges_claim_only_what_was_run(visit, statuses, text):
    cells = [cell("pool", torch, status) for torch, status in zip(RELEASES, statuses, strict=True) if status]
    expect(visit(results(*cells)).locator("#matrix .remark")).to_have_text(text)


def test_since_is_not_said_of_what_a_release_beyond_the_matrix_ended(visit):
    page = visit(results(*history("pool", {"2.15.0": "crash", "2.16.0": "pass", "9.0.0": "crash"})))
    expect(page.locator("#matrix .remark")).to_have_text("fails in 2.15.0 and 9.0.0; passes in 2.16.0")


def test_every_outcome_has_its_own_glyph_and_only_support_looks_like_a_pass(visit):
    cells = [cell(status.value, status=status.value) for status in Status]
    cells += [cell("leak", mode="leaked"), cell("opset", opset_requested=17, opset=18), cell("pass", "1.11.0")]
    marks = visit(results(*cells)).locator("#matrix td > .mark")
    looks = dict(marks.evaluate_all("all => all.map(m => [m.dataset.outcome, [m.textContent, m.classList[1]]])"))
    assert len({glyph for glyph, _ in looks.values()}) == len(looks) == len(Status) + 3
    assert [outcome for outcome, (_, tone) in looks.items() if tone == "good"] == ["pass"]
    silent = {"not_run", "not_applicable", "harness_error"}
    assert {looks[each][1] for each in silent}.isdisjoint(looks[each][1] for each in looks.keys() - silent)


def test_not_applicable_not_run_and_missing_are_told_apart(visit):
    environments = {
        "1.12.0": environment("1.12.0", exporters=("torchscript",)),
        "2.15.0": environment("2.15.0", exporters=("torchscript", "dynamo")),
    }
    cells = cell(), cell(torch="2.15.0"), cell(torch="2.16.0", exporter="dynamo")
    page = visit(results(*cells, environments=environments, expected=("2.14.1",)), "exporter=dynamo")
    assert outcomes(rows(page)) == ["pass", "not_run", "not_run", "not_applicable"]
    expect(page.locator("#matrix th.missing")).to_have_text("2.14.1missing")


def test_the_pass_rate_counts_plain_onnx_evidence_only(visit):
    cells = [cell(status, status=status) for status in ("pass", "crash", "inconclusive")]
    cells += [cell(status, status=status) for status in ("harness_error", "not_applicable")]
    cells += [aten("pool", "1.12.0", "ignored"), cell(opset_requested=17, opset=18), cell(torch="1.11.0")]
    label = visit(results(*cells)).locator("#rates [role=img]").get_attribute("aria-label")
    assert label == "torchscript. ort: 1 of 1 pass in torch 1.11.0, 1 of 4 pass in torch 1.12.0"


def test_the_mode_audit_leads_to_the_cases(visit):
    page = visit(SAMPLE)
    page.get_by_label("torchscript, ONNX_ATEN, torch 2.16.0: ignored in 1 case").click()
    assert outcomes(rows(page))[:2] == ["broken_mode", "unsupported"]


def test_the_panel_tells_the_whole_story(visit):
    page = visit(SAMPLE, permissions=["clipboard-read", "clipboard-write"])
    page.locator("[data-outcome=mismatch]").click()
    panel = page.get_by_role("dialog")
    for text in (
        "why it is mismatch",
        "The last window is dropped",
        "model.py:7",
        "AveragePool",
        "def f()",
        "Python 3.10.13",
    ):
        expect(panel).to_contain_text(text)
    expect(panel.locator(".worst td")).to_have_text(["[1, 1]", "4.0", "nan"])
    expect(panel.locator(".picture .wrong")).to_have_count(1)
    expect(panel.get_by_role("link", name="tvm#1")).to_have_attribute("href", WRONG.known.link)
    panel.get_by_role("button", name="Copy").click()
    expect(panel.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == rerun_command(WRONG, SAMPLE.cases[WRONG.case_key], {})
    expect(panel.locator(".nearest button")).to_have_text(["✓torch 2.13.0"])
    panel.locator(".nearest button").last.click()
    expect(panel.locator(".verdict")).to_have_text("✓Pass")


def test_advice_is_never_an_ignored_mode_or_another_opset(visit):
    cells = cell(status="crash"), aten("pool", "1.12.0", "ignored"), cell(opset_requested=17, opset=18)
    page = visit(results(*cells))
    page.locator("[data-outcome=crash]").click()
    expect(page.get_by_role("dialog")).to_contain_text("passes under none of the settings")


def test_aten_nodes_are_marked(visit):
    page = visit(SAMPLE, "type=ONNX_ATEN")
    page.locator("[data-outcome=unsupported]").click()
    expect(page.locator("#panel .aten")).to_have_text("ATengroup_norm")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("MAX_POOL", ["max_pool"]),
        ("embedding", ["bag"]),
        ("pool tvm", ["avg_pool[ceil=True]"]),
        ("onnx::ReduceMax", ["max_pool"]),
        ("torch.nn.GroupNorm", ["group_norm"]),
        ("aten::group_norm", ["group_norm"]),
        ('  File "run.py", line 3\nThe following operators are not supported for frontend ONNX: Loop', ["bag"]),
        ("RuntimeError: Exporting the operator amax to ONNX opset version 9 is not supported.", ["max_pool"]),
        ("No ONNX function found for <OpOverload(op='aten.amax', overload='default')>", ["max_pool"]),
        ("Exporting the operator 'aten::fft_fft' to ONNX opset version 17 is not supported.", []),
        ("Fatal error: org.pytorch.aten:ATen(-1) is not a registered function/op", ["group_norm"]),
        ("the disk is not large enough for this", []),
        ("(.*[", []),
    ],
)
def test_search(visit, query, expected):
    page = visit(SAMPLE)
    page.get_by_role("searchbox").fill(query)
    page.wait_for_url(re.compile("q="))
    assert names(page) == expected


def test_filters_and_the_open_cell_survive_a_reload(visit):
    page = visit(SAMPLE)
    page.get_by_role("group", name="Runtime").get_by_text("tvm").click()
    page.locator("#legend-mismatch").click()
    page.locator("[data-outcome=mismatch]").click()
    page.reload()
    expect(page.locator("#panel h2")).to_have_text(WRONG.case)
    expect(page.locator("#switch-runtime-tvm")).to_have_attribute("aria-pressed", "true")
    assert names(page) == [WRONG.case]


def test_a_stale_link_still_shows_the_matrix(visit):
    page = visit(SAMPLE, "runtime=gone&finding=gone&cell=gone&torch=0&show=constructor")
    expect(rows(page)).to_have_count(6)
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_the_keyboard_is_enough(visit):
    page = visit(SAMPLE)
    page.keyboard.press("/")
    page.keyboard.type("bag")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Clear filters").focus()
    for key in ("Tab", "ArrowDown", "Home", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#panel header li")).to_have_text(
        ["torch 2.15.0", "torchscript", "ONNX", "opset default", "tvm"]
    )
    page.keyboard.press("Escape")
    expect(page.locator("#matrix").get_by_label("bag, torch 2.15.0: Unsupported")).to_be_focused()
    expect(page).not_to_have_url(re.compile("cell="))


def test_a_phone_scrolls_the_table_and_not_the_page(visit):
    cells = [cell("long_name_" * 9, f"2.{minor}.0", "crash", detail="x" * 300) for minor in range(17)]
    page = visit(results(*cells), viewport={"width": 360, "height": 740})
    page.locator("#matrix [data-outcome]").last.click()
    assert page.locator("html, #panel").evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)") == [
        0,
        0,
    ]
    assert page.locator("#panel").bounding_box()["width"] <= 360


@pytest.mark.parametrize("width", [1280, 1440])
def test_a_laptop_shows_the_ranges_beside_every_release(visit, width):
    cells = history("long_name_" * 9, dict.fromkeys(matrix().versions, "pass"))
    page = visit(results(*cells, cell(variant="a long variant")), viewport={"width": width, "height": 1400})
    box = page.locator("#matrix .remark").first.bounding_box()
    assert box["width"] >= 180
    assert box["x"] + box["width"] <= width


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(SAMPLE, color_scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    is_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")  # Firefox keeps to its own
    before = page.evaluate(red)
    page.locator("#theme").click()
    dark, light = (before, page.evaluate(red)) if is_dark else (page.evaluate(red), before)
    assert dark < 50 < 200 < light


def test_text_stays_text(visit):
    text = "</script><!--<script><b id=injected>{{ 7 * 7 }}&amp;\"'\u2028"
    strange = cell(
        text,
        status="crash",
        file=text,
        variant=text,
        exporter=text,
        runtime=text,
        detail=text,
        operators={text: 1},
        known=Known(text, "javascript:void(0)"),
    )
    page = visit(results(strange, cases={strange.case_key: CaseRecord(source=text, line=1)}, problems=(text,)))
    page.locator("#matrix [data-outcome=crash]").click()
    for selector in ("#panel h2", "#panel .detail", "#panel .source", ".problems li", "#matrix .name"):
        assert page.locator(selector).text_content() == text
    expect(page.locator("#injected, a[href^=javascript]")).to_have_count(0)


def test_a_lack_of_evidence_is_not_good_news(visit):
    expect(visit(results()).locator("#findings")).to_contain_text("No cell was judged")
    expect(visit(results(cell(status="inconclusive"))).locator("#findings")).to_contain_text("inconclusive")


def test_large_results_are_compressed_and_every_row_can_be_reached(visit):
    cells = [cell(f"case{n}", status="crash", detail=f"{n} {'long ' * 1000}", runtime="ort:gpu") for n in range(150)]
    page = visit(results(*cells))
    data = page.text_content("#data")
    assert not data.startswith("{")
    assert len(data) < LARGEST_PLAIN
    page.locator("#matrix > .more").click()
    assert names(page) == [each.case for each in cells]
