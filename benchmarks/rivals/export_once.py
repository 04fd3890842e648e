"""What people do today: export one model of `pretrained.py`, and compare its first example once."""

import sys

import onnxruntime
import pretrained
import torch

model, example, _ = getattr(pretrained, sys.argv[1])()
model.eval()
axes = {name: {0: "batch"} if value.dim() > 2 else {0: "batch", 1: "sequence"} for name, value in example.items()}
torch.onnx.export(model, (), "model.onnx", kwargs=example, input_names=list(example), dynamic_shapes=axes)
actual = onnxruntime.InferenceSession("model.onnx").run(None, {name: value.numpy() for name, value in example.items()})
for got, expected in zip(actual, model(**example).values(), strict=True):
    torch.testing.assert_close(torch.from_numpy(got), expected, rtol=1e-3, atol=1e-4)
