import pytest

from harness.report.findings import find
from harness.report.timeline import Timeline
from harness.results.records import CaseRecord, Known
from tests.results.invented import aten, cell, environment, history, results


def found(*cells, **fields):
    whole = results(*cells, **fields)
    return {section.id: section.findings for section in find(whole, Timeline(whole))}


def sentences(section, *cells):
    return [finding.sentence for finding in found(*cells)[section]]


def test_worst_first_and_nothing_from_cells_that_are_no_evidence():
    sections = found(*history("pool", {"1.11.0": "pass", "1.12.0": "harness_error", "1.13.1": "not_applicable"}))
    assert list(sections.items()) == [("silent", []), ("regressions", []), ("modes", []), ("failures", [])]


@pytest.mark.parametrize(
    ("releases", "text"),
    [
        (["1.12.0", "1.13.0"], "1.12.0 to 1.13.0"),
        (["1.13.1", "2.0.1", "2.1.2"], "1.13.1 to 2.1.2"),
        (["2.9.1", "2.10.0"], "2.9.1 to 2.10.0"),
        (["1.11.0", "1.12.0", "2.16.0"], "1.11.0 to 1.12.0 and 2.16.0"),
        (["1.13.0", "2.0.1"], "1.13.0 and 2.0.1"),
        (["1.2.0", "1.11.0"], "1.2.0 and 1.11.0"),
    ],
)
def test_a_range_spans_no_release_that_was_not_run(releases, text):
    cells = history("pool", dict.fromkeys(releases, "mismatch"))
    assert sentences("silent", *cells) == [f"`pool` gives a wrong answer in torch {text}: 1 case"]


def test_a_variant_is_never_taken_for_the_release_itself():
    cells = cell(torch="2.15.0"), cell(torch="2.16.0", status="mismatch", variant="newest")
    assert sentences("silent", *cells) == ["`pool` gives a wrong answer in torch 2.16.0 (newest): 1 case"]
    assert sentences("regressions", *cells) == []


def test_the_reason_of_one_case_with_many_cells_does_not_explain_the_others():
    ignored = {"export_type": "ONNX_ATEN", "mode": "ignored"}
    cells = [cell("pool", runtime=name, known=Known("pooling"), **ignored) for name in ("ort", "tvm", "reference")]
    sections = found(*cells, cell("pad", **ignored), cell("relu", **ignored))
    assert [(finding.cases, finding.known) for findings in sections.values() for finding in findings] == [(3, None)]


def test_wrong_answers_are_one_finding_for_each_root_cause():
    reasons = {"pool[n=1]": "ceil", "pool[n=2]": "ceil", "pool[n=3]": "ties", "pad": "ceil"}
    cells = [cell(case, status="mismatch", known=Known(reason)) for case, reason in reasons.items()]
    groups = [(each.sentence.split(" give")[0], each.known.reason, each.cases) for each in found(*cells)["silent"]]
    assert groups == [("`pool` and `pad`", "ceil", 3), ("`pool[n=3]`", "ties", 1)]


def test_what_users_of_ort_and_tvm_meet_today_comes_first():
    elsewhere = [cell(f"pool[n={n}]", "2.16.0", "mismatch", runtime="reference") for n in range(9)]
    old = history("old", {"1.12.0": "mismatch", "2.16.0": "pass"})
    today = [cell(name, "2.16.0", "mismatch", runtime=name) for name in ("tvm", "ort")]
    assert [text.split()[0] for text in sentences("silent", *elsewhere, *old, *today)] == [
        "`ort`",
        "`tvm`",
        "`old`",
        "`pool`",
    ]


def test_a_wrong_answer_under_another_export_type_is_reported_once():
    fallback = cell(status="mismatch", export_type="ONNX_ATEN_FALLBACK")
    assert [each.settings for each in found(fallback, cell(status="mismatch"))["silent"]] == ["torchscript · ort"]
    assert [each.settings for each in found(fallback, cell())["silent"]] == ["torchscript · ONNX_ATEN_FALLBACK · ort"]


