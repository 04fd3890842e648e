"""Export ResNet-18 into the current folder, with the inputs and outputs that `polygraphy run` is to compare."""

import sys

import torch
from polygraphy.comparator import RunResults
from polygraphy.json import save_json
from resnets import sound

model, x = sound()
dynamo = sys.argv[1] == "dynamo"
torch.onnx.export(model.eval(), (x,), "model.onnx", input_names=["x"], output_names=["y"], dynamo=dynamo)
save_json([{"x": x.numpy()}], "inputs.json")
eager = RunResults()
eager.add([{"y": model(x).detach().numpy()}], runner_name="eager")
eager.save("eager.json")
