"""`harness export` writes the file that passed, or nothing."""

import json
from pathlib import Path

import pytest

import harness

MODELS = Path(__file__).parent.parent / "models"
DESCRIBE = """
import json, sys, onnx
model = onnx.load(sys.argv[1])
names = [[value.name for value in side] for side in (model.graph.input, model.graph.output)]
print(json.dumps([*names, json.loads(model.metadata_props[-1].value)]))
"""
NET = f"{Path(__file__).with_name('models.py')}:net"


def test_the_file_is_whole_named_and_says_what_was_verified(project, python_of):
    done = project.harness("export", NET, "--out", "ship/my net.onnx", "--torch", "latest", "--runtime", "ort,tvm")
    assert done.code == 0, done.out + done.err
    assert [path.relative_to(project.folder).as_posix() for path in sorted(project.folder.rglob("*"))] == [
        "ship",
        "ship/my net.onnx",
    ]
    inputs, outputs, record = json.loads(python_of("onnx", "-c", DESCRIBE, project.folder / "ship/my net.onnx"))
    assert (inputs, outputs, record["exporter"]) == (["image", "scale"], ["logits", "features"], "dynamo")
    assert all(record["runtimes"][name]["probes"]["ran"] > 5 for name in ("ort", "tvm"))
    assert str(MODELS.parent).encode() not in (project.folder / "ship/my net.onnx").read_bytes()
    assert (
        project.harness("check", NET, "--onnx", "ship/my net.onnx", "--torch", "latest", "--runtime", "ort").code == 0
    )


def test_nothing_is_written_if_nothing_passes(project):
    earlier = project.write("model.onnx", "the last release")
    done = project.harness(
        "export", f"{MODELS / 'frozen.py'}:window", "--out", "model.onnx", "--torch", "1.12", "--runtime", "ort"
    )
    assert done.code == 1
    assert "wrong from 513" in done.out
    assert list(project.folder.iterdir()) == [earlier]
    assert earlier.read_text() == "the last release"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((NET, "--out", "."), "is a folder"),
        ((NET, "--out", NET.rpartition(":")[0]), "would overwrite models.py"),
        ((NET, "--out", "m.onnx", "--torch", "1.12,latest"), "give one torch"),
        ((NET.rpartition(":")[0], "--out", "m.onnx", "--torch", "1.12"), "Give one, as FILE.py:NAME"),
    ],
)
def test_a_wrong_call_is_refused(project, arguments, said):
    done = project.harness("export", *arguments)
    assert done.code == 2
    assert said in done.err


def test_the_api_and_the_fixture_export_and_judge_the_file(project, onnx_conforms):
    options = {"torch": "1.12", "runtime": "ort", "probes": 4}
    with project.entered():
        assert harness.export(NET, out="a.onnx", **options).files == [Path("a.onnx")]
        onnx_conforms.export("models.py:net", "b.onnx", **options)
        onnx_conforms("models.py:net", onnx="b.onnx", **options)
        with pytest.raises(pytest.fail.Exception, match="nothing was written"):
            onnx_conforms.export(f"{MODELS / 'frozen.py'}:sign", "c.onnx", **options)