def test_regressions_that_still_stand_come_first():
    mended = history("a", {"1.11.0": "pass", "1.12.0": "crash", "1.13.1": "crash", "2.0.1": "pass"})
    standing = history("b", {"1.11.0": "export_error", "1.12.0": "pass", "2.0.1": "export_error"})
    assert sentences("regressions", *mended, *standing) == [
        "`b` does not export in torch 2.0.1. The last pass was in 1.12.0, and the releases between were not run this"
        " way: 1 case",
        "`a` passed in torch 1.11.0 and crashes in 1.12.0 to 1.13.1 (fixed by 2.0.1): 1 case",
    ]


def test_a_pass_at_another_opset_is_a_finding_and_no_start_of_a_regression():
    cells = cell(torch="2.9.1", opset_requested=17, opset=18), cell("pool", "2.10.0", "crash", opset_requested=17)
    assert sentences("regressions", *cells) == []
    assert sentences("modes", *cells) == ["Opset 18 is written where 17 was asked for in torch 2.9.1: 1 case"]


def test_one_case_that_always_ignores_a_mode_does_not_hide_the_releases_that_do():
    modes = {"1.11.0": "honoured", "1.12.0": "ignored", "1.13.0": "ignored", "1.13.1": "honoured"}
    cells = [aten(case, torch, mode) for case in "ab" for torch, mode in modes.items()]
    cells += [aten("relu", torch, "ignored") for torch in modes]
    assert sentences("modes", *cells) == [
        "`ONNX_ATEN` is ignored in torch 1.12.0 to 1.13.0: 3 cases",
        "`ONNX_ATEN` is ignored for `relu` in torch 1.11.0 and 1.13.1: 1 case",
    ]
    assert sentences("regressions", *cells) == []


@pytest.mark.parametrize("caffe2", [False, True])
def test_needless_aten_is_by_design_only_in_a_caffe2_build(caffe2):
    needless = cell(status="unsupported", export_type="ONNX_ATEN_FALLBACK", mode="needless_aten")
    [finding] = found(needless, environments={"1.12.0": environment("1.12.0", caffe2=caffe2)})["modes"]
    assert ("by design" in finding.cause) is caffe2


def test_failures_group_by_their_known_reason_or_else_their_cause():
    loops = [cell(case, status="unsupported", detail=f"no Loop in {case}", cause="no Loop") for case in "abcd"]
    pools = [cell(case, status="export_error", detail=f"{case}: bad size", known=Known("uneven")) for case in "xy"]
    findings = found(*loops, *pools, cell("z", status="unsupported"))["failures"]
    assert [(finding.sentence, finding.cause) for finding in findings] == [
        ("`a`, `b` and 2 more are unsupported in torch 1.12.0: 4 cases", "no Loop"),
        ("`x` and `y` do not export in torch 1.12.0: 2 cases", "e.g. x: bad size"),
        ("`z` is unsupported in torch 1.12.0: 1 case", "why it is unsupported"),
    ]


def test_a_failure_that_was_only_reworded_is_not_called_fixed():
    reworded = cell("a", "1.11.0", "crash", detail="old"), cell("a", "1.12.0", "crash", detail="new")
    mended = history("b", {"1.11.0": "crash", "1.12.0": "pass"})
    over = {finding.cause: finding.over for finding in found(*reworded, *mended)["failures"]}
    assert over == {"new": False, "old": False, "why it is crash": True}


def test_a_finding_is_headed_by_the_torch_call_and_still_names_its_cases():
    names = "cumsum_bool", "cumsum_int32"
    cells = [cell(name, status="mismatch", known=Known("narrow")) for name in names]
    source = "def {}():\n    return Function(lambda x: torch.cumsum(x, 0)), torch.ones(2)"
    cases = {one.case_key: CaseRecord(source=source.format(one.case), line=1, catalogue="builtin") for one in cells}
    [finding] = found(*cells, cases=cases)["silent"]
    assert finding.sentence == "`torch.cumsum` gives a wrong answer in torch 1.12.0: 2 cases"
    assert finding.examples == "cumsum_bool and cumsum_int32"
