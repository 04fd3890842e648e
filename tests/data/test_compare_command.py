"""`harness compare` on files and recordings."""

import shlex
import shutil
from pathlib import Path

import pytest

import harness
from harness.results.rerun import rerun_in
from harness.results.storage import PLAIN, load


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    python_of("ort", Path(__file__).with_name("make_files.py"), cwd=project.folder)
    return project


@pytest.mark.parametrize(
    ("first", "second", "flags", "status", "said"),
    [
        ("net.onnx", "net.onnx", (), "pass", ""),
        ("net.onnx", "rescaled.onnx", (), "pass", ""),
        ("net.onnx", "reordered.onnx", (), "pass", ""),
        ("net.onnx", "half.onnx", (), "pass", ""),
        ("half.onnx", "net.onnx", (), "pass", ""),
        ("half.onnx", "half.onnx", (), "pass", ""),
        ("net.onnx", "rescaled.onnx", ("--inputs", "my inputs"), "pass", ""),
        ("net.onnx", "other bias.onnx", (), "mismatch", "first part at the Add node to_q, where net.onnx has the Add"),
        ("net.onnx", "rescaled leaky.onnx", (), "mismatch", "first part at the LeakyRelu node to_h"),
        ("net.onnx", "clipped.onnx", (), "mismatch", "first part at the Min node"),
        ("net.onnx", "clipped.onnx", ("--bound", "x=-1..1"), "pass", ""),
        ("net.onnx", "long.onnx", (), "mismatch", "net.onnx gives"),
        ("net.onnx", "long.onnx", ("--bound", "x.1=1..512"), "pass", ""),
        ("long.onnx", "long by one.onnx", (), "mismatch", "first part at the Greater node"),
        ("loop.onnx", "product.onnx", (), "pass", ""),
        ("net.onnx", "fixed.onnx", (), "runtime_error", "axis 0 of x"),
        ("net.onnx", "fewer.onnx", (), "mismatch", "--waive h"),
        ("net.onnx", "fewer.onnx", ("--waive", "h"), "pass", ""),
        ("net.onnx", "more.onnx", (), "inconclusive", "--waive shares"),
        ("net.onnx", "more.onnx", ("--waive", "shares"), "pass", ""),
        ("net.onnx", "rare dropout.onnx", (), "mismatch", "Dropout that is still on"),
        ("net.onnx", "int8.onnx", (), "inconclusive", "it would pass --min-cosine 0.9"),
        ("net.onnx", "int8.onnx", ("--min-cosine", 0.9), "pass", "it meets --min-cosine 0.9"),
        ("net.onnx", "int8.onnx", ("--min-cosine", "y=0.9"), "inconclusive", "output 'h'"),
        ("net.onnx", "int8.onnx", ("--min-cosine", "0.9,h=0.99999"), "mismatch", "misses --min-cosine h=0.99999"),
        ("net.onnx", "other bias.onnx", ("--min-snr", 40), "pass", ""),
        ("random.onnx", "random.onnx", (), "inconclusive", "another answer each time"),
        ("lookup.onnx", "other last row.onnx", (), "mismatch", "Gather"),
        ("upper.onnx", "upper.onnx", (), "pass", ""),
        ("upper.onnx", "lower.onnx", (), "mismatch", "upper.onnx gives '"),
        ("recorded", "rescaled.onnx", (), "pass", ""),
        ("rescaled.onnx", "unnamed", (), "pass", ""),
        ("recorded/test_data_set_3", "half.onnx", (), "pass", ""),
        ("recorded", "other bias.onnx", (), "mismatch", "the recording gives"),
        ("one wrong", "net.onnx", (), "mismatch", "input test_data_set_10, output 'y'"),
        ("one wrong", "net.onnx", ("--min-cosine", 0.9, "--min-share", 0.91), "pass", "11 of 12 inputs meet"),
        ("one wrong", "net.onnx", ("--min-cosine", 0.9, "--min-share", 0.92), "mismatch", "only 11 of 12"),
        ("words", "upper.onnx", (), "pass", ""),
        ("words", "lower.onnx", (), "mismatch", "the recording gives 'AB'"),
        ("lists", "insert.onnx", (), "pass", ""),
        ("lists", "insert first.onnx", (), "mismatch", "output 'y."),
        ("insert.onnx", "insert first.onnx", ("--inputs", "lists"), "mismatch", "SequenceInsert"),
        ("recorded", "from rescaled", (), "pass", ""),
        ("recorded", "one wrong", (), "mismatch", "test_data_set_10"),
    ],
)
def test_the_verdict(files, first, second, flags, status, said):
    done = files.harness("compare", first, second, *flags)
    assert done.code == int(status != "pass"), done.out + done.err
    assert done.cell()["status"] == status, done.out
    assert said in done.cell()["detail"]


