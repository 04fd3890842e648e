"""`check --onnx` and `explain --onnx` on files that the harness did not export."""

import shlex
import shutil
from pathlib import Path

import pytest

import harness
from harness.results.rerun import rerun_in
from harness.results.storage import PLAIN, load

HERE = Path(__file__).parent
LINES = (HERE / "models.py").read_text().splitlines()


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    shutil.copy(HERE / "models.py", project.folder)
    python_of("latest", HERE / "make_files.py", "export", cwd=project.folder)
    python_of("ort", HERE / "make_files.py", "convert", "edit", cwd=project.folder)
    return project


@pytest.fixture
def judge(files):
    def run(model, file, *flags, command="check"):
        return files.harness(command, f"models.py:{model}", "--onnx", file, "--torch", "latest", *flags)

    return run


def line_of(comment):
    return f"models.py:{next(at for at, text in enumerate(LINES, 1) if text.endswith(comment))}"


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("net.onnx", "inputs by name: image and scale"),
        ("reversed.onnx", "outputs by name: features and logits"),
        ("unnamed.onnx", "inputs by position: the file's a = the model's image and the file's b = the model's scale"),
        ("features.onnx", "the file lacks the model's logits"),
        ("external.onnx", "inputs by name"),
        ("weights apart.onnx", "inputs by name"),
        ("net half.onnx", "fed as float16: image and scale"),
        ("net half inside.onnx", "the file computes in float16"),
    ],
)
def test_a_right_file_passes_and_the_pairing_is_said(judge, file, said):
    done = judge("net", file, "--verbose")
    cell = done.cell()
    assert (cell["status"], cell["exporter"], cell["onnx"], done.code) == ("pass", "file", file, 0), cell["detail"]
    assert said in done.out
    assert cell["probes"]["ran"] > 5


@pytest.mark.parametrize(
    ("model", "file", "flags", "status", "said"),
    [
        ("heads", "unused half", (), "mismatch", "output 'second'"),
        ("heads", "half head", (), "pass", ""),
        ("heads", "bfloat head", (), "pass", ""),
        ("heads", "bfloat input", (), "pass", ""),
        ("heads", "half head beside a wrong one", (), "mismatch", "output 'second'"),
        ("heads", "int8 head", (), "inconclusive", "the file is quantised"),
        ("heads", "int8 head", ("--min-snr", 30), "pass", ""),
        ("heads", "int8 head beside a wrong one", ("--min-snr", 30), "mismatch", "output 'second'"),
        ("heads", "softmax", (), "inconclusive", "--waive shares"),
        ("heads", "softmax", ("--waive", "first"), "inconclusive", "--waive shares"),
        ("heads", "softmax", ("--waive", "shares"), "pass", ""),
        ("heads", "dropout on", (), "mismatch", "Dropout that is still on"),
        ("heads", "dropout off", (), "pass", ""),
        ("found", "found", (), "inconclusive", "--waive found"),
        ("found", "found", ("--waive", "found"), "pass", ""),
        ("found", "only found", ("--waive", "found"), "inconclusive", "no value was compared"),
        ("noisy", "noisy first", (), "pass", ""),
        ("parts", "sequence", (), "pass", ""),
        ("parts", "wrong sequence", (), "mismatch", "output 'parts.0'"),
        ("choice", "choice int8", ("--min-snr", 10, "--probes", 0), "pass", ""),
        ("choice", "choice int8", ("--min-snr", 10), "inconclusive", "right on the examples, and not judged on"),
        ("summing", "merged", (), "pass", ""),
        ("summing", "wrong first step", (), "mismatch", "wrong at step 1"),
        ("summing", "merged", ("--probes", 0), "inconclusive", "where use_cache_branch is false"),
        ("first_step", "merged", (), "inconclusive", "where use_cache_branch is true"),
    ],
)
def test_each_output_is_judged_by_what_feeds_it_or_is_no_pass(judge, model, file, flags, status, said):
    done = judge(model, f"{file}.onnx", *flags)
    assert (done.cell()["status"], done.code) == (status, int(status != "pass")), done.cell()["detail"]
    assert said in done.cell()["detail"]


def test_the_axes_to_probe_are_the_files(judge):
    assert "wrong from 513" in judge("window", "window.onnx").cell()["detail"]
    fixed = judge("window", "fixed window.onnx")
    assert fixed.cell()["probes"]["fixed"] == {"x": [0, 1, 2]}
    sizes = judge("net", "net.onnx", "--runtime", "tvm").cell()["probes"]["sizes"]
    assert sizes["image"][0] == sizes["scale"][0] != [2]


