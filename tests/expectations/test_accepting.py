"""`[[known]]` entries beside a user's own model."""

import pytest

import harness
from harness.engine.ledger import Ledger
from harness.errors import UsageError
from harness.expectations.accepting import Acceptances
from harness.expectations.proposing import proposed
from harness.expectations.rules import UNEXPLAINED
from harness.judge.gate import blocks, is_accepted
from harness.judge.summary import model_line, models, result_line
from harness.models.catalogue import select_targets
from harness.results.probes import Assumption, FailedProbe, Probes
from tests.results import invented

FROZEN = "right up to length 512, wrong from 513: `if x.shape[1] > 512`, model.py:14; wrong"
ENTRY = """
[[known]]
status = "mismatch"
cause = "wrong values"
detail = "`if x.shape[1] > 512`"
reason = "We cut inputs at 512."
where = [{ case = ["net"], runtime = ["ort"] }]
"""
ASSUMING = '[[known]]\nassumption = "{}"\nreason = "Never that long."\nwhere = [{{}}]\n'
LONG = Assumption(text="never turned", source="model.py:20", code="if n > 99999")


def probes(**fields):
    return Probes(examples=1, ran=4, sizes={}, fixed={}, values=(), **fields)


def cell(status="mismatch", case="net", **fields):
    usual = {"detail": FROZEN, "cause": "wrong values"} if status != "pass" else {"probes": probes()}
    return invented.cell(case, status=status, file="model.py", **usual | fields)


@pytest.fixture
def reviewed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def review(text, *cells, whole=("model.py",)):
        (tmp_path / "model.toml").write_bytes(text.encode())
        ledger = Ledger()
        ledger.cells.update((one.key, one) for one in cells)
        Acceptances({"model.py": tmp_path / "model.toml"}, whole).review(ledger)
        return ledger.results()

    return review


def test_an_accepted_failure_keeps_its_status_and_stops_nothing(reviewed):
    (found,) = reviewed("\ufeff" + ENTRY.replace("\n", "\r\n"), cell()).cells
    assert (found.status.value, found.known.reason) == ("mismatch", "We cut inputs at 512.")
    assert (is_accepted(found), blocks(found), found.works) == (True, False, False)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (cell(detail="example 1, output 1: 6 of 6 values differ"), "entry 1 of model.toml: a different failure"),
        (cell(cause="wrong shape"), "a different failure"),
        (cell("inconclusive"), "a different failure"),
        (cell("pass"), "unexpected pass"),
        (cell("harness_error"), ""),
        (cell(runtime="tvm"), ""),
        (cell(case="other"), ""),
        (cell(mode="leaked"), ""),
    ],
)
def test_an_entry_accepts_nothing_else(reviewed, other, words):
    (found,) = reviewed(ENTRY, other).cells
    assert (blocks(found), is_accepted(found)) == (True, False)
    assert words in found.surprise
    assert bool(words) == bool(found.surprise)


def test_what_was_not_judged_is_only_accepted_by_its_cause(reviewed):
    entry, unjudged = (
        '[[known]]\nstatus = "inconclusive"\nreason = "r"\nwhere = [{}]\n',
        cell("inconclusive", cause="c"),
    )
    assert 'add cause = "c"' in reviewed(entry, unjudged).cells[0].surprise
    assert is_accepted(reviewed(entry + 'cause = "c"', unjudged).cells[0])


@pytest.mark.parametrize("named", ["if n > 99999", "if n > 99999:  # as copied", "model.py:20"])
def test_an_assumption_is_accepted_by_its_line(reviewed, named):
    other = Assumption(text="never turned", source="model.py:200", code="if n > 9")
    results = reviewed(ASSUMING.format(named), cell("pass", assumptions=(LONG, other)))
    assert [one.accepted for one in results.cells[0].assumptions] == ["Never that long.", ""]
    assert results.stale == ()


def test_stale_entries_are_named_and_those_for_other_runs_are_not(reviewed):
    assert reviewed(ASSUMING.format("if gone"), cell("pass")).stale == (
        "entry 1 of model.toml is stale: no pass that it covers assumes `if gone`",
    )
    assert "names no case" in reviewed(ENTRY, cell("pass", "renamed")).stale[0]
    assert not reviewed(ENTRY, cell("pass", "other"), whole=()).stale
    assert not reviewed(ENTRY, cell("pass", runtime="tvm")).stale
    assert not reviewed(ASSUMING.format("if gone"), cell("pass", probes=None)).stale


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ENTRY.replace("[[known]]", "[[Known]]"), "Did you mean 'known'"),
        (ENTRY.replace("[[known]]", "[[known]"), "line 2"),
        (ENTRY.replace("We cut inputs at 512.", " "), "needs a reason"),
        (ENTRY.replace("mismatch", "harness_error"), "cannot be expected"),
        (ENTRY.replace("cause", "couse"), "couse"),
        (ENTRY + 'assumption = "x"', "takes no status"),
    ],
)
def test_a_malformed_file_is_refused_with_its_name(reviewed, text, words):
    with pytest.raises(UsageError, match=rf"model\.toml.*{words}"):
        reviewed(text)


