"""A graph and its weights are put in place together, and no other weights are replaced."""

import os

import pytest

from harness.errors import UsageError
from harness.graphs import writing
from harness.graphs.file import GraphFile


@pytest.fixture
def out(tmp_path):
    (tmp_path / "ship").mkdir()
    (tmp_path / "ship/m.onnx").write_text("old graph that reads m.onnx.2.data")
    (tmp_path / "ship/m.onnx.data").write_text("another model's weights")
    return tmp_path / "ship/m.onnx"


def made_for(out):
    folder, name = out.parent.parent, writing.sidecar_name(out)
    (folder / "graph").write_text("new graph")
    (folder / name).write_text("new weights")
    return GraphFile(folder / "graph", None, {name: ""})


def contents(out):
    return {path.name: path.read_text() for path in out.parent.iterdir()}


def test_weights_take_a_name_that_nothing_has_or_reads(out):
    assert writing.write(made_for(out), out, []) == [out, out.with_name("m.onnx.3.data")]
    assert contents(out) == {
        "m.onnx": "new graph",
        "m.onnx.data": "another model's weights",
        "m.onnx.3.data": "new weights",
    }


def test_a_file_that_appears_meanwhile_stays(out):
    graph = made_for(out)
    out.with_name("m.onnx.3.data").write_text("just written")
    before = contents(out)
    with pytest.raises(UsageError, match="never replaced"):
        writing.write(graph, out, [])
    assert contents(out) == before


@pytest.mark.parametrize(("name", "is_done"), [("m.onnx.3.data", False), ("m.onnx", True)])
def test_an_interruption_leaves_the_old_pair_or_the_new(out, monkeypatch, name, is_done):
    graph, before, rename = made_for(out), contents(out), os.replace

    def interrupted(source, target):
        rename(source, target)
        if target.name == name:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        writing.write(graph, out, [])
    assert contents(out) == ({**before, "m.onnx": "new graph", "m.onnx.3.data": "new weights"} if is_done else before)
