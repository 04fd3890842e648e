"""The short verdict: what it leads with, what it never hides, and the files that it names."""

import re
import shlex
from pathlib import Path

import pytest

import harness
from harness.judge.finding import Kind
from harness.judge.notes import Origin, about_inputs, for_command
from harness.results.data import DataSummary
from harness.results.probes import Assumption, Probes
from harness.results.records import NO_TORCH, CaseRecord, Known
from harness.results.wording import EXPORTER_WARNS
from harness.results.workaround import Remedy, Workaround
from harness.settings import Settings
from harness.terminal.code import prepared_view
from harness.terminal.console import as_text
from harness.terminal.verdict import print_verdict
from harness.terminal.view import View
from tests.results import invented

PROBED = Probes(examples=2, ran=9, sizes={"x": ((1, 2),)}, fixed={"x": ()}, values=("zeros",))
ASSUMED = Assumption(text="it never turned", source="m.py:7", code="if x.sum() > 9")
FIX = Workaround(kind=Remedy.CALL, summary="swap it", call="first()\nsecond()")


def cell(case="net", status="pass", **fields):
    return invented.cell(case, "1.12.0", status, file="m.py", **fields)


def own(*cells, command=(), **fields):
    cases = {one.case_key: CaseRecord(source="", line=1, command=command) for one in cells}
    return invented.results(*cells, cases=cases, **fields)


def printed(results, **view):
    return as_text(lambda out: print_verdict(out, results, View(**view))).splitlines()


def test_fifty_models_lead_with_the_failures_and_like_ones_are_said_once():
    passes = [cell(f"a{number}", runtime=name, probes=PROBED) for number in range(40) for name in ("ort", "tvm")]
    alike = [cell(f"z{number}", "export_error", runtime=name) for number in range(9) for name in ("ort", "tvm")]
    lines = printed(own(*passes, *alike, cell("wrong", "mismatch")))
    assert lines[0].startswith("FAIL m.py:z0")
    assert sum("why it is export_error" in line for line in lines) == 1
    assert all(f"m.py:z{number}" in "".join(lines) for number in range(9))
    assert sum(line.startswith("pass ") for line in lines) == 40
    assert len(lines) <= 55
    assert re.fullmatch(r"FAIL\. Of 50 checked, 10 failed \(.*\) and 40 passed\.", lines[-2])
    assert lines[-1].startswith("Next: ")


def test_one_model_fits_a_screen_however_much_went_wrong():
    cells = [
        cell(status="mismatch", runtime=f"r{number}", detail=f"{number} " * 900, warnings=(f"note {number}",),
             workarounds=(Workaround(kind=Remedy.CALL, summary=f"fix {number}", call="code\n" * 99),))
        for number in range(20)
    ]  # fmt: skip
    lines = printed(own(*cells))
    assert len(lines) <= 24
    assert max(map(len, lines)) < 700


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"assumptions": (ASSUMED,)}, "1 assumption, at `if x.sum() > 9` (m.py:7)"),
        ({"warnings": ("boxes was not judged, and is waived",)}, "boxes was not judged, and is waived"),
        ({"binding": ("inputs by name: x", "the file lacks the model's logits")}, "lacks the model's logits"),
        ({"probes": Probes(examples=1, ran=3, sizes={}, fixed={}, values=(), unjudged=2)}, "2 probes could not be"),
        ({"probes": Probes(examples=1, ran=3, sizes={"x": ((2,),)}, fixed={"x": (0,)}, values=())}, "axis is fixed"),
        ({"detail": "it meets --min-cosine 0.9"}, "it meets --min-cosine 0.9"),
        ({"warnings": ("float16 may overflow",)}, "1 note"),
    ],
)
def test_the_line_of_a_pass_names_what_it_rests_on(fields, said):
    (line,) = [line for line in printed(own(cell(runtime="tvm"), cell(**fields))) if line.startswith("pass ")]
    assert said in line


@pytest.mark.parametrize(
    ("fields", "first", "result"),
    [
        ({}, "pass ", "PASS"),
        ({"status": "inconclusive"}, "UNJUDGED ", "FAIL"),
        ({"mode": "leaked"}, "FAIL ", "FAIL"),
        ({"opset_requested": 9, "opset": 18}, "FAIL ", "FAIL"),
        ({"surprise": "unexpected pass"}, "FAIL ", "FAIL"),
        ({"status": "mismatch", "known": Known("we never feed that")}, "accepted ", "ACCEPTED, which is no pass"),
        ({"status": "harness_error"}, "ERROR ", "NO VERDICT"),
    ],
)
def test_the_result_agrees_with_the_exit_status(fields, first, result):
    results = own(cell(**fields), cell("other"))
    lines = printed(results)
    assert lines[0].startswith(first)
    assert next(line for line in lines if "Of 2 checked" in line).startswith(result)
    assert bool(harness.Verdict(results)) == result.startswith(("PASS", "ACCEPTED"))


def test_passes_beside_a_file_that_did_not_load_are_no_verdict():
    assert printed(own(cell(), problems=("cannot load n.py",)))[-2].startswith("NO VERDICT")