def test_a_list_that_grows_with_its_input_keeps_its_place_among_the_outputs(files):
    model = """
        import torch
        class Split(torch.nn.Module):
            def forward(self, x):
                return list((x * 2).split(2)), x.sum(0)
        def split():
            return Split(), torch.randn(5, 3)
    """
    done = files.harness("check", files.write("m.py", model), "--onnx", "split.onnx", "--torch", "1.12", "--probes", 8)
    assert done.code == 0, done.out
    assert max(done.cell()["probes"]["sizes"]["x"][0]) > 6


def test_drawn_inputs_move_along_every_dynamic_axis(files):
    batch, length, width = files.harness("compare", "net.onnx", "net.onnx").cell()["data"]["sizes"]["x"]
    assert (batch[0], length[0], width) == (1, 1, [32, 32])
    assert min(batch[1], length[1]) > 1000


def test_the_worst_input_is_saved_and_fails_again(files):
    done = files.harness("compare", "net.onnx", "long.onnx", "--out", "first")
    results = load(done.folder / PLAIN)
    assert all("torch" not in environment.packages for environment in results.environments.values())
    assert (
        files.harness(*shlex.split(rerun_in(results, results.cells[0]))[1:]).cell()["detail"] == done.cell()["detail"]
    )
    saved = done.folder / done.cell()["data"]["worst"][0]["file"]
    assert files.harness("compare", "net.onnx", "long.onnx", "--inputs", saved).cell()["status"] == "mismatch"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / "input_0.pb").write_bytes(b""), "input_0.pb is damaged"),
        (
            lambda folder: (folder / "output_1.pb").write_bytes((folder / "output_1.pb").read_bytes()[:-9]),
            "output_1.pb",
        ),
        (lambda folder: (folder / "output_1.pb").unlink(), "The outputs that were expected: y, h"),
        (lambda folder: shutil.copy(folder / "output_1.pb", folder / "input_0.pb"), "it holds h. The inputs that"),
    ],
)
def test_a_damaged_recording_is_refused(files, tmp_path, damage, said):
    shutil.copytree(files.folder / "recorded", tmp_path / "copy")
    damage(tmp_path / "copy" / "test_data_set_7")
    done = files.harness("compare", tmp_path / "copy", "net.onnx")
    assert done.code == 2
    assert "test_data_set_7" in done.err
    assert said in done.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("net.onnx", "nothing.onnx"), "no such file"),
        (("recorded", "net.onnx", "--inputs", "my inputs"), "holds its own inputs"),
        (("my inputs", "net.onnx"), "an .npz holds no outputs"),
        (("recorded", "others"), "hold other inputs"),
        (("insert.onnx", "insert.onnx"), "Give --inputs"),
        (("lookup.onnx", "insert.onnx"), "cannot be paired with lookup.onnx's ids"),
        (("net.onnx", "net.onnx", "--min-cosine", "z=0.9"), "unknown output 'z'"),
        (("net.onnx", "net.onnx", "--min-share", 0.9), "must meet a metric"),
    ],
)
def test_a_wrong_call_is_refused(files, words, said):
    done = files.harness("compare", *words)
    assert done.code == 2
    assert said in done.err


def test_the_python_api_and_the_project_table(files, project):
    project.write(
        "pyproject.toml", f'''[tool.harness]\ninputs = "{files.folder}/my inputs"\nmin-cosine = {{y = 0.9, h = 0.9}}'''
    )
    with project.entered():
        verdict = harness.compare(files.folder / "net.onnx", files.folder / "int8.onnx")
        assert verdict
        assert verdict.cells[0].data.count == 12
        assert not harness.compare(files.folder / "net.onnx", files.folder / "int8.onnx", min_cosine=0.99999)
    assert [path.name for path in project.folder.iterdir()] == ["pyproject.toml"]


@pytest.mark.parametrize(
    "name", ["sequence_insert_at_front", "identity_opt", "cast_STRING_to_FLOAT", "gemm_all_attributes"]
)
def test_the_test_data_of_onnx_itself_is_a_recording(project, python_of, name):
    """The newest onnx no longer ships it, and the one beside torch 1.12 does."""
    root = python_of("1.12", "-c", "import onnx; print(onnx.__path__[0])").strip()
    folder = Path(root, "backend/test/data/node", f"test_{name}")
    done = project.harness("compare", folder, folder / "model.onnx")
    assert done.cell()["status"] == "pass", done.out + done.err
