"""Writes the graphs and recordings that test_compare_command.py compares. It runs beside ONNX Runtime."""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

random = np.random.default_rng(0)
WEIGHTS = {"w": random.normal(0, 0.3, (32, 32)), "b": random.normal(0, 1, 32), "v": random.normal(0, 0.3, (32, 8))}
NET = "(float[n, t, 32] x) => (float[n, t, 8] y, float[n, t, 32] h)"
START, END = "p = MatMul(x, w)\n q = Add(p, b)\n", "h = Relu(q)\n y = MatMul(h, v)"


def save(name, signature, body, **weights):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> net {signature} {{\n{body}\n}}')
    for key, value in {**WEIGHTS, **weights}.items():
        if any(key in node.input for node in model.graph.node):
            value = np.asarray(value)
            value = value.astype(np.float32) if value.dtype.kind == "f" else value
            model.graph.initializer.append(numpy_helper.from_array(value, key))
    for node in model.graph.node:
        node.name = f"to_{node.output[0]}"
    onnx.save(model, f"{name}.onnx")
    return model


def record(name, file, calls, change=lambda number, outputs: outputs, named=True):
    session = onnxruntime.InferenceSession(f"{file}.onnx")
    for number, feeds in enumerate(calls):
        folder = Path(name, f"test_data_set_{number}")
        folder.mkdir(parents=True)
        outputs = zip(
            [output.name for output in session.get_outputs()], change(number, session.run(None, feeds)), strict=True
        )
        for side, values in (("input", feeds.items()), ("output", outputs)):
            for at, (key, value) in enumerate(values):
                write = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
                (folder / f"{side}_{at}.pb").write_bytes(write(value, key if named else "").SerializeToString())


net = save("net", NET, START + END)
onnx.save(convert_float_to_float16(net), "half.onnx")
quantization.quantize_dynamic("net.onnx", "int8.onnx", reduce_range=True)
rescaled = "s = Mul(x, three)\n p = MatMul(s, w)\n q = Add(p, b)\n"
save("rescaled", NET, rescaled + END, three=3.0, w=WEIGHTS["w"] / 3)
save("rescaled leaky", NET, rescaled + END.replace("Relu", "LeakyRelu"), three=3.0, w=WEIGHTS["w"] / 3)
save("other bias", NET, START + END, b=WEIGHTS["b"] * 1.001)
save("clipped", NET, START + "c = Min(q, most)\n" + END.replace("(q)", "(c)"), most=40.0)
long = "size = Shape<start=1, end=2>(x)\n far = Greater(size, limit)\n c = Where(far, p, q)\n"
save("long", NET, START + long + END.replace("(q)", "(c)"), limit=512)
save("long by one", NET, START + long + END.replace("(q)", "(c)"), limit=513)
save("fixed", NET.replace("[n, t, 32] x", "[3, t, 32] x"), START + END)
save("reordered", "(float[n, t, 32] data) => (float[n, t, 32] h, float[n, t, 8] y)", START.replace("(x", "(data") + END)
save("fewer", "(float[n, t, 32] x) => (float[n, t, 8] y)", START + END)
save("more", NET[:-1] + ", float[n, t, 8] shares)", START + END + "\n shares = Softmax(y)")
on = "d = Dropout(q, ratio, on)\n"
save("rare dropout", NET, START + on + END.replace("(q)", "(d)"), ratio=1e-9, on=True)
save("random", "(float[2] x) => (float[2] y)", "r = RandomNormalLike(x)\n y = Add(x, r)")
save("lookup", "(int64[n] ids) => (float[n, 32] y)", "y = Gather(w, ids)")
save(
    "other last row",
    "(int64[n] ids) => (float[n, 32] y)",
    "y = Gather(w, ids)",
    w=WEIGHTS["w"] * (np.arange(32) < 31)[:, None],
)
for name, action in (("upper", "UPPER"), ("lower", "LOWER")):
    save(
        name,
        "(string[n] x) => (string[n] y)",
        f'y = StringNormalizer<case_change_action="{action}", locale="C.UTF-8">(x)',
    )
save("insert", "(seq(float[n]) s, float[n] x) => (seq(float[n]) y)", "y = SequenceInsert(s, x)")
save("insert first", "(seq(float[n]) s, float[n] x) => (seq(float[n]) y)", "y = SequenceInsert(s, x, at)", at=0)

loop = """n = Shape<end=1>(x)
    count = Squeeze(n)
    last, y = Loop(count, on, zeros) <body = step (int64 at, bool go, float[4] sum)
        => (bool again, float[4] next, float[4] kept) {
        again = Identity(go)  row = Gather(x, at)  next = Add(sum, row)  kept = Identity(next)
    }>"""
save("loop", "(float[n, 4] x) => (float[n, 4] y)", loop, on=True, zeros=np.zeros(4))
product = "n = Shape<end=1>(x)\n s = Concat<axis=0>(n, n)\n o = Expand(one, s)\n"
product += "l = Trilu<upper=0>(o)\n y = MatMul(l, x)"
save("product", "(float[n, 4] x) => (float[n, 4] y)", product, one=1.0)
split = "d = Add(x, x)\n parts = SplitToSequence(d, two)\n y = ReduceSum<keepdims=0>(x, first)"
save("split", "(float[n, 3] x) => (seq(float[m, 3]) parts, float[3] y)", split, two=2, first=[0])

calls = [{"x": random.normal(size=(2, 3 + number, 32)).astype(np.float32)} for number in range(12)]
record("recorded", "net", calls)
record("unnamed", "net", calls, named=False)
record("from rescaled", "rescaled", calls)
record("one wrong", "net", calls, lambda number, outputs: [outputs[0] * (-1 if number == 10 else 1), outputs[1]])
record("others", "net", calls[:3])
record("words", "upper", [{"x": np.array(["ab", "Grüße", "c"], object)}])
record("lists", "insert", [{"s": [np.ones(2, np.float32)] * count, "x": np.zeros(2, np.float32)} for count in (1, 3)])
Path("my inputs").mkdir()
for number, feeds in enumerate(calls):
    np.savez(f"my inputs/{number}.npz", **feeds)
