"""Fixes that keep the exporter and the runtime, and the blame that goes with them."""

import functools
from pathlib import Path

import pytest

FAULTY = Path(__file__).parent.parent / "models" / "faulty.py"
LINES = FAULTY.read_text().splitlines()


@pytest.fixture(scope="module")
def run(new_project):
    @functools.cache
    def run(command, case, exporter, runtime):
        flags = ("--torch", "latest", "--exporter", exporter, "--runtime", runtime, "--probes", 8)
        return new_project().harness(command, f"{FAULTY}:{case}", *flags)

    return run


@pytest.mark.parametrize(
    ("case", "exporter", "runtime", "kind", "said"),
    [
        ("overflowing_call", "dynamo", "ort", "call", "swap logaddexp for an equivalent"),
        ("overflowing_call", "torchscript", "ort", "call", "swap logaddexp for an equivalent"),
        ("only_torch_has_a_decomposition", "torchscript", "ort", "call", "heaviside for torch's own decomposition"),
        ("asks_for_a_size", "torchscript", "ort", "call", "swap binary_cross_entropy_with_logits"),
        ("lost_rank", "torchscript", "ort", "call", "swap var"),
        ("dropped_constant", "dynamo", "ort", "settings", "optimize=False"),
        ("two_quantizers", "torchscript", "ort", "session", "without DoubleQDQPairsRemover"),
        ("norm_without_keepdim", "torchscript", "ort", "session", "L1 and SimplifiedLayerNormFusion"),
        ("double_convolution", "torchscript", "ort", "graph", "compute Conv in float32, which costs an error of up to"),
        ("loss", "torchscript", "tvm", "graph", "as ONNX defines it"),
        ("keeps_state", "torchscript", "ort", "state", "self.1.calls and self.1.average as inputs and outputs"),
        ("keeps_state", "dynamo", "ort", "state", "as inputs and outputs"),
    ],
)
def test_the_first_fix_keeps_the_exporter(run, case, exporter, runtime, kind, said):
    cell = run("check", case, exporter, runtime).cell()
    first = cell.get("workarounds", [{"kind": None, "summary": cell["detail"]}])[0]
    assert first["kind"] == kind, first["summary"]
    assert said in first["summary"]
    assert "harness" not in first["call"]
    assert f"dynamo={exporter == 'dynamo'}" in first["call"]


def test_an_optimizers_fault_also_gets_a_fix_that_needs_no_session(run):
    session, graph = run("check", "two_quantizers", "torchscript", "ort").cell()["workarounds"][:2]
    assert 'disabled_optimizers=["DoubleQDQPairsRemover"]' in session["call"]
    assert graph["kind"] == "graph"
    assert run("explain", "two_quantizers", "torchscript", "ort").cell()["blame"]["passes"] == ["DoubleQDQPairsRemover"]


def test_a_lacking_dtype_is_named(run):
    assert "lacks a kernel for Conv in float64" in run("check", "double_convolution", "torchscript", "ort").out


@pytest.mark.parametrize(("case", "runtime"), [("overflowing_call", "ort"), ("loss", "tvm")])
def test_the_code_works_when_it_is_pasted(run, project, python_of, case, runtime):
    fix = run("check", case, "torchscript", runtime).cell()["workarounds"][0]
    start = (
        f"import sys, torch\nsys.path.append({str(FAULTY.parent)!r})\nimport faulty\nmodel, example = faulty.{case}()\n"
    )
    python_of("latest", "-B", "-c", start + fix["call"], cwd=project.folder)
    flags = ("--onnx", "model.onnx", "--torch", "latest", "--runtime", runtime, "--probes", 8)
    assert project.harness("check", f"{FAULTY}:{case}", *flags).code == 0


@pytest.mark.parametrize(
    ("case", "party", "comment"),
    [
        ("vendor_node", "model", "# the symbolic"),
        ("keeps_state", "model", "# the state"),
        ("frozen_size", "exporter", "# the size"),
    ],
)
def test_the_place_has_its_line_and_its_text(run, case, party, comment):
    cell = run("explain", case, "torchscript", "ort").cell()
    number = next(at for at, text in enumerate(LINES, 1) if text.endswith(comment))
    places = {place["source"]: place["code"] for place in cell["explanation"]["places"]}
    assert (cell["blame"]["party"], places[f"faulty.py:{number}"]) == (
        party,
        LINES[number - 1].removesuffix(comment).strip(),
    )
    assert party != "model" or "repro" not in cell["explanation"]


def test_a_frozen_size_gets_its_line_and_a_cure_that_is_marked_as_not_run(run):
    done = run("check", "frozen_size", "torchscript", "ort")
    assert "int(x.shape[0])" in done.cell()["suggestion"]
    assert "The usual cure, which was not run" in done.out


@pytest.mark.slow
def test_three_faults_are_mended_by_one_command(project):
    flags = (f"{FAULTY}:three_faults", "--torch", "latest", "--probes", 8, "--runtime", "ort,tvm")
    done = project.harness("export", *flags, "--exporter", "dynamo", "--out", "model.onnx")
    assert done.code == 0, done.out + done.err
    assert all(words in done.out for words in ("swap avg_pool2d", "keep the optimizer from", "swap upsample_nearest2d"))
    assert project.harness("check", *flags, "--onnx", "model.onnx").values("status") == {"pass"}
