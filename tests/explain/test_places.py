"""Where an error enters a large model, and what is said where no call or nobody is at fault."""

import pytest

BURIED, ELUSIVE = "buried.py", "elusive.py"
# For each model: the party, the runtime in which it shows, and the comments on the lines of its places.
FAULTS = {
    "exporter_fault": ("exporter", "ort", ["divisor"]),
    "two_exporter_faults": ("exporter", "ort", ["view", "accumulate"]),
    "runtime_fault": ("runtime", "tvm", ["resize"]),
    "optimizer_fault": ("optimizer", "ort", ["fusion"]),
    "missing_operators": ("exporter", "ort", ["cummax", "bessel"]),
    "layer_of_a_sequence": ("runtime", "tvm", ["built"]),
}
QUICK = ("two_exporter_faults", "optimizer_fault", "missing_operators", "layer_of_a_sequence")
RUNS = [
    ("1.12.0", ("--exporter", "torchscript"), QUICK, pytest.mark.slow),
    ("2.16.0", ("--exporter", "dynamo"), ("exporter_fault", "runtime_fault", *QUICK[1:]), pytest.mark.history),
    ("2.16.0", ("--exporter", "torchscript"), ("exporter_fault", "runtime_fault"), pytest.mark.history),
    ("1.11.0", ("--exporter", "torchscript", "--opset", "13"), tuple(FAULTS), pytest.mark.history),
]


@pytest.mark.parametrize(
    ("torch", "flags", "names", "case"),
    [
        pytest.param(*run, case, id=f"{case}-{run[0]}-{run[1][1]}", marks=marks)
        for *run, marks in RUNS
        for case in run[2]
    ],
)
def test_every_place_in_thirty_layers_and_no_other(explained, marked, torch, flags, names, case):
    party, runtime, comments = FAULTS[case]
    cell = explained(BURIED, names, torch, *flags).cell(case=case, runtime=runtime)
    found, lines = cell["explanation"], [marked(BURIED, f"# {comment}") for comment in comments]
    assert (cell["blame"]["party"], cell["blame"]["source"]) == (party, lines[0])
    assert [place["source"] for place in found["places"]] == lines
    assert "notes" not in found
    assert "conv" not in found["repro"]["text"].lower().replace("convert", "")


@pytest.fixture
def elusive(explained):
    return explained(ELUSIVE, (), "1.12.0", "--exporter", "torchscript")


@pytest.mark.parametrize(
    ("case", "comment"), [("wrong_symbolic", "symbolic"), ("branch_on_data", "branch"), ("frozen_size", "size")]
)
def test_a_fault_that_no_single_call_shows(elusive, marked, case, comment):
    for cell in elusive.cells(case=case):
        assert (cell["blame"]["party"], cell["blame"]["source"]) == ("exporter", marked(ELUSIVE, f"# {comment}"))
        assert "SystemExit" not in (elusive.folder / cell["explanation"]["repro"]["path"]).read_text()


def test_the_innermost_submodule_is_named(elusive):
    (place,) = elusive.cell(case="wrong_symbolic", runtime="ort")["explanation"]["places"]
    assert (place["operations"], place["module"]) == (["Doubling"], "1.1")


def test_a_standard_operator_that_a_runtime_lacks_is_its_own(elusive, marked):
    blame = elusive.cell(case="lacking_loop", runtime="tvm")["blame"]
    assert blame == {"party": "runtime", "node": "Loop", "source": marked(ELUSIVE, "# loop")}


@pytest.mark.parametrize("case", ["maximum_of_nan", "maximum_of_nan_in_a_large_model"])
def test_two_runtimes_that_are_wrong_alike_do_not_convict_the_exporter(elusive, case):
    assert [(cell["status"], cell["blame"]["party"]) for cell in elusive.cells(case=case)] == [
        ("mismatch", "unknown")
    ] * 2


@pytest.mark.slow
def test_rounding_under_a_strict_tolerance_is_nobodys_fault(project, pytestconfig):
    target = f"{pytestconfig.rootpath / 'tests' / 'models' / ELUSIVE}:only_rounding"
    done = project.launch("explain", target, "--torch", "1.12.0", "--exporter", "torchscript", "--atol", "0")
    assert done.code == 0, done.err
    assert {(cell["status"], cell["blame"]["party"]) for cell in done.cells()} == {("mismatch", "unknown")}
    assert "rounding" in done.out


@pytest.mark.history
def test_aten_nodes_are_the_exporters_fault_only_where_they_are_needless(project):
    project.write("norm.py", "import torch\ndef norm():\n    return torch.nn.GroupNorm(2, 4), torch.randn(1, 4, 3)")
    types = "ONNX_ATEN,ONNX_ATEN_FALLBACK"
    done = project.harness("explain", "norm.py", "--torch", "1.11", "--export-type", types, "--exporter", "torchscript")
    assert {(cell["mode"], cell["blame"]["party"], cell["blame"]["node"]) for cell in done.cells()} == {
        ("honoured", "unknown", "ATen"),
        ("needless_aten", "exporter", "ATen"),
    }
