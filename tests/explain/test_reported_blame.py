"""Each reported fault gets its party and its line, and a script that shows it."""

import os
import re
import subprocess

import pytest
from uv import find_uv_bin

from harness.environments.pythons import find_python

FILE = "reported.py"
OLD, NEW = "1.12.0", "2.16.0"
SCRIPT, DYNAMO = "torchscript", "dynamo"
# For each model: the party, the runtime in which it shows, some text of the line, and the node if there is one.
FAULTS = {
    "avg_pool_divisor_override": ("exporter", "ort", "divisor_override=1", None),
    "index_put_accumulate": ("exporter", "ort", "accumulate=True", None),
    "fill_through_view": ("exporter", "ort", "masked_fill_", None),
    "log_with_epsilon": ("exporter", "ort", "1e-9", None),
    "embedding_max_norm": ("exporter", "ort", "max_norm=1.0", None),
    "cumsum_int32": ("exporter", "ort", "cumsum(x, 0)", None),
    "avg_pool_ceil_last_window": ("exporter", "ort", "ceil_mode=True", None),
    "mean_by_len": ("exporter", "ort", "len(rows)", None),
    "item_as_factor": ("exporter", "ort", "factor.item()", None),
    "floor_divide_negative": ("exporter", "ort", "a // b", None),
    "cumsum_bool": ("exporter", "ort", "cumsum(x > 0", "CumSum"),
    "rms_norm_without_keepdim": ("optimizer", "ort", "x.pow(2)", "Pow"),
    "relu_then_clamp_double": ("optimizer", "ort", "torch.clamp", "Relu"),
    "nearest_fractional_scale": ("runtime", "tvm", "nn.Upsample", "Resize"),
    "relu_of_nan": ("runtime", "tvm", "nn.ReLU", "Relu"),
    "empty_slice_assignment": ("exporter", "ort", "[:, 1:-1]", None),
    "floor_divide_int_min": ("runtime", "ort", "rounding_mode", "Div"),
}
ONLY_LATER = ("log_with_epsilon", "embedding_max_norm", "floor_divide_negative", "floor_divide_int_min")
BY_DYNAMO = ("avg_pool_divisor_override", "nearest_fractional_scale", "relu_of_nan")
# The runs: a release, an exporter, the models that fail in it, and the marks of its tests.
PASSES = {"rms_norm_without_keepdim": "SimplifiedLayerNormFusion", "relu_then_clamp_double": "FuseReluClip"}
RUNS = [
    (OLD, SCRIPT, tuple(name for name in FAULTS if name not in ONLY_LATER), ()),
    (NEW, DYNAMO, ("log_with_epsilon", "rms_norm_without_keepdim"), pytest.mark.slow),
    (NEW, SCRIPT, ONLY_LATER[1:], pytest.mark.history),
    (NEW, DYNAMO, BY_DYNAMO, pytest.mark.history),
    (
        "1.13.1",
        SCRIPT,
        ("fill_through_view", "avg_pool_ceil_last_window", "cumsum_bool", ONLY_LATER[2]),
        pytest.mark.history,
    ),
]


@pytest.fixture
def old(explained):
    return explained(FILE, RUNS[0][2], OLD, "--exporter", SCRIPT)


@pytest.mark.parametrize(
    ("torch", "exporter", "names", "case"),
    [pytest.param(*run, case, id=f"{case}-{run[0]}-{run[1]}", marks=marks) for *run, marks in RUNS for case in run[2]],
)
def test_party_line_and_script(explained, marked, torch, exporter, names, case):
    done = explained(FILE, names, torch, "--exporter", exporter)
    party, runtime, text, node = FAULTS[case]
    cell = done.cell(case=case, runtime=runtime)
    blame = {"party": party, "node": node, "source": marked(FILE, text)}
    assert cell["blame"] == ({**blame, "passes": [PASSES[case]]} if case in PASSES else blame), cell["explanation"]
    assert len(cell["explanation"]["places"]) == 1
    assert "notes" not in cell["explanation"]
    assert (done.folder / cell["explanation"]["repro"]["path"]).read_text() == cell["explanation"]["repro"]["text"]
    assert {each["blame"]["party"] for each in done.cells(case=case) if "blame" in each} == {party}


def test_only_failing_cells_are_blamed(old):
    assert {(cell["status"] == "pass", "blame" in cell) for cell in old.cells()} == {(True, False), (False, True)}


def test_the_evidence_is_printed_with_the_verdict(old):
    told = old.out[old.out.index("reported.py:relu_of_nan") :].partition("\n\n")[0]
    for text in ("The runtime is at fault", "reference evaluator: gives eager's answer", "checker: accepts", "repro"):
        assert text in told


def test_scripts_stand_alone_and_have_a_text_to_file(old):
    scripts = sorted((old.folder / "repro").glob("*.py"))
    assert len(scripts) == len(RUNS[0][2])
    for script in scripts:
        text, issue = script.read_text(), script.with_suffix(".md").read_text()
        assert not re.search(r"(import|from) harness", text)
        assert re.match(
            r'# /// script\n# requires-python = .*\n# dependencies = \[\n(#     "[\w-]+==[\w.]+",\n)+', text
        )
        assert ("torch==1.12.0" in text) == ("-tvm-" not in script.name and "-ort-" not in script.name)
        assert all(part in issue for part in (text, "## Expected", "## Actual", "## Versions"))


def uv_run(script, python):
    environ = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    command = [find_uv_bin(), "run", "--no-project", "--python", python, script]
    return subprocess.run(command, capture_output=True, text=True, env=environ, cwd=script.parent)


@pytest.mark.history
@pytest.mark.parametrize(
    ("case", "python", "bug", "fix"),
    [
        ("item_as_factor", "3.10", "n1 = x1.item()", "n1 = x1"),
        ("rms_norm_without_keepdim", "3.11", "ORT_ENABLE_ALL", "ORT_DISABLE_ALL"),
    ],
)
def test_uv_runs_a_script_which_fails_until_the_bug_is_gone(old, tmp_path, case, python, bug, fix):
    text, script = old.cell(case=case, runtime="ort")["explanation"]["repro"]["text"], tmp_path / "my repro.py"
    script.write_text(text)
    failed = uv_run(script, find_python(python))
    assert (failed.returncode, "Mismatched elements" in failed.stderr) == (1, True), failed.stderr
    script.write_text(text.replace(bug, fix))
    mended = uv_run(script, find_python(python))
    assert (mended.returncode, mended.stdout) == (0, "The bug is gone.\n"), mended.stderr