def test_the_exporters_warnings_are_only_printed_where_no_probe_answered_them():
    warned = (f"{EXPORTER_WARNS}UserWarning: another batch may fail",)
    for fields, view, is_shown in (
        ({"probes": PROBED}, {}, False),
        ({"status": "mismatch"}, {}, False),
        ({"probes": PROBED}, {"verbose": True}, True),
        ({}, {}, True),
    ):
        assert ("another batch" in "".join(printed(own(cell(warnings=warned, **fields)), **view))) == is_shown


def test_only_an_unexpected_pass_leads_to_editing_its_entry():
    different = cell(status="mismatch", surprise="entry 1 of m.toml: a different failure")
    assert "[[known]]" not in printed(own(different))[-1]
    assert "[[known]]" in printed(own(cell(surprise="entry 1 of m.toml: unexpected pass")))[-1]


@pytest.mark.parametrize(("probes", "is_advised"), [("4", False), ("400", True)])
def test_shipping_is_advised_no_flag_that_only_spares_work(probes, is_advised):
    results = own(cell())
    flags = ("--probes", probes, "--bound", "x=0..1", "--steps=0")
    results.cases[results.cells[0].case_key] = CaseRecord(source="", line=1, probe_flags=flags)
    step = printed(results)[-1]
    assert ("--probes" in step, "--bound x=0..1" in step, "--steps" in step) == (is_advised, True, False)


def test_a_search_that_found_nothing_is_told_from_one_that_did_not_run():
    failed = own(cell(status="export_error"))
    assert "  The search for a fix found nothing." in printed(failed, searched=True)
    assert "without --no-workarounds" in printed(failed)[-1]
    assert "found nothing" not in "".join(printed(failed))
    assert "found nothing" not in "".join(printed(own(cell(status="mismatch", onnx="a.onnx")), searched=True))


@pytest.mark.parametrize("command", [("audit", "--", "m.py"), ("export", "--script=m.py"), ("compare", "m.py", "o")])
def test_a_script_is_advised_no_example_and_no_command_that_needs_a_model_function(command):
    for status in ("pass", "mismatch", "inconclusive"):
        notes = about_inputs(cell(), Kind.OUTPUT_UNFILLED, "unvaried", Origin.of(command))
        results = own(cell(status=status, onnx="m.onnx", warnings=tuple(notes)), command=command)
        text = "\n".join(printed(results, verbose=True))
        assert "have the script" in text
        assert not re.search("model function|second one|harness (explain|export)|no-workarounds", text)


def test_compare_is_not_advised_the_flags_that_it_refuses_with_a_script():
    note = "h is not fed back. If you run it as a stream, add --state h=out"
    assert for_command([note], ("compare", "a.py", "files")) == ["h is not fed back"]
    assert for_command([note], ("audit", "a.py")) == [note]


@pytest.mark.parametrize(("binding", "is_said"), [(("outputs by name: y",), True), (("inputs by name: x",), False)])
def test_a_compared_file_without_inputs_is_named(binding, is_said):
    data = DataSummary(source="", count=1, met=0, unjudged=0, sizes={}, distributions=(), worst=())
    compared = invented.cell("b.onnx", NO_TORCH, "mismatch", onnx="b.onnx", binding=binding, data=data)
    assert ("no inputs at all" in "".join(printed(own(compared, command=("compare",))))) == is_said


def test_code_replaces_no_file_and_a_name_stays_text(tmp_path):
    results = own(cell("net[a=1\nraise SystemExit]", "mismatch", workarounds=(FIX,)))
    (first,) = prepared_view(results, Settings(out=tmp_path), searched=True).code.values()
    assert not any(line.startswith("raise") for line in first.read_text().splitlines())
    compile(first.read_text(), "fix", "exec")
    first.write_text("edited")
    (second,) = prepared_view(results, Settings(out=tmp_path), searched=True).code.values()
    assert (first.read_text(), second.read_text().endswith("second()\n")) == ("edited", True)


def test_the_api_quotes_a_fix_that_it_may_not_write():
    assert "      second()" in str(harness.Verdict(own(cell(status="mismatch", workarounds=(FIX,)))))


def test_the_named_file_and_the_next_step_run_as_they_stand(project, python_of, pytestconfig, tmp_path):
    project.write("nets/__init__.py", "")
    project.write("nets/sizes.py", "WIDTH = 3")
    project.write(
        "nets/models.py",
        """
        import torch
        from harness import case
        from .sizes import WIDTH

        class Constant(torch.nn.Linear):
            def forward(self, x):
                return self.weight * 2

        @case({"size": [(2, 3), (4, 3)]})
        def net(size):
            return Constant(WIDTH, 7), torch.randn(size)
        """,
    )
    done = project.harness(
        "check", "nets/models.py:net[size=4x3]", "--torch", "1.12", "--runtime", "ort", "--probes", 2
    )
    assert done.code == 0, done.out + done.err
    assert "the graph has no inputs at all" in done.out
    assert len(done.out.splitlines()) <= 7
    file = project.folder / re.search(r"is in (\S+\.py)", done.out)[1]
    running = f"import runpy, sys; sys.path.append({str(pytestconfig.rootpath)!r}); runpy.run_path({str(file)!r})"
    python_of("1.12", "-c", running, cwd=tmp_path)
    assert (tmp_path / "model.onnx").stat().st_size
    step = shlex.split(done.out.splitlines()[-1].partition("run: harness ")[2])
    assert project.harness(*step).code == 0
    assert Path(project.folder, "net.onnx").is_file()
