"""Right exports pass their probes, and a pass says what it covers and what it rests on."""

from pathlib import Path

import pytest

import harness

MODELS = Path(__file__).parent.parent / "models"
SOUND, WINDOW = MODELS / "sound.py", f"{MODELS / 'frozen.py'}:window"
TRACED = ("--torch", "latest", "--exporter", "torchscript", "--no-workarounds")


@pytest.fixture(scope="module")
def done(new_project):
    return new_project().harness("check", SOUND, *TRACED, "--runtime", "ort", "--verbose")


def test_there_is_no_false_alarm(done):
    assert {cell["case"]: cell["detail"] for cell in done.cells() if cell["status"] != "pass"} == {}
    assert min(cell["probes"]["ran"] for cell in done.cells()) >= 5
    assert done.code == 0


def test_only_decisions_that_could_turn_are_assumptions(done):
    assumed = {cell["case"]: [one["code"] for one in cell.get("assumptions", ())] for cell in done.cells()}
    assert assumed["mends_nan"] == ["if x.isnan().any()"]
    assert "10**9" in assumed["beyond_reach"][0]
    assert assumed["checks_its_input"] == assumed["same_on_both_paths"] == assumed["masked_mean"] == []
    assert assumed["checks_in_helpers_of_any_name"] == assumed["table_of_positions"] == []
    assert assumed["slices_by_its_length"] == assumed["selects_by_value"] == []
    assert "10**9" in assumed["either_of_two_far_bounds"][0]
    assert ["random()" in code for code in assumed["rarely_drawn"]] == [True, True]
    assert assumed["counts_its_calls"] == ["m.calls += 1"]
    assert not any("TracerWarning" in warning for cell in done.cells() for warning in cell.get("warnings", ()))


def test_advice_with_assumptions_is_never_bare(done):
    verdict = done.out.partition("sound.py:mends_nan")[2].partition("sound.py:multiples")[0]
    (short,) = [line for line in done.out.splitlines() if line.startswith("pass ") and ":mends_nan:" in line]
    assert "1 assumption, at `" in short
    assert "Only if your inputs keep to what is assumed at sound.py:" in verdict
    assert "Use this" not in verdict
    assert "torchscript (with 1 assumption)" in verdict


def test_a_pass_says_which_sizes_ran_and_which_axes_are_fixed(done):
    probes = done.cell(case="masked_mean")["probes"]
    assert {1, 2, 37} <= set(probes["sizes"]["x"][1])
    assert probes["fixed"] == {"x": [2], "y": []}
    assert "padded masks" in probes["values"]
    assert done.cell(case="same_on_both_paths")["probes"]["fixed"] == {"x": [0]}
    assert "Every axis is fixed" in done.out


def test_lengths_reach_the_models_own_limit_and_a_pass_says_what_ran_together(done):
    probes = done.cell(case="table_of_positions")["probes"]
    assert max(probes["sizes"]["x"][1]) == 700
    assert probes["together"]["x"][0] < max(probes["sizes"]["x"][0])
    assert "Together they reached x [" in done.out


def test_dynamos_refusal_counts_against_the_traced_graph(project):
    model = """
        import torch
        class Logged(torch.nn.Module):
            def forward(self, x):
                print(range(x.shape[0]))
                return x + 1
        def logged():
            return Logged(), torch.randn(2), torch.randn(3)
    """
    done = project.harness(
        "check", project.write("m.py", model), "--torch", "latest", "--runtime", "ort", "--no-workarounds"
    )
    assert done.cell(exporter="dynamo")["status"] == "export_error"
    (assumed,) = done.cell(exporter="torchscript")["assumptions"]
    assert (assumed["source"], "dynamo refuses" in assumed["text"]) == ("m.py:5", True)


def test_what_only_dynamo_decides_is_an_assumption(project):
    model = """
        import torch
        class Compiled(torch.nn.Module):
            def forward(self, x):
                if torch.compiler.is_exporting():
                    return x if x.shape[0] % 5003 == 5002 else x + 1
                return x + 1
        def compiled():
            return Compiled(), torch.randn(2), torch.randn(3)
    """
    done = project.harness(
        "check", project.write("m.py", model), "--torch", "latest", "--runtime", "ort", "--exporter", "dynamo"
    )
    assert [assumed["source"] for assumed in done.cell()["assumptions"]] == ["m.py:6"]


def test_axes_that_must_add_up_are_varied_together(done):
    assert min(len(sizes[1]) for sizes in done.cell(case="cache_and_mask")["probes"]["sizes"].values()) > 4


@pytest.mark.parametrize(("case", "how"), [("eager_dies_on_zeros", "SIGSEGV"), ("eager_never_returns", "not return")])
def test_a_probe_that_crashes_or_hangs_is_named(done, case, how):
    assert any("x set to 0" in note and how in note for note in done.cell(case=case)["probes"]["notes"])


def test_a_bound_keeps_probes_within_it(done, project):
    assert max(done.cell(case="bounded")["probes"]["sizes"]["x"][1]) == 512
    assert project.harness("check", WINDOW, *TRACED, "--runtime", "ort", "--bound", "x.1=..512").code == 0
    project.write("pyproject.toml", '[tool.harness]\nbound = {"x.1" = [1, 513]}')
    assert project.harness("check", WINDOW, *TRACED, "--runtime", "ort").cell()["status"] == "mismatch"


