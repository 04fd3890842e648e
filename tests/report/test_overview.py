"""The catalogue's first screen."""

import collections
import json
from importlib import metadata

import pytest
from playwright.sync_api import expect

from harness.environments.matrix import matrix
from harness.report import project
from harness.report.overview import overview
from harness.report.tally import Tally
from harness.results.records import CaseRecord
from harness.results.vocabulary import ExportType, Status
from tests.results.invented import aten, cell, results, swept

REPOSITORY = "https://example.org/owner/harness"


def lanes(dynamo, torchscript, torch="2.16.0", **fields):
    """Each exporter's statuses, for the cases a, b, c and so on."""
    statuses = {"dynamo": dynamo, "torchscript": torchscript}
    return [
        cell(case, torch, status, exporter=exporter, **fields)
        for exporter, its in statuses.items()
        for case, status in zip("abcdef", its.split(), strict=False)
    ]


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (lanes("pass pass", "pass crash"), "2.16.0, start with `dynamo`, which is torch's default."),
        (lanes("pass crash", "pass pass"), "2.16.0, start with `torchscript`, though torch's default is `dynamo`."),
        (
            lanes("pass pass", "pass crash", "2.8.0"),
            "2.8.0, start with `dynamo`, though torch's default is `torchscript`.",
        ),
        (lanes("pass mismatch", "pass crash"), "2.16.0, start with `torchscript`, though torch's default is `dynamo`."),
        (lanes("pass crash", "crash pass"), "2.16.0, these cases do not tell `dynamo` and `torchscript` apart."),
        (lanes("", "pass", "1.12.0"), "1.12.0, these results hold one exporter, `torchscript`."),
    ],
)
def test_the_advice_follows_the_cells(cells, advice):
    assert overview(results(*cells), None).advice == f"On torch {advice}"


def test_only_plain_exports_of_the_newest_torch_that_both_exporters_met_are_compared():
    cells = lanes("pass mismatch pass pass pass", "pass pass not_applicable harness_error")
    cells += lanes("pass pass", "crash crash", "2.15.0") + lanes("pass pass", "crash crash", opset_requested=18)
    cells += [*lanes("pass pass", "crash crash", variant="local"), aten("b", "2.16.0", "honoured")]
    cells += lanes("crash pass pass", "mismatch pass pass", runtime="ort-web") + lanes(
        "pass", "pass", runtime="ort@1.20"
    )
    found = overview(results(*cells), None)
    assert found.reasons == [
        "In ONNX Runtime, `torchscript` is right on 2 of 2 cases, and silently wrong on 0."
        " On the same ones, `dynamo` is right on 1 and wrong on 1."
    ]
    assert [(target.runtime, target.cases, target.tallies) for target in found.targets] == [
        ("ort", 2, [Tally(2, 0, 0, 0), Tally(1, 1, 0, 0)]),
        ("ort-web", 2, [Tally(1, 1, 0, 0), Tally(1, 0, 1, 0)]),
    ]


def test_what_speaks_for_the_other_exporter_is_said_too():
    cells = lanes("pass pass crash", "crash crash pass")
    cells += lanes("crash", "pass", file="cases/_architectures/text.py", variant="timm")
    cells += [swept("add", 0, "x", exporter="dynamo"), swept("add", 0, "x", status="mismatch"), swept("add", 1, "y")]
    whole = results(*cells)
    whole.cases["cases/_architectures/text.py:a"] = CaseRecord(source="", line=1, catalogue="cases/_architectures")
    assert [reason.split(",")[0] for reason in overview(whole, None).reasons[1:]] == [
        "Where `dynamo` fails",
        "`dynamo` is right on 1 of 1 operator sample",
        "But `torchscript` is right on 1 of 1 real architecture",
    ]


