import itertools

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.errors import UsageError
from harness.expectations.review import Expectations
from harness.expectations.rewrite import UNEXPLAINED, rewrite
from harness.expectations.rules import read_rules
from harness.facts.cases import ListedCase
from harness.models.catalogue import FunctionFile, builtin_folder
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status

LISTED = [ListedCase(name, name[0], 0, "", 1) for name in ("a[x=1]", "a[x=2]", "b")]
KNOWN = """\
# A comment of the author's.
[[known]]
status = "unsupported"
cause = "no Loop"
reason = "TVM has no loops."
link = "https://example.com/1"
where = [{ case = ["a[*]"], torch = ">=1.12.0,<2.0.1", runtime = ["tvm"] }]
"""


def cell(status="pass", cause="", *, case="a[x=1]", torch="1.12.0", runtime="tvm", mode="honoured"):
    return Cell(
        file="f.py",
        case=case,
        torch=torch,
        variant=None,
        exporter="torchscript",
        export_type=ExportType.ONNX,
        runtime=runtime,
        opset_requested=None,
        opset=13,
        status=Status(status),
        stage=None if status == "pass" else Stage.LOAD,
        detail=cause,
        mode=Mode(mode),
        aten_ops=(),
        cached=False,
        cause=cause,
    )


@pytest.fixture
def source(tmp_path):
    (tmp_path / "f.toml").write_bytes(("\ufeff" + KNOWN.replace("\n", "\r\n")).encode())
    return FunctionFile(path=tmp_path / "f.py", file="f.py")


def surprise(source, observed):
    return Expectations([source]).review(observed)[1]


def test_a_known_failure_carries_its_reason(source):
    reviewed, found = Expectations([source]).review(cell("unsupported", "no Loop", torch="1.13.0"))
    assert (found, reviewed.known.reason, reviewed.known.link) == (None, "TVM has no loops.", "https://example.com/1")


@pytest.mark.parametrize(
    ("observed", "words"),
    [
        (cell(), "unexpected pass"),
        (cell("crash", "SIGSEGV"), "a different failure"),
        (cell("unsupported", "no Scan"), "a different failure"),
        (cell("unsupported", "no Loop", torch="2.0.1"), "unexpected unsupported"),
        (cell("unsupported", "no Loop", case="b"), "unexpected unsupported"),
        (cell(runtime="ort", mode="leaked"), "the mode is leaked"),
    ],
)
def test_any_other_outcome_is_a_surprise(source, observed, words):
    assert words in surprise(source, observed)


def test_rewriting_keeps_reasons_comments_and_what_was_not_run(source):
    run = [cell(), cell("unsupported", "no Loop", case="b")]
    assert rewrite(source.path, LISTED, run)
    untouched = [cell("unsupported", "no Loop", torch="1.13.1"), cell("unsupported", "no Loop", case="a[x=2]")]
    assert [surprise(source, each) for each in run + untouched] == [None] * 4
    assert Expectations([source]).review(run[1])[0].known.reason == "TVM has no loops."
    assert "A comment of the author's" in source.path.with_suffix(".toml").read_text()
    assert not rewrite(source.path, LISTED, run)


@settings(derandomize=True, max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_after_any_series_of_rewrites_every_last_outcome_is_expected(source, data):
    source.path.with_suffix(".toml").write_text(KNOWN)
    outcomes = st.sampled_from([("pass", ""), ("unsupported", "no Loop"), ("mismatch", 'a "quoted"\\ cause')])
    last = {}
    for torch in data.draw(st.lists(st.sampled_from(["1.12.0", "1.13.0", "1.13.1", "2.16.0"]), min_size=1, max_size=3)):
        run = []
        for case in LISTED:
            mode = data.draw(st.sampled_from(["honoured", "leaked"]))
            run += [
                cell(*data.draw(outcomes), case=case.name, torch=torch, runtime=runtime, mode=mode)
                for runtime in ("ort", "tvm")
            ]
        rewrite(source.path, LISTED, run)
        last[torch] = run
    assert {surprise(source, each) for each in itertools.chain(*last.values())} == {None}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("unsupported", "harness_error", "cannot be expected"),
        ("runtime =", "runtimes =", "unknown field `runtimes`"),
        (">=1.12.0", "newer than", "Invalid specifier"),
        ("TVM has no loops.", " ", "needs a reason"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name(source, old, new, words):
    source.path.with_suffix(".toml").write_text(KNOWN.replace(old, new))
    with pytest.raises(UsageError, match=f"f.toml: .*{words}"):
        Expectations([source])


def test_every_known_outcome_of_the_catalogue_is_explained():
    files = [path for path in builtin_folder().rglob("*.toml") if path.name != "_issues.toml"]
    rules = [rule for path in files for rule in read_rules(path)]
    assert rules
    assert [rule.reason for rule in rules if UNEXPLAINED in rule.reason] == []


INTERMITTENT = """\
[[known]]
status = "crash"
cause = "SIGSEGV"
intermittent = true
reason = "A race."
where = [{ case = ["a[x=1]"] }]
"""


def test_an_intermittent_fault_may_stay_away_and_excuses_no_other(source):
    source.path.with_suffix(".toml").write_text(f"{INTERMITTENT}\n{KNOWN}")
    expected = [cell("crash", "SIGSEGV"), cell("unsupported", "no Loop"), cell(runtime="ort")]
    assert [surprise(source, each) for each in expected] == [None] * 3
    assert Expectations([source]).review(expected[0])[0].known.reason == "A race."
    assert not any(rewrite(source.path, LISTED, [each]) for each in expected)
    others = [cell(), cell("crash", "SIGABRT"), cell("mismatch", runtime="ort"), cell("crash", "SIGSEGV", case="b")]
    assert all(surprise(source, each) for each in others)
    rewrite(source.path, LISTED, others[-1:])
    assert "unexpected pass" in surprise(source, cell(case="b"))


def test_an_intermittent_fault_must_name_its_cause(source):
    source.path.with_suffix(".toml").write_text(INTERMITTENT.replace('cause = "SIGSEGV"\n', ""))
    with pytest.raises(UsageError, match="needs a status and a cause"):
        Expectations([source])
