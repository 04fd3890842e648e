"""The views that compare two settings, list ORT's releases and the architectures, and give a user's verdict."""

import shlex
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from harness.results.probes import Assumption, Probes
from harness.results.records import CaseRecord, Known
from harness.results.storage import load
from tests.results.invented import cell, history, results

ROOT = Path(__file__).parent.parent.parent


def changes(page, kind):
    return page.locator(f"#compare [data-change={kind}] li code:first-child")


def test_an_upgrade_lists_what_gets_worse_with_wrong_answers_first(visit):
    stories = {
        "breaks": ("pass", "export_error"),
        "goes_silent": ("export_error", "mismatch"),
        "mended": ("mismatch", "pass"),
        "same": ("mismatch", "mismatch"),
        "unjudged": ("pass", "harness_error"),
    }
    releases = "2.15.0", "2.16.0"
    cells = [each for case, story in stories.items() for each in history(case, dict(zip(releases, story, strict=True)))]
    page = visit(results(*cells))
    expect(changes(page, "worse")).to_have_text(["goes_silent", "breaks"])
    expect(changes(page, "better")).to_have_text(["mended"])
    expect(page.locator("#compare .status")).to_contain_text("Wrong on both sides: 1. Not compared")


def test_two_runtimes_and_two_releases_of_ort_can_be_compared(visit):
    statuses = {"ort": "pass", "tvm": "mismatch", "ort@1.9": "unsupported", "ort@1.10": "pass"}
    page = visit(results(*(cell(status=status, runtime=runtime) for runtime, status in statuses.items())))
    page.get_by_role("button", name="Two runtimes").click()
    expect(changes(page, "worse")).to_have_text(["pool"])
    page.get_by_role("button", name="Upgrade ONNX Runtime").click()
    page.reload()
    expect(page.locator("#to-runtime")).to_have_value("ort@1.10")
    expect(changes(page, "better")).to_have_text(["pool"])


def test_ort_releases_say_the_oldest_that_passes_and_its_gaps(visit):
    statuses = {"1.17": "unsupported", "1.18": "pass", "1.19": "mismatch", "1.20": "pass"}
    page = visit(results(*(cell(status=status, runtime=f"ort@{minor}") for minor, status in statuses.items())))
    expect(page.locator("#ort-releases th.release")).to_have_text(["1.20", "1.19", "1.18", "1.17"])
    expect(page.locator("#ort-releases .remark")).to_have_text("passes from 1.18, but not in 1.19")


def test_architectures_have_a_view_and_stay_out_of_the_matrix(visit):
    llama = cell("llama", status="mismatch", file="cases/_architectures/text.py", known=Known("RoPE is frozen."))
    page = visit(results(cell(), llama))
    expect(page.locator("#architectures .remark")).to_have_text("torchscript · ort: RoPE is frozen.")
    expect(page.locator("#matrix .name")).to_have_text(["pool"])


def test_a_users_page_leads_with_the_verdict_its_coverage_and_its_assumptions(visit):
    probes = Probes(examples=1, ran=9, sizes={"x": ((1, 2, 37),)}, fixed={"x": ()}, values=("zeros",))
    assumed = Assumption(text="it never turned", source="model.py:14", code="if x.sum() > 1e9:")
    own = cell("net", file="model.py", probes=probes, assumptions=(assumed,))
    page = visit(results(own, cases={own.case_key: CaseRecord(source="def net(): ...", line=1)}))
    first = page.locator("main > section:visible").first
    expect(first.locator("[data-conclusion]")).to_have_attribute("data-conclusion", "assumed")
    for text in ("9 probes, with zeros", "x: [{1, 2, 37}]", "it never turned"):
        expect(first).to_contain_text(text)


def test_a_copied_command_runs_its_cell_again(visit, tmp_path):
    published = load(ROOT / "reports" / "published" / "torch112" / "results.json.xz")
    page = visit(published, "q=embedding_bag&show=failing", permissions=["clipboard-read", "clipboard-write"])
    page.locator("#matrix [data-outcome=unsupported]").first.click()
    case = page.locator("#panel h2").text_content()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True, capture_output=True)
    [again] = load(tmp_path / "reports" / "latest" / "results.json").cells
    [before] = [each for each in published.cells if each.key == again.key]
    assert (again.case, again.status, again.cause) == (case, "unsupported", before.cause)