def test_there_is_no_advice_without_evidence_from_the_catalogue():
    assert overview(results(cell(status="harness_error")), None) is None
    assert overview(results(*lanes("pass", "not_applicable pass")), None) is None
    assert (
        overview(results(cell(), cases={cell().case_key: CaseRecord(source="", line=1, catalogue="mine")}), None)
        is None
    )


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": f"{REPOSITORY}.git", "vcs_info": {"vcs": "git"}}, REPOSITORY),
        ({"url": "file:///runner/checkout", "dir_info": {}}, "https://example.org/the/workflow"),
        ({"url": "file:///runner/actions/harness", "dir_info": {}}, None),  # the action, in a user's gate
        ({"url": "file:///runner/checkout/vendor/harness", "dir_info": {}}, None),
        ({"url": "file:///runner/checkout", "vcs_info": {"vcs": "git"}}, None),
        ({"url": "https://git@example.org/private.git", "vcs_info": {"vcs": "git"}}, None),
        ({"url": "https://example.org/harness.zip", "archive_info": {}}, None),
        (None, None),
    ],
)
def test_the_link_is_to_where_the_harness_came_from(origin, url, monkeypatch, tmp_path):
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.Distribution.at(tmp_path))
    monkeypatch.setenv("GITHUB_WORKSPACE", "/runner/checkout")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://example.org")
    monkeypatch.setenv("GITHUB_REPOSITORY", "the/workflow")
    assert project.project_url() == url


@pytest.mark.parametrize("url", [REPOSITORY, None])
def test_the_page_links_to_the_project_only_if_its_address_is_known(visit, monkeypatch, url):
    monkeypatch.setattr("harness.report.page.project_url", lambda: url)
    own = visit(results(*lanes("pass", "crash"))).locator("#overview .own")
    assert [link.get_attribute("href") for link in own.locator("a").all()] == ([url] if url else [])
    expect(own.locator("pre")).to_have_text((f"uvx --from git+{url} " if url else "") + "harness check model.py")


@pytest.mark.firefox
def test_the_published_first_screen_says_what_the_cells_say(visit, published):
    statuses = collections.defaultdict(dict)
    for one in published.cells:
        is_plain = one.export_type is ExportType.ONNX and not (one.opset_requested or one.variant or one.swept)
        is_of_catalogue = not one.file.startswith("cases/_")
        if is_plain and is_of_catalogue and one.torch == matrix().versions[-1] and one.status.counts:
            statuses[one.runtime, one.exporter][one.case_key] = "right" if one.works else one.status
    cases = statuses["ort", "dynamo"].keys() & statuses["ort", "torchscript"].keys()

    def counts(runtime, exporter):
        found = collections.Counter(statuses[runtime, exporter][case] for case in cases)
        return found["right"], found[Status.MISMATCH]

    page = visit(published, viewport={"width": 1280, "height": 720})
    exporters = page.locator("#overview thead code").all_text_contents()
    (right, wrong), (others_right, others_wrong) = (counts("ort", exporter) for exporter in exporters)
    assert right - wrong > others_right - others_wrong
    expect(page.locator("#overview .advice h3")).to_contain_text(f"start with {exporters[0]},")
    expect(page.locator("#overview .advice li").first).to_have_text(
        f"In ONNX Runtime, {exporters[0]} is right on {right} of {len(cases)} cases, and silently wrong on {wrong}."
        f" On the same ones, {exporters[1]} is right on {others_right} and wrong on {others_wrong}."
    )
    rows = {row.locator("th code").text_content(): row for row in page.locator("#overview tbody tr").all()}
    assert rows.keys() >= {"ort", "ort-web", "ort:webgpu", "ort-arm64", "tvm"}
    for runtime, row in rows.items():
        tallies = [counts(runtime, exporter) for exporter in exporters]
        expect(row.locator("td")).to_have_text([f"{good} of {len(cases)}{bad} wrong" for good, bad in tallies])
    for part in page.locator("#overview .card").all():
        expect(part).to_be_in_viewport(ratio=1)