def test_an_ambiguous_pairing_is_refused_until_it_is_told(judge, files):
    refused = judge("net", "lone output.onnx")
    assert refused.code == 2
    assert "--bind d=logits" in refused.err
    assert judge("net", "lone output.onnx", "--bind", "d=logits").cell()["status"] == "mismatch"
    assert "Did you mean 'features'?" in judge("net", "lone output.onnx", "--bind", "d=feature").err
    told = judge("net", "lone output.onnx", "--bind", "d=features")
    results = load(told.folder / PLAIN)
    assert told.code == files.harness(*shlex.split(rerun_in(results, results.cells[0]))[1:]).code == 0


@pytest.mark.parametrize(
    ("file", "party", "line", "node", "said"),
    [
        ("other head.onnx", "unknown", "# the head", "Gemm", "other weights than the model, first for head.bias"),
        ("other statistics.onnx", "unknown", "(image))", "Conv", "other weights than the model, first for conv.weight"),
        ("other slope.onnx", "exporter", "# the activation", "LeakyRelu", "computes something else"),
        ("other slope half.onnx", "exporter", "# the activation", "LeakyRelu", "computes something else"),
    ],
)
def test_explain_finds_where_a_file_parts_from_its_model(judge, file, party, line, node, said):
    cell = judge("net", file, command="explain").cell()
    assert cell["status"] == "mismatch"
    assert cell["blame"] == {"party": party, "node": node, "source": line_of(line)}
    assert said in cell["explanation"]["reason"]


def test_a_value_past_float16_is_no_pass_though_the_answer_is_right(judge):
    cell = judge("loud", "loud half.onnx").cell()
    assert (cell["status"], cell["cause"]) == ("mismatch", "a value is past float16's range")
    assert "the Mul node" in cell["detail"]


def test_a_quantised_file_is_judged_by_the_ratio_that_the_user_accepts(judge):
    unjudged = judge("layers", "layers int8.onnx")
    (loss,) = unjudged.cell()["losses"]
    assert (unjudged.cell()["status"], unjudged.code) == ("inconclusive", 1)
    assert 15 < loss["snr"] < 45
    assert all(words in unjudged.out for words in ("signal-to-noise ratio", "largest error", "cosine"))
    assert "top-1" not in unjudged.out
    for flag in unjudged.cell()["detail"].rpartition("it would pass ")[2].split(" or "):
        assert judge("layers", "layers int8.onnx", *flag.split()).code == 0
    assert judge("layers", "layers int8.onnx", "--min-snr", loss["snr"] + 1).cell()["status"] == "mismatch"
    assert judge("layers", "layers int8.onnx", "--min-snr", 10).code == 0
    assert judge("net", "other slope.onnx", "--min-snr", 0).cell()["status"] == "mismatch"


def test_explain_ranks_the_nodes_by_the_noise_that_they_add(judge):
    places = judge("layers", "layers int8.onnx", command="explain").cell()["explanation"]["places"]
    assert (places[0]["module"], places[0]["node"]) == ("layers.1", "MatMulInteger")
    assert len(places) > 1


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / "weights.bin").unlink(), "'weights.bin', which is missing"),
        (lambda folder: (folder / "weights.bin").write_bytes(b"1"), "which is truncated"),
        (lambda folder: (folder / "it.onnx").write_text("hello"), "not an ONNX file"),
        (lambda folder: (folder / "it.onnx").unlink(), "no such file"),
        (
            lambda folder: (folder / "it.onnx").write_bytes(
                (folder / "it.onnx").read_bytes().replace(b"weights.bin", b"../net.onnx")
            ),
            "must lie inside the file's own folder",
        ),
    ],
)
def test_a_damaged_file_is_refused(judge, files, tmp_path, damage, said):
    shutil.copy(files.folder / "weights apart.onnx", tmp_path / "it.onnx")
    shutil.copy(files.folder / "weights.bin", tmp_path)
    damage(tmp_path)
    done = judge("net", tmp_path / "it.onnx")
    assert done.code == 2
    assert said in done.err


def test_a_wrong_call_is_refused(judge, files):
    assert "it exports nothing" in judge("net", "net.onnx", "--opset", 17).err
    assert "Give one, as FILE.py:NAME" in files.harness("check", "models.py", "--onnx", "net.onnx").err


def test_the_python_api_takes_a_file(files):
    with files.entered():
        assert harness.check("models.py:net", onnx="lone output.onnx", bind={"d": "features"}, runtime="ort")
        assert not harness.check("models.py:net", onnx=Path("other head.onnx"), runtime="ort")
