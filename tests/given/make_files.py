"""Write the files of models.py as their users would: `export` in a torch environment, then the rest in ORT's."""

import sys


def export():
    import models
    import torch

    def write(function, name, change=None, **options):
        torch.manual_seed(0)
        model, example = function()[:2]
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
    write(models.heads, "heads.onnx", input_names=["x"], output_names=["first", "second"])
    write(models.found, "found.onnx", output_names=["scores", "found"])
    write(models.noisy, "noisy.onnx", output_names=["plain", "noisy"])
    write(models.parts, "parts.onnx", output_names=["total", "a", "b"])
    write(models.choice, "choice.onnx", input_names=["x"], output_names=["scores", "best"], dynamic_axes={"x": batch})


def edit():
    import contextlib

    import ml_dtypes
    import numpy as np
    import onnx
    from onnx import TensorProto as Types
    from onnx import helper, numpy_helper
    from onnxruntime.quantization import quantize_dynamic

    @contextlib.contextmanager
    def edited(source, target):
        model = onnx.load(f"{source}.onnx")
        yield model.graph
        onnx.save(model, f"{target}.onnx")

    def store(graph, name, change, *nodes):
        """Store a weight in another form, from which these nodes compute it."""
        weight = next(one for one in graph.initializer if one.name == name)
        weight.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(weight)), "stored" if nodes else name))
        for node in reversed(nodes):
            graph.node.insert(0, node)

    def slightly_wrong(graph):
        store(graph, "second.weight", lambda values: values * np.float32(1.0005))

    widening = helper.make_node("Cast", ["stored"], ["first.weight"], to=Types.FLOAT)
    with edited("heads", "unused half") as graph:
        slightly_wrong(graph)
        graph.initializer.append(numpy_helper.from_array(np.full(1, 0.1, np.float16), "unused"))
    for name, dtype in (("half", np.float16), ("bfloat", ml_dtypes.bfloat16)):
        with edited("heads", f"{name} head") as graph:
            store(graph, "first.weight", lambda values, dtype=dtype: values.astype(dtype), widening)
    with edited("heads", "bfloat input") as graph:
        graph.input[0].name, graph.input[0].type.tensor_type.elem_type = "narrow", Types.BFLOAT16
        graph.node.insert(0, helper.make_node("Cast", ["narrow"], ["x"], to=Types.FLOAT))
    with edited("heads", "int8 head") as graph:
        graph.initializer.append(numpy_helper.from_array(np.float32(1 / 500), "step"))
        scaling = helper.make_node("DequantizeLinear", ["stored", "step"], ["first.weight"])
        store(graph, "first.weight", lambda values: np.round(values * 500).astype(np.int8), scaling)
    for name in ("half head", "int8 head"):
        with edited(name, f"{name} beside a wrong one") as graph:
            slightly_wrong(graph)
    with edited("heads", "softmax") as graph:
        graph.node.append(helper.make_node("Softmax", ["first"], ["shares"], axis=0))
        graph.output.append(helper.make_tensor_value_info("shares", Types.FLOAT, [4, 8]))
    with edited("found", "only found") as graph:
        del graph.output[0]
    with edited("noisy", "noisy first") as graph:
        graph.output.reverse()
    for name, order in (("sequence", ["a", "b"]), ("wrong sequence", ["b", "a"])):
        with edited("parts", name) as graph:
            del graph.output[1:]
            graph.node.append(helper.make_node("SequenceConstruct", order, ["parts"]))
            graph.output.insert(0, helper.make_tensor_sequence_value_info("parts", Types.FLOAT, None))
    for name, is_on in (("dropout on", True), ("dropout off", False)):
        with edited("heads", name) as graph:
            graph.initializer.extend(map(numpy_helper.from_array, (np.float32(0.1), np.array(is_on)), "rt"))
            graph.node[0].output[0] = "hidden"
            graph.node.append(helper.make_node("Dropout", ["hidden", "r", "t"], ["dropped"]))
            graph.node.append(helper.make_node("Max", ["dropped", "dropped"], ["first"]))
    quantize_dynamic("choice.onnx", "choice int8.onnx", reduce_range=True)
    merged = """
        <ir_version: 8, opset_import: ["" : 17]>
        merged (float[n, 1] x, float[n, t] past, bool[1] use_cache_branch) => (float[n] y, float[n, u] present) {{
            y, present = If (use_cache_branch) <
                then_branch = later () => (float[n] a, float[n, u] b) {{
                    b = Concat <axis = 1> (past, x)
                    one = Constant <value_ints = [1]> ()
                    a = ReduceSum <keepdims = 0> (b, one)
                }},
                else_branch = first () => (float[n] c, float[n, u] d) {{
                    d = {} (x)
                    c = ReduceMax <keepdims = 0, axes = [1]> (d)
                }}>
        }}"""
    for name, operator in (("merged", "Identity"), ("wrong first step", "Neg")):
        onnx.save(onnx.parser.parse_model(merged.format(operator)), f"{name}.onnx")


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


for step in sys.argv[1:]:
    globals()[step]()
