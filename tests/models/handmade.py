"""Writes ONNX files that no exporter would, into the current folder. It runs in the `onnx` environment."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

HEADER = '<ir_version: 8, opset_import: ["": 13, "org.pytorch.aten": 1, "local": 1, "custom": 1]>'
GRAPHS = {
    "old_fallback": """<ir_version: 3, opset_import: ["": 9]>
        g (float[batch, 4, 3] x, float[4] w, float[4] b) => (float[1, 4, 3] y)
        <float[4] w = {1, -2, 3, 4}, float[4] b = {0.5, 0, -1, 2}> {
            normed = ATen <operator = "group_norm", num_groups = 2, eps = 0.1, cudnn_enabled = 1> (x, w, b)
            y = Clip <min = -1.0, max = 3.0> (normed)
        }""",
    "in_subgraphs": """g (float[3] x) => (float[3] y) {
        total = ReduceSum <keepdims = 0> (x)
        limit = Constant <value = float {1000}> ()
        huge = Greater (total, limit)
        y = If (huge) <
            then_branch = a () => (float[3] rare) { rare = org.pytorch.aten.tanh (x) },
            else_branch = b () => (float[3] usual) { usual = org.pytorch.aten.ATen <operator = "sigmoid"> (x) }>
        }""",
    "in_a_loop": """g (float[3] x) => (float[3] y) {
        turns = Constant <value = int64 {3}> ()
        y = Loop (turns, , x) <body = a (int64 i, bool go, float[3] before) => (bool on, float[3] after) {
            on = Identity (go)
            after = org.pytorch.aten.sin (before)
        }>
        }""",
    "tvm_refuses": """g (float[1, 1, 4, 4] x) => (float[1, 1, 2, 2] y) {
            pooled, unused = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
            half = Constant <value_float = 0.5> ()
            y = local.scale (pooled, half)
        }
        <domain: "local", opset_import: ["": 13]> scale (a, b) => (c) { c = Mul (a, b) }""",
    "touches_files": """g (float[3] x) => (float[3] y) {
        name = Constant <value_string = "written by the graph"> ()
        saved = org.pytorch.aten.save (x, name)
        read = ATen <operator = "from_file", filename = "written by the graph", shared = 1, size = 3> ()
        y = Sum (read, saved)
        }""",
    "no_translation": "g (float[3] x) => (float[3] y) { y = org.pytorch.aten.special_airy_ai (x) }",
    "power": "g (float[40] x, float[40] e) => (float[40] y) { y = org.pytorch.aten.pow (x, e) }",
    "loses_nan": """g (float[3] x) => (float[3] y, float[3] z) {
        y = org.pytorch.aten.relu (x)
        z = org.pytorch.aten.hardsigmoid (x)
        }""",
    "overflows": "g (float[3] x) => (float[3] y) { y = org.pytorch.aten.logaddexp2 (x, x) }",
    "foreign": "g (float[3] x) => (float[3] y) { y = custom.Mystery (x) }",
    "random": "g (float[3] x) => (float[3] y) { y = org.pytorch.aten.rand_like (x) }",
    "takes_text": """g (float[3] x, string[2] words) => (float[3] y, string[2] same) {
        y = org.pytorch.aten.sin (x)
        same = Identity (words)
        }""",
    "only_nan": """g (float[3] x) => (float[3] y) {
        e = Exp (x)
        n = Neg (e)
        y = org.pytorch.aten.log (n)
        }""",
    "one_size": """g (float[n] x) => (float[5, 7] y) {
        shape = Constant <value = int64[2] {5, 7}> ()
        y = org.pytorch.aten.view (x, shape)
        }""",
    "external": """g (float[batch, 40] x) => (float[batch, 30] y) {
        hidden = org.pytorch.aten.linear (x, w)
        y = Relu (hidden)
        }""",
}


def parsed(text):
    return parser.parse_model(text if text.startswith("<") else HEADER + text)


def external(name, location):
    model = parsed(GRAPHS["external"])
    weight = numpy_helper.from_array(np.random.RandomState(0).randn(30, 40).astype(np.float32), "w")
    with open("weights.bin", "wb") as stream:
        stream.write(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, location, 0, len(weight.raw_data))
    weight.ClearField("raw_data")
    model.graph.initializer.append(weight)
    model.doc_string, model.graph.doc_string, model.model_version = "the model's notes", "the graph's notes", 7
    model.graph.node[1].doc_string = "a node's notes"
    onnx.helper.set_model_props(model, {"licence": "the owner's"})
    write(name, model)


def sparse():
    model = parsed("g (float[3] x) => (float[3] y) { y = Add (x, c) }")
    values, places = numpy_helper.from_array(np.float32([5]), "c"), numpy_helper.from_array(np.int64([1]))
    constant = onnx.helper.make_sparse_tensor(values, places, [3])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], sparse_value=constant))
    write("sparse", model)


def external_constant():
    model = parsed("g (float[3] x) => (float[3] y) { s = Add (x, c)  y = org.pytorch.aten.tanh (s) }")
    constant = numpy_helper.from_array(np.float32([1, 0, -1]), "c")
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], value=constant))
    options = {"location": "constant.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, "external_constant.onnx", save_as_external_data=True, **options)


def write(name, model):
    with open(f"{name}.onnx", "wb") as stream:
        stream.write(model.SerializeToString())


if __name__ == "__main__":
    for name, text in GRAPHS.items():
        write(name, parsed(text))
    sparse()
    external_constant()
    external("external", "weights.bin")
    external("escaping", "../weights.bin")
    external("linked", "link.bin")
    external("weightless", "absent.bin")
