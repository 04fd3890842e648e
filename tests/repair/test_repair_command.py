"""`harness repair` as its user runs it."""

import json

import pytest

DESCRIBE = """
import json, sys, onnx
model = onnx.load(sys.argv[1], load_external_data=False)
print(json.dumps({
    "interface": [onnx.printer.to_text(model.graph).splitlines()[0]],
    "notes": [model.doc_string, model.graph.doc_string, model.model_version, model.graph.node[-1].doc_string],
    "metadata": {each.key: each.value for each in model.metadata_props},
    "external": [each.name for each in model.graph.initializer if each.external_data],
    "weights": [each.raw_data.hex() for each in onnx.load(sys.argv[1]).graph.initializer],
}))
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_names_axes_metadata_and_external_weights_survive(files, with_onnx):
    before = contents(files.folder / "models")
    done = files.harness("repair", "models/external.onnx", "--out", "new folder/the result.onnx")
    assert done.code == 0, done.out + done.err
    assert "1 x ATen linear -> " in done.out
    assert "Proven in ort and tvm" in done.out
    assert "'batch' was proven at size 3, 4 and 7" in done.out
    assert contents(files.folder / "models") == before
    assert {path.name for path in done.folder.parent.iterdir()} == {"the result.onnx", "the result.onnx.data"}
    old, new = (
        json.loads(with_onnx(files.folder, "-c", DESCRIBE, path)) for path in ("models/external.onnx", done.folder)
    )
    assert old["external"] == ["w"]
    assert new == old


def test_a_refusal_is_status_1_and_leaves_an_earlier_output_alone(files):
    earlier = files.write("earlier.onnx", "kept")
    done = files.harness("repair", "models/touches_files.onnx", "--out", earlier, "--runtime", "ort")
    assert (done.code, earlier.read_text()) == (1, "kept")
    assert "ATen from_file" in done.out
    assert not list(files.folder.rglob("written by the graph"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("notes.txt", "--out", "out.onnx"), "not an ONNX file"),
        (("absent.onnx", "--out", "out.onnx"), "does not exist"),
        (("models/random.onnx", "--out", "models/../models/random.onnx"), "never touched"),
        (("models/random.onnx", "--out", "models"), "is a folder"),
        (("models/random.onnx", "--out", "out.onnx", "--runtime", "tmv"), "Did you mean 'tvm'"),
    ],
)
def test_a_wrong_call_is_status_2_and_writes_nothing(files, arguments, said):
    files.write("notes.txt", "These are no weights.\n")
    before = contents(files.folder)
    done = files.harness("repair", *arguments)
    assert (done.code, contents(files.folder)) == (2, before)
    assert said in done.err
