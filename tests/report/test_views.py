"""The views that compare two settings, list ORT's releases and the architectures, and give a user's verdict."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import expect

from harness.results.probes import Assumption, Probes
from harness.results.records import CaseRecord, Known
from harness.results.storage import load
from tests.results.invented import cell, history, results, swept

ROOT = Path(__file__).parent.parent.parent


def changes(page, kind):
    return page.locator(f"#compare [data-change={kind}] li code:first-child")


def test_an_upgrade_lists_what_gets_worse_with_wrong_answers_first(visit):
    stories = {
        "breaks": ("pass", "export_error"),
        "goes_silent": ("export_error", "mismatch"),
        "mended": ("mismatch", "pass"),
        "stops_exporting": ("mismatch", "export_error"),
        "same": ("mismatch", "mismatch"),
        "unjudged": ("pass", "harness_error"),
    }
    releases = "2.15.0", "2.16.0"
    cells = [each for case, story in stories.items() for each in history(case, dict(zip(releases, story, strict=True)))]
    page = visit(results(*cells))
    expect(changes(page, "worse")).to_have_text(["goes_silent", "breaks"])
    expect(changes(page, "better")).to_have_text(["mended"])
    expect(changes(page, "other")).to_have_text(["stops_exporting"])
    expect(page.locator("#compare .status")).to_contain_text("Wrong on both sides: 1. Not compared")


def test_the_upgrade_view_opens_on_a_change_and_a_runtime_leaves_its_torch_alone(visit):
    story = {"2.14.1": "export_error", "2.15.0": "pass", "2.16.0": "pass"}
    others = cell(torch="2.16.0", runtime="openvino"), cell(torch="2.14.1", runtime="tvm", exporter="dynamo")
    page = visit(results(*history("pool", story), *others, swept("abs", 0, "abs"), swept("cos", 0, "cos")))
    expect(page.locator("#from-torch")).to_have_value("2.14.1")
    expect(changes(page, "better")).to_have_text(["pool"])
    expect(page.locator("#compare .status")).to_contain_text("only one side judged them: 2. Swept samples make up all")
    assert page.locator("#from-runtime option:disabled").all_text_contents() == ["openvino"]
    page.select_option("#from-runtime", "tvm")
    expect(page.locator("#from-exporter")).to_have_value("dynamo")
    expect(page.locator("#from-torch")).to_have_value("2.14.1")


def judged(published, page, side):
    wanted = [page.input_value(f"#{side}-{part}") for part in ("torch", "exporter", "runtime")]
    return {
        (one.case_key, one.subject, one.opset_requested): one
        for one in published.cells
        if [one.torch, one.exporter, one.runtime] == wanted
        and one.export_type == "ONNX"
        and one.status.counts
        and not one.variant
    }


def test_the_upgrade_views_counts_are_those_of_the_published_cells(visit, published):
    plain = [one for one in published.cells if one.export_type == "ONNX" and (not one.swept or one.case < "b")]
    published = replace(published, cells=plain)  # a smaller page opens sooner
    page = visit(published)
    questions = page.locator("#compare .segments button").all()
    assert len(questions) == 4
    for question in questions:
        question.dispatch_event("click")
        old, new = judged(published, page, "from"), judged(published, page, "to")
        pairs = [(old[key], new[key]) for key in old.keys() & new.keys()]
        text = page.text_content("#compare .status").replace(",", "")
        better = sum(now.works and not before.works for before, now in pairs)
        broken = sum(before.works and not now.works for before, now in pairs)
        wrong = sum(now.status == "mismatch" != before.status for before, now in pairs)
        cases = len({(now.file, now.case) for _, now in pairs if not now.swept})
        assert f"Of {len(pairs)} pairs of case and opset ({cases} cases" in text
        assert re.search(rf"with {wrong} new wrong answers? and {better} better", text)
        assert int(re.search(r"(\d+) worse", text)[1]) >= max(broken, wrong)
        assert better + broken + wrong > 0
        assert f"both sides: {sum(before.status == now.status == 'mismatch' for before, now in pairs)}." in text
        alone = re.search(r"judged them: (\d+)", text)
        assert (int(alone[1]) if alone else 0) == len(old.keys() ^ new.keys())

    markers = page.locator("#rates .key").evaluate_all(
        "keys => keys.map(key => [key.childNodes[1].data, key.querySelector('path').getAttribute('d')])"
    )
    runtimes, shapes = map(set, zip(*markers, strict=True))
    assert len(markers) > len(runtimes) == len(shapes) == len(set(map(tuple, markers)))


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


def test_ort_releases_have_a_legend_and_lead_with_what_is_right_in_one_and_wrong_in_another(visit):
    stories = {"always": ("unsupported", "mismatch"), "fine": ("pass", "pass"), "mended": ("mismatch", "pass")}
    cells = [
        cell(case, status=status, runtime=runtime)
        for case, story in stories.items()
        for runtime, status in zip(("ort@1.17", "ort@1.18"), story, strict=True)
    ]
    page = visit(results(*cells), viewport={"width": 360, "height": 700})
    expect(page.locator("#ort-releases .name")).to_have_text(["mended", "always", "fine"])
    expect(page.locator("#ort-releases .legend > *")).to_have_text(["✓Pass", "≠Wrong answer", "⊘Unsupported"])
    assert page.locator(".own-model").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.click("[id='switch-deployed-ort@1.18']")
    expect(page.locator(".own-model pre")).to_have_text(
        "harness export model.py:net --runtime ort@1.18 --out model.onnx"
    )


def test_architectures_have_a_view_and_stay_out_of_the_matrix(visit):
    llama = cell("llama", status="mismatch", file="cases/_architectures/text.py", known=Known("RoPE is frozen."))
    page = visit(results(cell(), llama))
    expect(page.locator("#architectures .remark")).to_have_text("torchscript · ort: RoPE is frozen.")
    expect(page.locator("#matrix .name")).to_have_text(["pool"])


def test_a_folder_that_one_release_alone_ran_is_in_no_pass_rate(visit):
    hard = cell("hard", "2.16.0", status="mismatch", file="cases/_findings/exporters.py")
    page = visit(results(cell("pool", "2.15.0"), cell("pool", "2.16.0"), hard))
    expect(page.locator("#rates .key b")).to_have_text(["100%"])
    expect(page.locator("#matrix .name")).to_have_text(["hard", "pool"])
    page.fill("#search", "2.16")
    expect(page.locator("#answer .standing b")).to_have_text(["100% right"])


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


def test_a_graph_that_leaks_a_node_is_no_pass_in_any_rate(visit):
    modes = {"pool": "honoured", "leak": "leaked"}
    cells = [cell(case, mode=mode, runtime=name) for case, mode in modes.items() for name in ("ort", "ort@1.18")]
    page = visit(results(*cells))
    expect(page.locator("#rates .key b")).to_have_text("50%")
    for view in ("#matrix", "#ort-releases"):
        expect(page.locator(f"{view} .family td").first).to_have_text("50%")
    page.fill("#search", "ort")
    expect(page.locator("#answer .standing b")).to_have_text("50% right")
