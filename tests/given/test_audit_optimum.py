"""`harness audit` on optimum's own exporter, unchanged."""

import pytest

pytestmark = pytest.mark.pretrained
MODELS = ["google-t5/t5-small", "openai/whisper-tiny"]
FLAGS = ("--torch", "latest", "--with", "optimum-onnx,onnxruntime")
PLAIN = ["out/encoder_model.onnx", "out/decoder_model.onnx", "out/decoder_with_past_model.onnx"]
SPOILING = """
    import math, runpy
    import onnx
    from onnx import numpy_helper

    runpy.run_module("optimum.exporters.onnx", run_name="__main__")
    model = onnx.load("out/encoder_model.onnx")
    read = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    weight = max((one for one in model.graph.initializer if one.name in read), key=lambda one: math.prod(one.dims))
    weight.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(weight), weight.name))
    onnx.save(model, "out/encoder_model.onnx")
"""


@pytest.mark.parametrize("model", MODELS)
def test_its_export_passes(project, model):
    done = project.harness("audit", *FLAGS, "-m", "optimum.exporters.onnx", "--", "--model", model, "out")
    assert [(cell["case"], cell["detail"]) for cell in done.cells() if cell["status"] != "pass"] == []
    assert sorted(cell["case"] for cell in done.cells(exporter="torchscript")) == sorted(PLAIN)
    assert any("decoder_model_merged.onnx" in cell["case"] for cell in done.cells(exporter="file"))
    assert done.code == 0


@pytest.mark.parametrize("model", MODELS)
def test_one_changed_weight_fails_its_file(project, model):
    script = project.write("spoiling.py", SPOILING)
    done = project.harness("audit", *FLAGS, "--probes", "0", script, "--", "--model", model, "out")
    failed = [(cell["case"], cell["exporter"], cell["status"]) for cell in done.cells() if cell["status"] != "pass"]
    assert failed == [("out/encoder_model.onnx", "file", "mismatch")]
    assert done.code == 1