def test_a_scripts_own_configuration_is_left_alone(reviewed):
    assert not blocks(reviewed("[training]\nepochs = 3\n", cell("pass")).cells[0])


def test_the_catalogues_entries_accept_nothing_for_a_case_that_is_checked_by_name():
    assert Acceptances.of_sources(select_targets(["embedding_bag"]).sources).files == {}


def test_proposed_entries_accept_their_cells_once_they_have_a_reason(reviewed):
    failed = FailedProbe(description="wrong from 513", source="model.py:14", code="if x.shape[1] > 512")
    cells = [
        cell(case='net[a="\\b\x1b"]', probes=probes(failed=failed)),
        cell("inconclusive", "b", exporter="file"),
        cell("pass", "c", export_type="ONNX_ATEN", mode="ignored"),
        cell("pass", "d", opset_requested=9, opset=18, detail="the graph has opset 18, not 9"),
        cell("pass", "e", assumptions=(LONG,)),
    ]
    text = proposed(cells)
    assert 'detail = "`if x.shape[1] > 512`"' in text
    unexplained = reviewed(text, *cells).cells
    assert [blocks(one) for one in unexplained] == [True, True, True, False, True]
    assert not unexplained[3].assumptions[0].accepted
    explained = reviewed(text.replace(UNEXPLAINED, "We know."), *cells).cells
    assert not any(map(blocks, explained))
    assert proposed(explained) == ""


@pytest.mark.parametrize(("output", "other"), [("output 1", "output 12"), ("output 'boxes'", "output 'scores'")])
def test_a_proposed_entry_accepts_a_fault_of_its_own_output_only(reviewed, output, other):
    known, new = (cell(detail=f"example 1, {name}: 2 of 4 values differ") for name in (output, other))
    entry = proposed([known]).replace(UNEXPLAINED, "We know.")
    assert [blocks(reviewed(entry, one).cells[0]) for one in (known, new)] == [False, True]


def test_a_cell_that_was_not_judged_further_says_so_and_is_no_pass(reviewed):
    results = reviewed(ENTRY, cell())
    assert "nothing more of this cell was judged" in model_line(models(results.cells)[0])
    assert result_line(results).startswith("ACCEPTED, which is no pass.")
    assert "kept 1 cell from being judged in full" in result_line(results)


TWO_FAULTS = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        if x.shape[0] > 20:
            return x * 2
        if x.abs().max() > 30:
            return x.clamp(-30, 30)
        return x + 1

def one():
    return Net(), torch.randn(2, 3), torch.randn(4, 3)

def both():
    return Net(), torch.randn(2, 3), torch.randn(4, 3)

class Pair(torch.nn.Module):
    def forward(self, x):
        y = x * 2 if x.shape[0] > 9 else x + 1
        return x + 1 if torch.jit.is_tracing() else x, y

def pair():
    return Pair(), torch.randn(2, 3), torch.randn(4, 3)
"""
ACCEPTING = '[[known]]\nstatus = "mismatch"\ndetail = "{}"\nreason = "{}"\nwhere = [{{ case = ["{}"] }}]\n'


def test_a_second_fault_does_not_hide_behind_an_accepted_one(tmp_path):
    (tmp_path / "two.py").write_text(TWO_FAULTS)
    entries = [
        ("if x.shape[0] > 20", "few", "*"),
        ("if x.abs().max() > 30", "small", "both"),
        ("output 1", "r", "pair"),
    ]
    (tmp_path / "two.toml").write_text("".join(ACCEPTING.format(*entry) for entry in entries))
    verdict = harness.check(str(tmp_path / "two.py"), torch="1.12", runtime="ort", jobs=1, no_workarounds=True)
    found = {cell.case: cell for cell in verdict.cells}
    assert (blocks(found["pair"]), found["pair"].difference.output) == (True, 2)
    assert blocks(found["one"])
    assert "`if x.abs().max() > 30`" in found["one"].detail
    assert 'detail = "`if x.abs().max() > 30`"' in proposed([found["one"]])
    assert (blocks(found["both"]), found["both"].known.reason, found["both"].unjudged) == (False, "few; small", "")
