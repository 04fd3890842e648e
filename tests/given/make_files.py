"""Write the files of models.py as their users would: `export` in a torch environment, then `convert` in ORT's."""

import sys


def export():
    import models
    import torch

    def write(function, name, change=None, **options):
        torch.manual_seed(0)
        model, example = function()
        with torch.no_grad():
            (change or id)(model)
        example = example if isinstance(example, tuple) else (example,)
        torch.onnx.export(model.eval(), example, name, **{"dynamo": False, **options})

    def other_head(model):
        model.head.bias[3] += 0.5

    batch = {0: "batch"}
    named = {
        "input_names": ["image", "scale"],
        "output_names": ["logits", "features"],
        "dynamic_axes": {"image": batch, "scale": batch},
    }
    write(models.net, "net.onnx", **named)
    write(models.net, "external.onnx", dynamo=True, external_data=True, output_names=["logits", "features"])
    write(models.net, "unnamed.onnx", input_names=["a", "b"], output_names=["c", "d"])
    write(models.net, "other head.onnx", other_head, **named)
    write(models.net, "other statistics.onnx", lambda model: model.norm.running_var.mul_(2), **named)
    write(models.net, "other slope.onnx", lambda model: setattr(model, "slope", 0.2), **named)
    write(models.window, "window.onnx", input_names=["x"], dynamic_axes={"x": {1: "length"}})
    write(models.window, "fixed window.onnx")
    write(models.loud, "loud.onnx")
    write(models.layers, "layers.onnx", input_names=["x"], dynamic_axes={"x": batch})


def convert():
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.float16 import convert_float_to_float16

    for name in ("net", "loud", "other slope"):
        onnx.save(convert_float_to_float16(onnx.load(f"{name}.onnx")), f"{name} half.onnx")
    onnx.save(convert_float_to_float16(onnx.load("net.onnx"), keep_io_types=True), "net half inside.onnx")
    # With the full range, the products saturate on an x86 processor that lacks VNNI.
    quantize_dynamic("layers.onnx", "layers int8.onnx", reduce_range=True)
    onnx.utils.extract_model("net.onnx", "features.onnx", ["image", "scale"], ["features"])
    onnx.utils.extract_model("unnamed.onnx", "lone output.onnx", ["a", "b"], ["d"])
    model = onnx.load("net.onnx")
    model.graph.input.reverse()
    model.graph.output.reverse()
    onnx.save(model, "reversed.onnx")
    onnx.save(model, "weights apart.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)


globals()[sys.argv[1]]()
