"""The real command, with faults planted in the export of a real torch."""

import itertools
import json
import shlex
import subprocess
import types

import pytest

from harness.environments.build import ensure
from harness.environments.specs import newest_torch
from harness.home import home

QUICK = ("--cases", "mine", "--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort")
# The graph is wrong for one kernel and stride, and for one flag. Eager rejects an input shorter than the kernel.
PLANTED = """
POOL = "torch.nn.functional.max_pool1d({x}, {kernel}, {stride})"
FAULT = " + float(torch.onnx.is_in_onnx_export() and (({kernel}, {stride}) == (3, 2) or bool({flag})))"

@strategy
def pool(draw):
    kernel, stride, flag = draw(st.integers(2, 3)), draw(st.integers(1, 2)), draw(FLAG)
    x = Tensor(shape=(draw(st.integers(1, 3)), 1, draw(st.integers(2, 9))))
    return expression("pool", POOL + FAULT, x=x, kernel=kernel, stride=stride, flag=flag)
"""
PLANTED_SEARCH = ("search", *QUICK, "--seed", "3", "--examples", "6")
ONLY = """
@strategy
def only(draw):
    return expression("only", {template!r}, x=draw(tensors(draw(shapes(1, 3, empty=False)))))
"""


@pytest.fixture(scope="module")
def planted(new_project, strategies):
    project = new_project()
    strategies(project.folder, "pools", PLANTED)
    done = project.launch(*PLANTED_SEARCH, "-j", "1")
    sources = {each["source"]: name for name, each in done.results["cases"].items()}
    (name,) = [name for source, name in sources.items() if "bool(None)" in source]
    return project, done, done.cell(case=name.rpartition(":")[2])


def test_a_fault_at_one_combination_is_found_and_shrunk(planted):
    project, done, cell = planted
    assert (done.code, cell["status"], cell["cause"]) == (1, "mismatch", "wrong values")
    assert "max_pool1d(x, 3, 2)" in (project.folder / cell["file"]).read_text()
    assert cell["difference"]["shape"] == [1, 1, 1]
    assert not (project.folder / ".hypothesis").exists()


def test_the_search_goes_on_to_a_second_fault_with_the_same_cause_and_reports_each_once(planted):
    _, done, _ = planted
    assert done.values("status") == {"mismatch"}
    assert sorted(line.split()[3] for line in done.out.splitlines() if line.startswith("pools: ")) == [
        "pool[x=tensor,kernel=2,stride=1,flag=True]",
        "pool[x=tensor,kernel=3,stride=2]",
    ]


def test_a_finding_that_an_earlier_search_had_is_not_new(planted):
    project, _, _ = planted
    flags = (*PLANTED_SEARCH, "--seen", "seen.json", "--out", "nightly")
    assert project.harness(*flags).code == 1
    again = project.harness(*flags)
    assert (again.code, "No new failure in 6 draws. 2 known." in again.out) == (0, True)
    project.write("seen.json", json.dumps(json.loads((project.folder / "seen.json").read_text())[1:]))
    assert "1 new failure" in project.harness(*flags).out
    project.write("seen.json", "my notes")
    refused = project.harness(*flags)
    assert (refused.code, (project.folder / "seen.json").read_text()) == (2, "my notes")
    assert "is not a file that a search wrote" in refused.err


def test_the_command_shown_runs_the_finding_again(planted):
    project, done, cell = planted
    (command,) = [line for line in done.out.splitlines() if line.startswith("  harness ") and cell["case"] in line]
    again = project.harness(*shlex.split(command)[1:], "--out", "again")
    assert again.code == 1
    assert again.cell(file=cell["file"], case=cell["case"])["detail"] == cell["detail"]


