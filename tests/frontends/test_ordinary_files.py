"""Files as people have them: behind links, in another format or a later IR version, with unusual outputs."""

import os

import pytest

from harness.errors import UsageError
from harness.files import read_toml

MODELS = """
    import torch

    class Scaled(torch.nn.Module):
        def forward(self, x):
            return x * torch.arange(300.0)

    def scaled():
        return Scaled(), torch.randn(300)
"""
MAKE = """
import numpy as np, onnx, onnx.parser
model = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 17]> g (float[300] x) => (float[300] y) {y = Mul(x, w)}'
)
model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(300, dtype="f"), "w"))
model.ir_version = onnx.IR_VERSION + 1
onnx.save(model, "later.onnx")
open("unknown.onnx", "wb").write(model.SerializeToString() + bytes([0xF8, 0x07, 1]))  # field 127
model.ir_version = 8
onnx.save(model, "inner.onnx")
onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data")

import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = "converted.ort"
onnxruntime.InferenceSession("inner.onnx", options)
os.rename("converted.ort", "converted.onnx")
"""
QUICK = ("--torch", "1.12", "--probes", "2")


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    project.write("models.py", MODELS)
    python_of("ort", "-c", MAKE, cwd=project.folder)
    return project


def _snapshot(files, cache, shared):
    """Lay the file out as huggingface_hub does. It may keep a repository's blobs in a store that all share."""
    blobs, snapshot = cache / "models--a--b/blobs", cache / "models--a--b/snapshots/1/onnx"
    for name, blob in (("model.onnx", "aa11"), ("model.onnx.data", "bb22")):
        stored = cache / "blobs" / blob[:2] / blob if shared else blobs / blob
        for folder in (blobs, snapshot, stored.parent):
            folder.mkdir(parents=True, exist_ok=True)
        stored.write_bytes((files.folder / name).read_bytes())
        if shared:
            (blobs / blob).symlink_to(os.path.relpath(stored, blobs))
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    return snapshot / "model.onnx"


@pytest.mark.parametrize("layout", ["cache", "shared blobs", "hard links", "link to the graph"])
def test_linked_files_open_in_every_runtime(files, tmp_path, layout):
    path = tmp_path / "model.onnx"
    if layout == "hard links":
        for name in ("model.onnx", "model.onnx.data"):
            os.link(files.folder / name, tmp_path / name)
    elif layout == "link to the graph":
        path.symlink_to(files.folder / "model.onnx")
    else:
        path = _snapshot(files, tmp_path, shared=layout == "shared blobs")
    done = files.harness("check", "models.py", "--onnx", path, "--runtime", "ort,tvm,reference", "--no-cache", *QUICK)
    assert (done.code, done.values("status")) == (0, {"pass"})


def test_a_file_of_the_cache_is_repaired_and_its_blobs_are_not_overwritten(files, tmp_path):
    path = _snapshot(files, tmp_path, shared=False)
    assert files.harness("repair", path, "--out", tmp_path / "out.onnx", "--runtime", "ort").code == 0
    assert (tmp_path / "out.onnx.data").read_bytes() == (files.folder / "model.onnx.data").read_bytes()
    done = files.harness("repair", path, "--out", path.with_name("model.onnx.data").resolve(), "--runtime", "ort")
    assert (done.code, "never touched" in done.err) == (2, True)


def test_a_blob_that_leads_out_of_the_cache_is_refused(files, tmp_path):
    path = _snapshot(files, tmp_path, shared=False)
    blob = path.with_name("model.onnx.data").resolve()
    blob.unlink()
    blob.symlink_to(files.folder / "model.onnx.data")
    done = files.harness("check", "models.py", "--onnx", path, *QUICK)
    assert (done.code, "own folder" in done.err) == (2, True)


@pytest.mark.parametrize("command", [("check", "models.py", *QUICK, "--onnx"), ("repair", "--out", "out.onnx")])
@pytest.mark.parametrize(("name", "said"), [("converted.onnx", "ORT format"), ("model.onnx", "external_data=False")])
def test_a_refusal_names_the_next_step(files, tmp_path, command, name, said):
    (tmp_path / name).write_bytes((files.folder / name).read_bytes())
    done = files.harness(*command, tmp_path / name, "--runtime", "ort")
    assert done.code == 2
    assert said in " ".join(done.err.split())


def test_a_later_ir_version_is_lowered_unless_the_file_uses_it(files):
    done = files.harness("repair", "later.onnx", "--out", "lowered.onnx", "--runtime", "ort")
    assert (done.code, "-> IR version" in done.out) == (0, True)
    done = files.harness("repair", "unknown.onnx", "--out", "lost.onnx", "--runtime", "ort")
    assert (done.code, "would lose them" in " ".join(done.out.split())) == (1, True)


MIXED = """
import sys, ml_dtypes, numpy as np, onnx, onnx.parser
sys.path.insert(0, sys.argv[1])
from harness.workers import runtimes
from harness.workers.onnx import running
onnx.save(onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 18]>
    g (bfloat16[2] x) => (seq(float[2]) s, bfloat16[2] b, optional(float[2]) none, optional(float[2]) some) {
        f = Cast<to = 1>(x)  n = Neg(f)  s = SequenceConstruct(f, n)  b = Cast<to = 16>(n)
        none = Optional<type = float[2]>()  some = Optional(f)
    }'''), "mixed.onnx")
feeds = {"x": np.array([1, 2], ml_dtypes.bfloat16)}
for name, options in (("ort", {}), ("ort_c", {"library": ""})):
    outputs = running.flat(runtimes.imported(name).load("mixed.onnx", feeds, **options)(feeds))
    print([(output.dtype.name, int(output[1])) for output in outputs])
"""


def test_ort_gives_bfloat16_beside_sequences_and_optionals(python_of, tmp_path, pytestconfig):
    printed = python_of("ort", "-c", MIXED, pytestconfig.rootpath, cwd=tmp_path)
    assert printed.splitlines() == [str([("float32", 2), ("float32", -2), ("bfloat16", -2), ("float32", 2)])] * 2


def test_toml_1_1_is_read(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text('[tool]\nharness = {\n    probes = 3,  # few\n    out = "\\x41",\n}\n')
    assert read_toml(path, dict) == {"tool": {"harness": {"probes": 3, "out": "A"}}}
    path.write_text("a = {\n  b = 1,\n  b = 2,\n}\n")
    with pytest.raises(UsageError, match=r"pyproject\.toml"):
        read_toml(path, dict)
