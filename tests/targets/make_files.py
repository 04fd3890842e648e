"""Writes the graphs that test_targets.py compares. It runs beside ONNX Runtime."""

import numpy as np
import onnx
from onnx import numpy_helper, parser
from onnxruntime.quantization import quantize_dynamic

HEAD = '<ir_version: 9, opset_import: ["" : 18]>'
weights = np.random.default_rng(0).uniform(0.5, 1, (256, 8)).astype(np.float32)
linear = parser.parse_model(HEAD + "g (float[4, 256] x) => (float[4, 8] y) { y = MatMul(x, w) }")
linear.graph.initializer.append(numpy_helper.from_array(weights, "w"))
onnx.save(linear, "linear.onnx")
quantize_dynamic("linear.onnx", "int8.onnx")
onnx.save(linear, "apart.onnx", save_as_external_data=True, location="apart.weights")
half = parser.parse_model(HEAD + "g (float16[16, 1024] x) => (float16[16, 32] y) { y = MatMul(x, w) }")
half.graph.initializer.append(
    numpy_helper.from_array(np.random.default_rng(2).normal(0, 0.03, (1024, 32)).astype(np.float16), "w")
)
onnx.save(half, "half.onnx")
np.savez("half.npz", x=np.random.default_rng(3).normal(0, 1, (16, 1024)).astype(np.float16))
half.graph.initializer[0].CopyFrom(
    numpy_helper.from_array(numpy_helper.to_array(half.graph.initializer[0]) * np.float16(1.2), "w")
)
onnx.save(half, "other half.onnx")
np.savez("inputs.npz", x=np.random.default_rng(1).random((4, 256), np.float32))
onnx.save(parser.parse_model(HEAD + "g (float[3] x) => (seq(float) y) { y = SequenceConstruct(x, x) }"), "list.onnx")
