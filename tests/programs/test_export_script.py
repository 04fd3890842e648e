"""`harness export --script` writes a file for each call of a script, once the script does its job on them."""

import json
import shutil
import textwrap
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).with_name("scripts")
FLAGS = ("--torch", "1.12", "--probes", "8")
NUDGE = """
import sys, onnx
from onnx import numpy_helper
model = onnx.load(sys.argv[1])
weight = next(one for one in model.graph.initializer if one.name == "head.bias" or one.name.endswith(".head.bias"))
values = numpy_helper.to_array(weight).copy()
values[3] += 0.001
weight.CopyFrom(numpy_helper.from_array(values, weight.name))
onnx.save(model, sys.argv[1])
"""


def exported(project, source, *flags):
    project.write("infer.py", "import torch\nfrom torch import nn\n" + textwrap.dedent(source))
    done = project.harness("export", "--script", "infer.py", "--out", "files", "--report", "report", *FLAGS, *flags)
    done.folder = project.folder / "report"
    assert (project.folder / "files").exists() == (done.code == 0), done.out + done.err
    return done


def files_of(project):
    return {file["file"]: file for file in json.loads((project.folder / "files/program.json").read_text())["files"]}


@pytest.fixture(scope="module")
def translator(new_project):
    project = new_project()
    for name in ("nets.py", "translate.py"):
        shutil.copy(SCRIPTS / name, project.folder)
    project.write("log.txt", "mine\n")
    done = project.harness("export", "--script", "translate.py", "--out", "files", *FLAGS, "--", "log.txt")
    assert done.code == 0, done.out + done.err
    return project, done


def test_one_file_serves_the_first_step_and_the_later_ones_with_what_varies_dynamic(translator):
    files = files_of(translator[0])
    shapes = {name: {one["name"]: one["shape"] for one in file["inputs"]} for name, file in files.items()}
    assert shapes == {
        "encoder.onnx": {"input": [1, None]},
        "decoder.onnx": {"token": [1, 1], "memory": [1, None, 8], "past": [1, None, 8]},
    }


def test_the_note_says_what_feeds_what(translator):
    note = (translator[0].folder / "files/PROGRAM.md").read_text()
    assert "`memory`: float32 [1, *, 8] from `output` of encoder.onnx" in note
    assert "`past`: float32 [1, *, 8] from an empty tensor" in note
    assert "`past`: float32 [1, *, 8] from its own `past_out` of the call before" in note


def test_a_sampler_is_the_same_but_for_its_timings(translator):
    assert "makes the same 12 calls, and prints the same" in translator[1].out


def test_the_scripts_own_files_are_as_one_run_or_none_leaves_them(translator):
    assert len((translator[0].folder / "log.txt").read_text().splitlines()) <= 2


def test_a_changed_weight_is_laid_to_its_file(translator, python_of):
    project = translator[0]
    shutil.copytree(project.folder / "files", project.folder / "changed")
    python_of("onnx", "-c", NUDGE, project.folder / "changed/decoder.onnx")
    done = project.harness("compare", "translate.py", "changed", "--torch", "1.12", "--", "log.txt")
    statuses = {cell["onnx"]: cell["status"] for cell in done.cells() if "onnx" in cell}
    assert done.code == 1
    assert statuses == {"changed/encoder.onnx": "pass", "changed/decoder.onnx": "mismatch"}


def test_a_module_that_does_not_export_gives_way_to_those_that_it_calls(project):
    done = exported(
        project,
        """
        class Solver(nn.Module):
            def __init__(self):
                super().__init__()
                self.step, self.start = nn.Linear(3, 3), nn.Parameter(torch.ones(3))

            def forward(self, x):
                return torch.linalg.eigvalsh(torch.outer(self.step(x), self.start).tril())

        print(Solver()(torch.ones(3)))
        """,
        "--no-workarounds",
    )
    assert (done.code, list(files_of(project))) == (0, ["step.onnx"])
    assert "Stays in PyTorch: the code of Solver itself" in done.out
    assert "weights that are in no file: Solver.start" in done.out


def test_a_first_call_that_zeros_cannot_stand_for_gets_a_file_of_its_own(project):
    done = exported(
        project,
        """
        class Cell(nn.Module):
            def forward(self, x, h=None):
                return torch.tanh(x + (1 if h is None else h))

        model, h = Cell(), None
        for x in torch.randn(4, 3):
            h = model(x, h)
        """,
    )
    assert (done.code, [file["calls"] for file in files_of(project).values()]) == (0, [1, 3])


def test_an_export_within_the_script_is_no_call(project):
    source = """
        model = nn.Linear(3, 2)
        torch.onnx.export(model, torch.ones(5, 3), "own.onnx")
        print(model(torch.ones(2, 3)))
        """
    assert exported(project, source).code == 0
    assert [(file["module"], file["calls"]) for file in files_of(project).values()] == [("model", 1)]


def test_a_named_module_is_taken_in_place_of_the_outermost(project):
    source = """
        model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
        print(model.forward(torch.ones(2, 3)))
        """
    assert exported(project, source, "--module", "model.2").code == 0
    assert [file["module"] for file in files_of(project).values()] == ["model.2"]
    assert exported(project, source).code == 0
    assert [file["module"] for file in files_of(project).values()] == ["model"]


