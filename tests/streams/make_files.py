"""Write the files of models.py: `export` in a torch environment, then `convert` in ORT's."""

import sys


def export():
    import models
    import torch

    for function, inputs, outputs in (
        (models.loudness, ["x", "state"], ["y", "next_state"]),
        (models.chaos, ["x", "state"], ["y", "next_state"]),
        (models.lstm, ["x", "h", "c"], ["y", "hn", "cn"]),
    ):
        torch.manual_seed(0)
        model, example = function()
        path = f"{function.__name__}.onnx"
        torch.onnx.export(model.eval(), example, path, input_names=inputs, output_names=outputs, dynamo=False)


def convert():
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    for name in ("loudness", "chaos", "lstm"):
        onnx.save(convert_float_to_float16(onnx.load(f"{name}.onnx")), f"{name} half.onnx")
    onnx.save(convert_float_to_float16(onnx.load("loudness.onnx"), keep_io_types=True), "half inside.onnx")


if __name__ == "__main__":
    {"export": export, "convert": convert}[sys.argv[1]]()
