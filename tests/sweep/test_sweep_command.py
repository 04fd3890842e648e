"""`harness sweep`, with the real OpInfo database, exporters and runtimes."""

import shlex

import psutil
import pytest

from harness.cli.sweep import command
from harness.engine.ledger import Ledger
from harness.environments.build import ensure
from harness.environments.specs import torch_spec
from harness.errors import BrokenEnvironmentError, UsageError
from harness.fixes.run import Advice
from harness.results.diff import diff
from harness.results.merge import merge
from harness.results.rerun import rerun_command
from harness.results.storage import load
from harness.runner.session import Session
from harness.settings import Settings
from harness.sweep.cases import Wanted
from harness.sweep.run import sweep

OLD = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort", "-j", "1")


def named(operator, sample, dtype="float32"):
    return f"{operator}[dtype={dtype},sample={sample}]"


JUDGED = {
    named("item", 2): "mismatch",  # only the second example shows that the tracer froze it
    named("equal", 6): "mismatch",  # and here only other values in an input that the graph lacks
    named("topk", 1, "int32"): "pass",
    named("empty_like", 3): "inconclusive",
    named("empty_strided", 2): "inconclusive",  # a later call gives other memory, which is no state
    named("nn.functional.dropout", 2): "inconclusive",
    named("topk", 1): "pass",
    named("arange", 13): "pass",  # no tensor goes in
    named("as_strided.partial_views", 1): "pass",  # OpInfo's is a view into a larger storage
}
EXCUSED = {
    named("jiterator_unary", 1): "eager rejects the sample: AssertionError: Jiterator is only supported on CUDA",
    named("to_sparse", 1): "an output is a sparse_coo tensor",
    named("abs", 99): "OpInfo's last sample of it is number 0",
    "bitwise_not[dtype=float32]": "OpInfo lists no float32 for it on the CPU, only bool, uint8",
}


@pytest.fixture(scope="module")
def user(new_project):
    return new_project()


@pytest.fixture(scope="module")
def newest(user):
    return user.harness("sweep", *JUDGED, *EXCUSED, "--torch", "latest", "-j", "1", "--out", "newest")


def traced(done, name):
    return done.cell(case=name, exporter="torchscript", runtime="ort")


@pytest.fixture(scope="module")
def old(user):
    return user.launch("sweep", "CUMSUM", "--samples", "2", *OLD, "--out", "old")


@pytest.mark.slow
def test_each_sample_gets_its_status_and_findings_are_no_error(newest):
    assert {name: traced(newest, name)["status"] for name in JUDGED} == JUDGED
    assert "tied values come in another order" in traced(newest, named("topk", 1, "int32"))["detail"]
    assert "depends on x0 and x1" in traced(newest, named("equal", 6))["detail"]
    assert traced(newest, named("topk", 1))["sample"]["call"] == "topk(float32[5, 10, 5], 3, 1)"
    assert newest.code == 0
    assert "item gives a wrong answer in 2 cells" in newest.out


@pytest.mark.parametrize("name", EXCUSED)
@pytest.mark.slow
def test_what_has_no_result_says_why(newest, name):
    assert traced(newest, name)["status"] == "not_applicable"
    assert traced(newest, name)["detail"].startswith(EXCUSED[name])


@pytest.mark.slow
def test_the_rerun_command_gives_that_cell_alone_from_the_store(user, newest):
    results = load(newest.folder / "results.json")
    wrong = next(cell for cell in results.cells if cell.status == "mismatch")
    shown = rerun_command(wrong, results.cases[wrong.case_key], results.environments)
    (again,) = load(user.harness(*shlex.split(shown)[1:]).folder / "results.json").cells
    assert (again.key, again.sample, again.detail, again.cached) == (wrong.key, wrong.sample, wrong.detail, True)
    assert again.variant is None


@pytest.mark.slow
def test_both_exporters_and_runtimes_are_swept_by_default(newest):
    passed = newest.cells(case=named("arange", 13), status="pass", export_type="ONNX")
    assert len({(cell["exporter"], cell["runtime"]) for cell in passed}) == 4


@pytest.mark.slow
def test_the_seed_that_opinfo_fixes_is_not_exported(newest):
    assert newest.values("status", case=named("nn.functional.dropout", 2), runtime="ort") == {"inconclusive"}


@pytest.mark.slow
def test_the_plainest_call_comes_first_even_if_opinfo_has_none_without_keywords(user):
    flags = "--samples", "1", "--torch", "latest", "--exporter", "torchscript", "--runtime", "ort"
    cell = user.harness("sweep", "index_add", *flags, "--out", "plain").cell()
    assert cell["sample"]["call"] == "index_add(float32[5, 5], -1, int64[5], float32[5, 5])"
    assert "alpha" not in cell.get("detail", "")


@pytest.mark.slow
def test_a_wrong_answer_has_its_party(newest):
    assert traced(newest, named("item", 2))["blame"]["party"] == "exporter"
    assert "Party: exporter, since independent runtimes agree" in newest.out


def test_an_old_release_is_swept_and_its_shards_add_up(user, old):
    assert old.values("case", torch="1.12.0") >= {named("cumsum", 1), named("cumsum", 2)}
    assert old.values("status", case=named("cumsum", 1)) == {"pass"}
    shards = [user.harness("sweep", "CUMSUM", "--samples", "2", *OLD, "--shard", f"{n}/2", "--out", n) for n in "12"]
    assert all(shard.values("cached") == {True} for shard in shards)
    parts = [load(shard.folder / "results.json") for shard in shards]
    compared = diff(load(old.folder / "results.json"), merge(parts))
    assert (compared.changes, compared.problems, compared.unchanged) == ([], [], sum(len(part.cells) for part in parts))


def test_a_misspelt_operator_is_refused(user, old):
    done = user.harness("sweep", "cumsun", *OLD)
    assert done.code == 2
    assert "unknown operator 'cumsun'. Did you mean 'cumsum'?" in done.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--dtype", "float31"], "unknown dtype 'float31'"),
        (["abs[dtype=real,sample=0]"], "unknown dtype 'real'"),
        (["--samples", "0"], "--samples cannot be '0'"),
    ],
)
def test_a_wrong_call_is_named(arguments, said):
    with pytest.raises(UsageError, match=said):
        command(arguments, standalone_mode=False)


def test_an_interpreter_without_what_the_database_needs_is_told_so(user):
    done = user.harness("sweep", "abs", "--python", ensure(torch_spec("1.12.0")).python)
    assert done.code == 2
    assert "needs expecttest, which that environment lacks. Install it there" in done.err


def test_a_release_that_cannot_be_listed_leaves_no_worker_behind(user, monkeypatch):
    def unreadable(session, release):
        while_listing.update(set(psutil.Process().children()) - before)
        raise BrokenEnvironmentError("no database")

    monkeypatch.setenv("HARNESS_HOME", user.environ["HARNESS_HOME"])
    monkeypatch.setattr("harness.sweep.run.entry_names", unreadable)
    monkeypatch.setattr("harness.sweep.database.NEEDS", ())  # so that the plain environment serves
    before, while_listing, ledger = set(psutil.Process().children()), set(), Ledger()
    with Session(Settings(torch=("1.12.0",), cache=False)) as session:
        sweep(session, Wanted.read(["abs"], ["float32"], "1"), ledger, Advice())
        assert ledger.problems == ["torch 1.12.0 did not run: no database"]
        assert while_listing
        assert not any(worker.is_running() for worker in while_listing)
