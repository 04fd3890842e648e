"""Expectations that hold on some machines only."""

import pytest

from harness.environments.machines import machine_name
from harness.errors import UsageError
from harness.expectations.review import Expectations
from harness.expectations.rewrite import rewrite
from harness.expectations.rules import read_rules
from harness.facts.cases import ListedCase
from harness.models.catalogue import FunctionFile, builtin_folder
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status

X86, ARM = "linux-x86_64", "macos-arm64"
LISTED = [ListedCase("divide", "divide", 0, "", 1)]
ON_X86 = """\
[[known]]
status = "crash"
cause = "SIGFPE"
reason = "x86 traps."
where = [{ machine = ["x86_64"], torch = ">=1.12.0,<2.0.1" }]
"""
EVERYWHERE = '[[known]]\nstatus = "mismatch"\ncause = "wrong values"\nreason = "It wraps."\nwhere = [{}]\n'


def cell(status="pass", cause="", torch="1.12.0"):
    return Cell(
        file="f.py",
        case="divide",
        torch=torch,
        variant=None,
        exporter="torchscript",
        export_type=ExportType.ONNX,
        runtime="ort",
        opset_requested=None,
        opset=13,
        status=Status(status),
        stage=None if status == "pass" else Stage.RUN,
        detail=cause,
        mode=Mode.HONOURED,
        aten_ops=(),
        cached=False,
        cause=cause,
    )


CRASH, MISMATCH = cell("crash", "SIGFPE"), cell("mismatch", "wrong values")


@pytest.fixture
def known(tmp_path):
    (tmp_path / "f.toml").write_text(ON_X86)
    return tmp_path / "f.toml"


def expected(known, observed, machine):
    return Expectations([FunctionFile(path=known.with_suffix(".py"), file="f.py")], machine).review(observed)[1] is None


def update(known, cells, machine):
    return rewrite(known.with_suffix(".py"), LISTED, cells, machine)


@pytest.mark.parametrize(
    ("written", "platforms"),
    [
        ("x86_64", ["linux-x86_64", "win32-AMD64"]),
        ("aarch64", ["linux-aarch64", "darwin-arm64"]),
        ("macOS", ["darwin-arm64"]),
        ("Linux-x86-64", ["linux-x86_64"]),
    ],
)
def test_an_entry_holds_on_its_machines_alone(known, written, platforms):
    known.write_text(ON_X86.replace("x86_64", written))
    for platform in ("linux-x86_64", "linux-aarch64", "darwin-arm64", "win32-AMD64"):
        assert expected(known, CRASH, machine_name(platform)) == (platform in platforms)
        assert expected(known, cell(), machine_name(platform)) == (platform not in platforms)


def test_a_misspelt_machine_is_refused(known):
    known.write_text(ON_X86.replace("x86_64", "x86"))
    with pytest.raises(UsageError, match=r"unknown machine 'x86'\. Did you mean 'x86_64'"):
        read_rules(known)


def test_updating_keeps_the_machine_of_an_entry_that_shrinks_and_grows(known):
    assert update(known, [cell(), cell("crash", "SIGFPE", torch="2.16.0")], X86)
    (rule,) = read_rules(known)
    assert {where.machine for where in rule.where} == {("x86_64",)}
    assert expected(known, cell(), X86)
    assert expected(known, cell("crash", "SIGFPE", torch="2.16.0"), X86)
    assert expected(known, cell(torch="2.16.0"), ARM)


def test_a_pass_elsewhere_does_not_remove_an_entry(known):
    assert not update(known, [cell()], ARM)
    assert known.read_text() == ON_X86


def test_another_failure_elsewhere_does_not_override_an_entry(known):
    assert update(known, [MISMATCH], ARM)
    assert expected(known, MISMATCH, ARM)
    assert expected(known, CRASH, X86)
    assert not update(known, [CRASH], X86)


def test_a_general_entry_stays_for_the_machines_that_need_it(known):
    known.write_text(EVERYWHERE + ON_X86)
    assert not update(known, [CRASH], X86)
    assert expected(known, MISMATCH, ARM)


def test_only_this_machines_part_of_an_entry_is_rewritten(known):
    known.write_text(ON_X86.replace("}]", '}, { machine = ["macos"] }]'))
    assert update(known, [cell()], X86)
    assert expected(known, cell(), X86)
    assert expected(known, CRASH, ARM)


def test_the_catalogue_expects_sigfpe_on_x86_alone():
    files = [path for path in builtin_folder().rglob("*.toml") if path.name != "_issues.toml"]
    rules = [rule for path in files for rule in read_rules(path)]
    assert {where.machine for rule in rules if "SIGFPE" in (rule.cause or "") for where in rule.where} == {("x86_64",)}
