"""Scores that a static quantiser puts on the scale of the boxes beside them."""

import pytest

MODELS = """
import torch
from torch import nn


class Detector(nn.Module):
    def __init__(self, turned):
        super().__init__()
        self.features, self.head, self.turned = nn.Conv2d(3, 8, 3, 2), nn.Conv2d(8, 6, 3, 2), turned

    def forward(self, images):
        cells = self.head(self.features(images).relu()).flatten(2).sigmoid()
        joined = torch.cat([cells[:, :4] * 512, cells[:, 4:]], 1)
        return joined.transpose(1, 2) if self.turned else joined


def planes():
    return Detector(False), torch.rand(1, 3, 48, 48)


def rows():
    return Detector(True), torch.rand(1, 3, 48, 48)
"""
EXPORT = """
import models, torch
for name in ("planes", "rows"):
    torch.manual_seed(0)
    model, images = getattr(models, name)()
    torch.onnx.export(model.eval(), (images,), f"{name}.onnx", input_names=["images"], dynamo=False)
"""
QUANTISE = """
import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

class Images(CalibrationDataReader):
    def __init__(self):
        self.left = iter(np.random.default_rng(0).random((8, 1, 3, 48, 48), np.float32))

    def get_next(self):
        return next(({"images": images} for images in self.left), None)

for name, made, excluded in [("planes", "planes8", []), ("rows", "rows8", []), ("planes", "spared", ["/Concat_1"])]:
    quantize_static(f"{name}.onnx", f"{made}.onnx", Images(), nodes_to_exclude=excluded, reduce_range=True)
"""
FLAGS = ("--torch", "latest", "--runtime", "ort", "--min-snr", "30", "--probes", "4")


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    project.write("models.py", MODELS)
    python_of("latest", "-c", EXPORT, cwd=project.folder)
    python_of("ort", "-c", QUANTISE, cwd=project.folder)
    return project


@pytest.mark.parametrize(("model", "axis"), [("planes", 1), ("rows", 2)])
def test_the_channels_are_named_and_the_node_that_loses_them_comes_first(files, model, axis):
    cell = files.harness("explain", f"models.py:{model}", "--onnx", f"{model}8.onnx", *FLAGS).cell()
    assert cell["status"] == "mismatch"
    assert f"channels 4 to 5 of axis {axis}" in cell["detail"]
    assert cell["losses"][0]["channels"]["whole_snr"] > 30
    assert cell["explanation"]["places"][0]["node_name"] == "/Concat_1"


def test_the_file_passes_once_that_node_is_excluded(files):
    done = files.harness("check", "models.py:planes", "--onnx", "spared.onnx", *FLAGS)
    assert done.code == 0, done.out
