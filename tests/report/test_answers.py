"""Subjects, verdicts and conditions, on made-up cells."""

import pytest

from harness.report.answers.names import subjects
from harness.report.answers.subjects import torch_call
from harness.report.answers.support import support
from harness.results.records import CaseRecord
from harness.results.sample import SWEEP_FILE, Sample
from tests.results.invented import aten, cell, results


def sample(call, status="pass", **fields):
    operator, _, arguments = call.partition("(")
    name = f"{operator}[dtype={arguments.partition('[')[0]},sample={len(call)}]"
    return cell(name, "2.16.0", status, file=SWEEP_FILE, sample=Sample(call, call), **fields)


def record(name, body):
    return CaseRecord(source=f"def {name.partition('[')[0]}():\n    return {body}", line=1)


@pytest.mark.parametrize(
    ("operator", "call"),
    [
        ("nn.functional.interpolate.bilinear", "F.interpolate"),
        ("resize_", "Tensor.resize_"),
        ("unfold", "Tensor.unfold"),
        ("div.floor_rounding", "torch.div"),
        ("linalg.norm.subgradients_at_zero", "torch.linalg.norm"),
        ("torch.ops.aten._safe_softmax.default", "torch.ops.aten._safe_softmax"),
    ],
)
def test_a_samples_call_is_its_operator(operator, call):
    assert torch_call(sample(f"{operator}(float32[2])"), None) == call


@pytest.mark.parametrize(
    ("name", "body", "call"),
    [
        ("resize", "randomised(nn.Upsample(scale_factor=2)), randn(1, 2, 3)", "nn.Upsample"),
        ("cache", "Function(lambda x, i: x.index_copy(1, i, x)), torch.zeros(3)", "torch.index_copy"),
        ("cumsum_bool", "Function(lambda x: (x > 0).float().cumsum(0)), ramp(3)", "torch.cumsum"),
        ("modulo[function=fmod]", "Function(getattr(torch, function)), ramp(3)", "torch.fmod"),
        ("branch", "Function(lambda x: x * 2 if x.sum() > 0 else x), ramp(3)", "branch"),
        ("block", "nn.Sequential(nn.Conv2d(1, 1, 1), nn.ReLU()), ramp(1, 1, 3, 3)", "block"),
        ("maxpool_net", "nn.Sequential(nn.Conv2d(1, 1, 1), nn.MaxPool2d(2)), ramp(1, 1, 4, 4)", "nn.MaxPool2d"),
        ("unreadable", "(", "unreadable"),
    ],
)
def test_a_cases_call_is_read_from_its_source(name, body, call):
    assert torch_call(cell(name), record(name, body)) == call


def test_namesakes_are_kept_apart():
    operators = ["resize_", "nn.functional.interpolate.area", "unfold", "nn.functional.unfold", "norm", "linalg.norm"]
    found = subjects(results(*(sample(f"{operator}(float32[2])") for operator in operators)))
    assert [len(subject.cases) for subject in found] == [1] * len(operators)
    titles = {name: subject.titles for subject in found for name in subject.names}
    assert (titles["resize"], titles["resize_"]) == ({"F.interpolate"}, {"Tensor.resize_"})
    assert (titles["unfold"], titles["norm"]) == ({"F.unfold"}, {"torch.norm"})


def test_a_reflected_operator_counts_for_its_call_and_takes_no_other_name():
    operators = ["remainder", "__rmod__", "bitwise_and", "__rand__", "div.floor_rounding", "true_divide", "__rdiv__"]
    found = subjects(results(*(sample(f"{operator}(float32[2])") for operator in operators)))
    assert {subject.names[0]: len(subject.cases) for subject in found} == {"remainder": 2, "bitwiseand": 2, "div": 3}
    assert not any("rand" in subject.names for subject in found)


@pytest.mark.parametrize(("passing", "calls"), [("g", ("torch.f",)), ("f", ()), (None, ())])
def test_a_caveat_names_its_calls_only_if_none_of_them_does_otherwise(passing, calls):
    cells = [sample("f(float32[2], 1)", "crash"), sample("g(float32[2], 1, 2)", "crash" if passing is None else "pass")]
    cells += [sample(f"{passing}(float32[2])")] if passing else []
    [caveat] = support(cells, {}).caveats
    assert caveat.calls == calls


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        ([cell(), cell(status="inconclusive")], "right"),
        ([*[cell()] * 99, cell(status="mismatch")], "wrong"),
        ([cell(), cell(status="crash")], "partly"),
        ([cell(status="export_error")], "fails"),
        ([aten("bag", "2.16.0", "ignored"), cell(export_type="ONNX_ATEN")], "broken_mode"),
        ([cell(status="inconclusive", mode="ignored"), cell()], "broken_mode"),
        ([cell(opset_requested=10, opset=18)], "other_opset"),
        ([cell(status="harness_error")], "unjudged"),
    ],
)
def test_verdicts(cells, verdict):
    assert support(cells, {}).verdict == verdict


@pytest.mark.parametrize(
    ("failing", "passing", "condition"),
    [
        (["f(float16[2, 3, 4])", "f(float32[2, 3, 4])"], ["f(float32[2, 3])"], "on 3-D input"),
        (["f(int64[2])", "f(int64[])"], ["f(float32[2])"], "on int64 input"),
        (["f(float32[0, 2])"], ["f(float32[1, 2])"], "on empty input"),
        (["f(float32[2], mode='a', out=None)"], ["f(float32[2], mode='b')"], "with `mode='a'`"),
        (["f(float32[2], mask=bool[])"], ["f(float32[2])"], "with `mask`"),
        (
            ["nn.functional.dropout(float32[2])", "nn.functional.dropout(float32[2], training=True)"],
            ["nn.functional.dropout(float32[2], training=False)"],
            "in training mode",
        ),
        # Either trait may be the cause, so neither is named alone.
        (["f(float16[2, 3, 4])"], ["f(float32[2])"], "on 3-D float16 input"),
        # A passing call has all that the failing ones share.
        (["f(float32[2, 3], 1)"], ["f(float32[2, 3], 0)", "f(float32[2])"], ""),
        (["f(float16[2])", "f(int64[2, 3])"], ["f(float32[2])"], ""),
        (["f(float16[2])"], [], ""),
    ],
)
def test_a_condition_is_given_only_if_it_separates_the_cells(failing, passing, condition):
    cells = [*(sample(call, "mismatch") for call in failing), *map(sample, passing)]
    [caveat] = support(cells, {}).caveats
    assert (caveat.condition, caveat.cells) == (condition, tuple(range(len(failing))))


@pytest.mark.parametrize(
    ("tensor", "condition"), [("randn(2, 3)", "on 3-D input"), ("randn(2, 3, 4)", ""), ("randn(*SIZES)", "")]
)
def test_a_passing_case_that_may_meet_a_condition_rules_it_out(tensor, condition):
    case = cell("prelu", "2.16.0")
    cells = [sample("prelu(float32[2, 3, 4])", "crash"), sample("prelu(float32[2])"), case]
    [caveat] = support(cells, {case.case_key: record("prelu", f"nn.PReLU(), {tensor}")}).caveats
    assert caveat.condition == condition