def test_state_that_a_module_keeps_goes_through_its_file_and_can_be_reset(project):
    done = exported(
        project,
        """
        class Smoother(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("level", torch.zeros(2))

            def forward(self, x):
                self.level = 0.9 * self.level + x.mean(0)
                return x - self.level

        model = Smoother().eval()
        for step in range(9):
            if step == 5:
                model.level = torch.zeros(2)
            print(model(torch.randn(4, 2)).sum().item())
        """,
    )
    assert (done.code, files_of(project)["model.onnx"]["state"]) == (0, ["self.level"])


def test_a_random_module_is_run_on_shared_noise_and_shipped_with_its_own(project):
    done = exported(
        project,
        """
        class Step(nn.Module):
            def __init__(self):
                super().__init__()
                self.drift = nn.Linear(4, 4)

            def forward(self, x):
                return 0.5 * self.drift(x) + torch.randn_like(x)

        model, x = Step().eval(), torch.zeros(3, 4)
        for _ in range(5):
            x = model(x) + torch.rand(4)
        print(x)
        """,
    )
    assert (done.code, b"RandomNormalLike" in (project.folder / "files/model.onnx").read_bytes()) == (0, True)


def test_what_a_hook_takes_from_inside_a_module_is_seen_to_be_missing(project):
    done = exported(
        project,
        """
        model, features = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2)).eval(), {"inner": torch.zeros(1)}
        model[0].register_forward_hook(lambda module, given, result: features.update(inner=result.detach()))
        model(torch.ones(2, 3))
        print("total", features["inner"].sum().item())
        """,
    )
    cell = done.cell(case="the whole program")
    assert (done.code, cell["status"]) == (1, "mismatch")
    assert "line 1 of what it prints is 'total 0.0'" in cell["detail"]


@pytest.mark.parametrize(
    ("saving", "status"),
    [
        ("np.save('out.npy', result.numpy())", "pass"),
        ("np.save('out.npy', np.array(features))", "mismatch"),
        ("torch.save(features, 'out.pt')", "inconclusive"),
    ],
)
def test_a_file_that_the_script_writes_is_part_of_its_job(project, saving, status):
    done = exported(
        project,
        f"""
        import numpy as np
        model, features = nn.Sequential(nn.Linear(3, 4), nn.Tanh()).eval(), []
        model[0].register_forward_hook(lambda module, given, result: features.append(result.numpy()))
        with torch.no_grad():
            result = model(torch.randn(9, 3))
        {saving}
        """,
        "--probes=0",
    )
    assert done.cell(case="the whole program")["status"] == status


def test_a_module_left_in_training_mode_is_not_laid_to_the_file(project):
    done = exported(project, "nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))(torch.randn(5, 3))")
    assert (done.code, "call .eval() first" in done.cell(case="the whole program")["detail"]) == (1, True)


def test_a_near_tie_is_told_with_its_margin(project):
    """The two scores are one sum in two orders, so rounding alone decides between them."""
    done = exported(
        project,
        """
        class Scores(nn.Module):
            def forward(self, x):
                return torch.stack([x.exp().sum(-1), x.flip(-1).exp().sum(-1), x.mean(-1)], -1)

        print(Scores()(torch.randn(20, 50)).argmax(-1).tolist())
        """,
    )
    assert done.code == 0
    assert "elements" in done.out
    assert "with a margin of" in done.out


def test_a_program_that_amplifies_rounding_is_not_proven(project):
    done = exported(
        project,
        """
        class Chaos(nn.Module):
            def forward(self, x):
                return torch.sin(4 * x)

        model, x = Chaos(), torch.rand(200)
        for _ in range(80):
            x = model(x)
        print(x[0])
        """,
    )
    cell = done.cell(case="the whole program")
    assert (done.code, cell["status"], "amplifies rounding" in cell["detail"]) == (1, "inconclusive", True)


def test_a_call_that_was_no_example_and_that_a_file_gets_wrong_is_not_shipped(project):
    done = exported(
        project,
        """
        class Special(nn.Module):
            def forward(self, x):
                return x + 1 if hash(tuple(x.tolist())) % 1009 == hash((6.0, 6.0)) % 1009 else x * 2

        model = Special()
        for step in range(9):
            model(torch.full((2,), float(step)))
        """,
    )
    assert done.code == 1


def test_a_script_that_no_two_runs_agree_on_is_not_proven(project):
    done = exported(project, "import os\nprint(nn.Linear(8, 2)(torch.tensor(list(os.urandom(8))).float()))")
    assert (done.code, done.cell(case="the whole program")["status"]) == (1, "inconclusive")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print(torch.ones(2) + 1)", "infer.py calls no torch module"),
        ("nn.Linear(2, 2)(torch.ones(2))\nraise ValueError('no such voice')", "no such voice"),
        ("nn.ReLU()(torch.ones(2))", "ReLU, as it has no weights"),
    ],
)
def test_a_script_that_gives_nothing_to_export_is_refused(project, source, cause):
    done = exported(project, source)
    assert (done.code, cause in done.err) == (2, True), done.err


def test_a_file_of_the_users_is_not_replaced(project):
    project.write("infer.py", "import torch\nmodel = torch.nn.Linear(2, 2)\nmodel(torch.ones(2))")
    mine = project.write("files/model.onnx", "mine")
    done = project.harness("export", "--script", "infer.py", "--out", "files", *FLAGS)
    assert (done.code, "is not replaced" in done.err, mine.read_text()) == (2, True, "mine")
