"""`--inputs` and the metrics, on a model."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.results.rerun import rerun_in
from harness.results.storage import PLAIN, load

FLAGS = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort")
ROWS = np.full((2, 8), 0.5, np.float32)


@pytest.fixture
def models(project):
    shutil.copy(Path(__file__).with_name("models.py"), project.folder)
    return project


@pytest.fixture
def check(models):
    return lambda *flags, model="scorer": models.harness(
        "check", f"models.py:{model}", *FLAGS, "--no-workarounds", *flags
    )


def test_real_inputs_are_all_judged_and_keep_the_probes_to_their_range(check):
    assert check().cell()["status"] == "mismatch"
    done = check("--inputs", "models.py:usual")
    data = done.cell()["data"]
    assert (done.code, data["count"], data["met"], data["sizes"]) == (0, 300, 300, {"x": [[1, 4], [8, 8]]})
    assert sum(data["distributions"][0]["bins"]) == 300
    assert "x.max() > 50" in done.cell()["assumptions"][0]["code"]


def test_each_input_of_a_function_is_drawn_anew_and_none_is_lost_past_what_is_kept(check, models):
    models.write(
        "seen.py",
        """
        def rows():
            import torch
            seen = set()
            for _ in range(1100):
                row = torch.rand(2, 8)
                assert row.sum().item() + row[0, 0].item() * 1j not in seen
                seen.add(row.sum().item() + row[0, 0].item() * 1j)
                yield row
        """,
    )
    done = check("--inputs", "seen.py:rows", "--min-cosine", 0.99, "--probes", 0, "--runtime", "ort-noopt")
    assert [(cell["status"], cell["data"]["count"]) for cell in done.cells()] == [("pass", 1100)] * 2


def test_the_wrong_input_is_named_saved_and_explained(check, models):
    done = check("--inputs", "models.py:one_loud", "--probes", 0)
    data = done.cell()["data"]
    assert (done.code, data["met"], data["worst"][0]["name"]) == (1, 19, "14")
    assert done.cell()["detail"].startswith("input 14, output 'logits'")
    assert np.load(done.folder / data["worst"][0]["file"])["x"].max() > 50
    results = load(done.folder / PLAIN)
    assert models.harness(*shlex.split(rerun_in(results, results.cells[0]))[1:]).code == 1
    explained = models.harness("explain", "models.py:scorer", *FLAGS, "--inputs", "models.py:one_loud", "--probes", 0)
    assert explained.cell()["blame"]["party"] == "exporter"


@pytest.mark.parametrize(
    "rule", [("--min-top1", 1), ("--min-cosine", "logits=0.99"), ("--metric", "models.py:same_winner")]
)
@pytest.mark.parametrize(("share", "code"), [(1, 1), (0.96, 1), (0.95, 0)])
def test_a_share_of_the_inputs_must_meet_the_metric(check, rule, share, code):
    done = check("--inputs", "models.py:one_loud", *rule, "--min-share", share, "--probes", 0)
    assert (done.code, done.cell()["data"]["met"]) == (code, 19), done.out


def test_a_share_excuses_no_probe_that_meets_a_frozen_branch(check):
    cell = check("--min-cosine", 0.99, "--min-share", 0.5).cell()
    assert cell["status"] == "mismatch"
    assert "x.max() > 50" in cell["detail"]


def test_files_as_people_save_them_are_read_in_natural_order(check, models):
    folder = models.folder / "my data"
    folder.mkdir()
    np.savez_compressed(folder / "2.npz", x=np.asfortranarray(ROWS).astype(">f4"))
    np.savez(folder / "10.npz", x=ROWS.astype(np.float64) * 1000)
    (folder / "10.npz").rename(folder / "10.NPZ")
    (folder / "._2.npz").write_text("left by macOS")
    (folder / "notes.txt").write_text("no input")
    cell = check("--inputs", "my data", "--probes", 0).cell()
    assert (cell["data"]["count"], cell["data"]["met"], cell["difference"]["example"]) == (2, 1, 4)
    assert cell["detail"].startswith("input 10.NPZ")


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda path: path.write_bytes(b""), "cannot be read as an .npz"),
        (lambda path: np.savez(path, x=ROWS) or path.write_bytes(path.read_bytes()[:-30]), "cannot be read"),
        (lambda path: np.savez(path, x=np.array([{}])), "cannot be read"),
        (lambda path: np.savez(path), "it holds no array"),
        (lambda path: np.savez(path, image=ROWS), "it holds image"),
        (lambda path: np.savez(path, x=ROWS, label=ROWS), "it holds x, label"),
        (lambda path: np.savez(path, x=ROWS[0]), "must have 2 axes"),
        (lambda path: np.savez(path, x=ROWS.astype(np.uint8)), "x is uint8, and must be float32"),
    ],
)
def test_an_unusable_file_is_refused_with_the_names_that_were_expected(check, models, write, said):
    (models.folder / "data").mkdir()
    np.savez(models.folder / "data/a.npz", x=ROWS)
    write(models.folder / "data/b.npz")
    done = check("--inputs", "data")
    assert done.code == 2
    assert all(words in done.err for words in ("data/b.npz", said, "The inputs that were expected: x"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--inputs", "absent"), "no such file"),
        (("--inputs", "."), "holds no .npz file"),
        (("--inputs", "models.py"), "FILE.py:NAME"),
        (("--inputs", "models.py:absent"), "no function of that name"),
        (("--inputs", "models.py:nothing"), "it yields nothing"),
        (("--inputs", "models.py:raising"), "OSError: the disk is gone at models.py:"),
        (("--inputs", "models.py:other_constant"), "it holds x, gain"),
        (("--inputs", "models.py:rejected"), "input 1: PyTorch rejects it at models.py:"),
        (("--metric", "models.py:distance"), "must return True or False"),
        (("--metric", "models.py:misspelt"), "The outputs are logits"),
        (("--metric", "models.py:absent"), "no function of that name"),
        (("--min-top1", "logit=1"), "Did you mean 'logits'?"),
        (("--min-cosine", 2), "from -1 to 1"),
    ],
)
def test_a_wrong_call_is_refused(check, flags, said):
    done = check(*flags, "--probes", 0)
    assert done.code == 2
    assert said in done.err


def test_a_size_that_no_example_makes_dynamic_is_not_blamed_on_the_exporter(check):
    done = check("--inputs", "models.py:usual", model="fixed")
    assert done.code == 2
    assert "Add an example of another size" in done.err


def test_export_ships_only_what_passes_on_the_inputs(models):
    with models.entered():
        options = {"torch": "1.12", "probes": 0, "no_workarounds": True}
        assert not harness.export("models.py:scorer", "no.onnx", inputs="models.py:one_loud", **options)
        with pytest.raises(harness.HarnessError, match="unknown output"):
            harness.export("models.py:scorer", "no.onnx", min_cosine={"other": 0.9}, **options)
        assert harness.export("models.py:scorer", "yes.onnx", inputs="models.py:usual", min_top1=1, **options)
        assert not harness.check("models.py:scorer", onnx="yes.onnx", inputs="models.py:one_loud", **options)
    assert [path.name for path in models.folder.glob("*.onnx")] == ["yes.onnx"]


def test_the_catalogue_obeys_no_metric_of_the_project(models):
    models.write("pyproject.toml", '[tool.harness]\ninputs = "models.py:raising"\nmin-cosine = -1\n')
    assert "data" not in models.harness("run", "maxpool_net", *FLAGS, "--export-type", "ONNX").cell()