def test_nan_is_tried_on_request(project):
    done = project.harness("check", f"{SOUND}:mends_nan", *TRACED, "--runtime", "ort", "--probe-nan")
    assert done.cell()["status"] == "mismatch"


def test_tvm_gets_fewer_sizes_and_says_which(done, project):
    compiled = project.harness("check", f"{SOUND}:cache_and_mask", *TRACED, "--runtime", "tvm").cell()
    assert compiled["status"] == "pass"
    every = done.cell(case="cache_and_mask")["probes"]["sizes"]["mask"][1]
    assert 2 < len(compiled["probes"]["sizes"]["mask"][1]) < len(every)


def test_the_python_api_probes_and_writes_nothing(project):
    with project.entered():
        verdict = harness.check(WINDOW, torch="latest", exporter="torchscript", runtime="ort", no_workarounds=True)
    assert "wrong from 513" in verdict.failures[0].detail
    assert list(project.folder.iterdir()) == []


BROADCASTING = """
    import torch

    class Film(torch.nn.Module):
        def forward(self, x, cond):
            return (x * torch.sigmoid(torch.tanh(cond) * 2).exp()).sin().cos() + x

    class Joined(torch.nn.Module):
        def forward(self, x, y):
            return torch.cat([x, y], 1)

    class Masked(Film):
        def forward(self, x, mask):
            return super().forward(x, mask.float())

    def masked():
        return Masked(), *[(x, cond > 0) for x, cond in film()[1:]]

    def film():
        return Film(), *[(torch.randn(batch, 8), torch.randn(batch, 8)) for batch in (4, 3)]

    def shown():
        return Film(), (torch.randn(4, 8), torch.randn(1, 8)), (torch.randn(3, 8), torch.randn(1, 8))

    class Cross(torch.nn.Module):
        def forward(self, query, memory):
            keys = (memory * 2).view(memory.shape[0], -1, 2, 4).transpose(1, 2)
            heads = query.view(query.shape[0], -1, 2, 4).transpose(1, 2)
            return (heads @ keys.transpose(-1, -2)).softmax(-1) @ keys

    def cross():
        return Cross(), (torch.randn(3, 5, 8), torch.randn(3, 6, 8)), (torch.randn(2, 7, 8), torch.randn(2, 12, 8))

    class Typed(Cross):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(2, 8)

        def forward(self, query, types):
            return super().forward(query, self.table(types))

    def typed():
        return Typed(), *[(query, (memory[..., 0] > 0).long()) for query, memory in cross()[1:]]

    def joined():
        return Joined(), *film()[1:]
"""


def test_a_graph_that_refuses_a_broadcast_assumes_equal_axes_and_one_that_gets_it_wrong_fails(project):
    flags = ("--torch", "latest", "--runtime", "ort", "--probes", "2")
    done = project.harness("check", project.write("m.py", BROADCASTING), *flags)
    failed = {(cell["case"], cell["exporter"]): cell["status"] for cell in done.cells() if cell["status"] != "pass"}
    assert failed == {("cross", "dynamo"): "mismatch", ("typed", "dynamo"): "mismatch"}
    assumed = {(cell["case"], cell["exporter"]): cell["assumptions"] for cell in done.cells() if "assumptions" in cell}
    (one,) = assumed.pop(("film", "dynamo"))
    assert (one["source"], one["code"]) == ("axis 0 of x and cond", "x.shape[0] == cond.shape[0]")
    assert one["text"].endswith("at length 1, where the graph fails")
    assert assumed == {}
    said = " ".join(done.out.split())
    assert "1 assumption of dynamo's, at `x.shape[0] == cond.shape[0]` (axis 0 of x and cond) " in said
    assert done.code == 1
    assert "right while query.shape[0] == memory.shape[0], wrong where PyTorch broadcasts axis 0 of " in said
    assert "If you never do, give --equal-axes query.0=memory.0" in said


def test_axes_that_the_user_calls_equal_stay_together_if_the_examples_agree(project):
    flags = ("--torch", "latest", "--exporter", "dynamo", "--runtime", "ort", "--probes", "2", "--no-workarounds")
    cross = f"{project.write('m.py', BROADCASTING)}:cross"
    done = project.harness("check", cross, *flags, "--equal-axes", "query.0=memory.-3")
    assert (done.code, done.cell().get("assumptions")) == (0, None)
    done = project.harness("check", cross, *flags, "--equal-axes", "query.1=memory.1", "--equal-axes", "query.0=x.0")
    assert done.cell()["status"] == "mismatch"
    assert done.cell()["probes"]["notes"] == [
        "--equal-axes query.1=memory.1 is not so in the examples, and was left out",
        "--equal-axes query.0=x.0 names an axis that no input has. The inputs are query and memory",
    ]
    refused = project.harness("check", cross, "--equal-axes", "query.0")
    assert (refused.code, "give two axes or more" in refused.out + refused.err) == (2, True)
