"""Save the inputs and outputs of ResNet-18 for `polygraphy run`, and export it if an exporter is named."""

import sys

import torch
from polygraphy.comparator import RunResults
from polygraphy.json import save_json
from resnets import sound

torch.manual_seed(0)  # as the harness does, so that both sides have the same weights
model, x = sound()
model.eval()
for exporter in sys.argv[1:]:
    torch.onnx.export(model, (x,), "model.onnx", input_names=["x"], output_names=["y"], dynamo=exporter == "dynamo")
save_json([{"x": x.numpy()}], "inputs.json")
eager = RunResults()
eager.add([{"y": model(x).detach().numpy()}], runner_name="eager")
eager.save("eager.json")