def test_the_script_fails_without_the_harness_until_the_fault_is_gone(planted, tmp_path):
    _, done, cell = planted
    text = (done.folder / cell["explanation"]["repro"]["path"]).read_text()
    with_ort = next((home() / "environments").glob("torch112-*/lib/*/site-packages/onnxruntime"))

    def run(script):
        (tmp_path / "repro.py").write_text(script)
        command = [with_ort.parents[3] / "bin" / "python", "-I", "repro.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    failing, mended = run(text), run(text.replace("torch.onnx.is_in_onnx_export()", "False"))
    assert failing.returncode == 1
    assert "AssertionError" in failing.stderr
    assert (mended.returncode, mended.stdout) == (0, "The bug is gone.\n")


@pytest.mark.slow
def test_a_seed_gives_the_same_findings_with_more_jobs_and_no_stale_file_stays(planted):
    project, done, _ = planted
    stale = [
        project.write(f"twice/{name}", next((done.folder / name).parent.glob("*.py")).read_text())
        for name in ("found/old_0123abcd.py", "repro/old_0123abcd-1.py")
    ]
    again = project.harness(*PLANTED_SEARCH, "-j", "2", "--out", "twice")
    assert again.out.replace("twice/", "reports/latest/") == done.out
    assert not any(path.exists() for path in stale)


def test_the_budget_ends_a_search_whose_only_failure_is_known(project, strategies, monkeypatch):
    strategies(project.folder, "lacking", ONLY.format(template="torch.erfinv({x}.tanh())"))
    strategies(project.folder, "sound", ONLY.format(template="{x} + 1"))
    known = """
        [[known]]
        status = "export_error"
        cause = "the exporter has no translation for aten::erfinv"
        reason = "ONNX has no such operator."
        where = [{ case = ["a_case_of_the_family"] }]
    """
    project.write("mine/lacking.toml", known)
    clock = itertools.count()  # a second passes whenever the search asks for the time
    monkeypatch.setattr("harness.search.schedule.time", types.SimpleNamespace(monotonic=clock.__next__))
    done = project.harness("search", *QUICK, "--seed", "1", "--budget", "60", "--examples", "100000", "-j", "1")
    assert 0.9 * 60 < next(clock) < 1.2 * 60
    assert done.code == 0, done.err
    assert done.cell()["known"]["reason"] == "ONNX has no such operator."
    assert "No new failure" in done.out


def test_a_miswritten_draw_and_a_family_that_eager_always_rejects_are_errors_and_no_findings(project, strategies):
    strategies(project.folder, "miswritten", ONLY.format(template="tourch.abs({x})"))
    strategies(project.folder, "rejected", ONLY.format(template="{x}.sum(7)"))
    done = project.harness("search", *QUICK, "--seed", "1", "--examples", "2", "-j", "1")
    assert done.code == 2
    assert done.cell()["status"] == "harness_error"
    assert "name 'tourch' is not defined" in done.err
    assert "eager rejects every draw of rejected in torch 1.12.0. The last: IndexError" in done.err


@pytest.mark.slow
def test_a_misspelt_name_is_an_error_beside_sound_draws_and_one_of_a_later_release_is_not(project, strategies):
    ensure(newest_torch())
    text = """
@strategy
def named(draw):
    template = draw(one_of("{x}.abs()", "torch.abss({x})", "torch.nn.functional.rms_norm({x}, (2,))"))
    return expression(template.partition("(")[0].rpartition(".")[2], template, x=Tensor(shape=(2,)))
"""
    strategies(project.folder, "names", text)
    done = project.harness("search", *QUICK, "--seed", "1", "--examples", "9", "-j", "1")
    assert done.code == 2
    assert done.cell()["status"] == "harness_error"
    assert "module 'torch' has no attribute 'abss'" in done.cell()["detail"]
    assert "torch 1.12.0 has no rms_norm, so the draws that use it are rejected" in done.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["max_pol"], "unknown family 'max_pol'. Did you mean 'max_pool'?"),
        (["--budget", "nan"], "--budget cannot be nan"),
        (["--cases", "."], "has no strategies"),
        (["max_pool", "--torch", "1.12", "--exporter", "dynamo"], "torch 1.12.0 has no dynamo exporter"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(project, arguments, said):
    done = project.harness("search", *arguments)
    assert done.code == 2
    assert said in done.err
    assert not done.folder.exists()
