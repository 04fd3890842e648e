"""Writes small ONNX files that stand for large graphs, into the current folder. It runs in the `onnx` environment."""

import numpy as np
from onnx import helper, numpy_helper, parser

OPSETS = 'opset_import: ["": 18, "local": 1]'


def model(body, *functions):
    definitions = "".join(f'<domain: "local", {OPSETS}> {function}' for function in functions)
    return parser.parse_model(f"<ir_version: 8, {OPSETS}> g (float[3] x) => (float[3] y) {{ {body} }} {definitions}")


def doubling(levels, innermost="b = Neg (a)", call=True):
    """Each function calls the one below it twice."""
    above = [f"f{n + 1} (a) => (b) {{ t = local.f{n} (a)  b = local.f{n} (t) }}" for n in range(levels)]
    return model(f"y = local.f{levels} (x)" if call else "y = Neg (x)", f"f0 (a) => (b) {{ {innermost} }}", *above)


def chain(length):
    above = [f"f{n + 1} (a) => (b) {{ b = local.f{n} (a) }}" for n in range(1, length)]
    return model(f"y = local.f{length} (x)", "f1 (a) => (b) { b = Neg (a) }", *above)


def branches(depth, innermost="Neg (x)"):
    """The right-hand side of an assignment, made of `depth` nested Ifs."""
    for n in range(depth):
        then, otherwise = f"t{n} = {innermost}", f"e{n} = Abs (x)"
        innermost = (
            f"If (yes) <then_branch = t () => (float[3] t{n}) {{ {then} }}, "
            f"else_branch = e () => (float[3] e{n}) {{ {otherwise} }}>"
        )
    return innermost


YES = "yes = Constant <value = bool {1}> ()"


def nested(depth):
    return model(f"{YES}  y = {branches(depth)}")


def nested_beyond_protobuf():
    made = model("y = Neg (x)")
    graph = made.graph
    for _ in range(60):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    return made


def copied_constant():
    made = doubling(14, "c = Constant <value = float {0}> ()  b = Neg (a)")
    made.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.zeros(50_000, np.float32)))
    return made


def sparse():
    made = model("y = Neg (x)")
    values, places = numpy_helper.from_array(np.float32([5]), "c"), numpy_helper.from_array(np.int64([1]))
    made.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [10**6, 10**6]))
    return made


MODELS = {
    "doubling": doubling(30),
    "doubling_within_limits": doubling(9),
    "doubling_never_called": doubling(30, call=False),
    "many_functions": model("y = Neg (x)", *(f"f{n} (a) => (b) {{ b = Neg (a) }}" for n in range(10_001))),
    "long_chain": chain(2000),
    "longest_chain": chain(100),
    "recursive": model("y = local.f (x)", "f (a) => (b) { b = local.h (a) }", "h (a) => (b) { b = local.f (a) }"),
    "nested": nested(25),
    "deepest_nesting": nested(24),
    "nested_through_a_call": model(
        f"{YES}  y = {branches(13, 'local.f (x, yes)')}", f"f (x, yes) => (b) {{ b = {branches(13)} }}"
    ),
    "nested_beyond_protobuf": nested_beyond_protobuf(),
    "copied_constant": copied_constant(),
    "sparse": sparse(),
    "endless_loop": model(
        f"{YES}  y = Loop (, yes, x) <body = b (int64 i, bool on, float[3] a) => (bool on, float[3] a) {{}}>"
    ),
}

if __name__ == "__main__":
    for name, made in MODELS.items():
        with open(f"{name}.onnx", "wb") as stream:
            stream.write(made.SerializeToString())
