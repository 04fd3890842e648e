"""Cuts one awkward graph, and prints what the pieces compute. It runs in the `onnx` environment."""

import base64
import json
import os
import sys
import tempfile

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

from harness.facts import Feed, File
from harness.workers.diagnose import cuts
from harness.workers.process import jobs, tensors

GRAPH = """<ir_version: 8, opset_import: ["": 18, "local": 1]>
g (float[2, 600] secret_input) => (float[2, 600] y) <float[2, 600] secret_product> {
    secret_product = MatMul (secret_input, secret_weight)
    again = MatMul (secret_product, secret_weight)
    list = SequenceConstruct (secret_product, again)
    one = Constant <value = int64 {1}> ()
    second = SequenceAt (list, one)
    yes = Constant <value = bool {1}> ()
    chosen = If (yes) <then_branch = a () => (float[2, 600] secret_sum) { secret_sum = Add (second, secret_product) },
                       else_branch = b () => (float[2, 600] other) { other = Neg (second) }>
    y = local.twice (chosen)
}
<domain: "local", opset_import: ["": 18]> twice (a) => (b) { b = Add (a, a) }"""
X = np.arange(1200, dtype=np.float32).reshape(2, 600)
WHOLE = os.path.join(sys.argv[1], "whole.onnx")


def job(name, **arguments):
    """Returns the job's answer and the graph that it wrote."""
    folder = tempfile.mkdtemp(dir=sys.argv[1])
    jobs.folder = lambda: folder
    answer = getattr(cuts, name)(File(WHOLE), **arguments)
    return answer, onnx.load(os.path.join(folder, "model.onnx"))


def with_path(tensor):
    return Feed.of(tensor, jobs.folder())


def read(described):
    return {name: tensors.read(with_path(tensor)) for name, tensor in described.items()}


def cut(pieces, longest=None):
    answer, model = job("cut", pieces=pieces, values=values, longest=longest, spelt=True)
    onnx.checker.check_model(model, full_check=True)
    scope = {"onnx": onnx, "helper": helper, "base64": base64}
    exec(answer.source, scope)
    weights = [numpy_helper.from_array(array, name) for name, array in read(answer.weights).items()]
    scope["model"].graph.initializer.extend(weights)
    results = [ReferenceEvaluator(each).run(None, read(answer.feeds)) for each in (model, scope["model"])]
    np.testing.assert_equal(*results)
    return {
        "outputs": answer.outputs,
        "operators": [node.op_type for node in model.graph.node],
        "multiples": [float(result[0, 1]) for result in results[0]],  # of X, whose element there is 1
        "shapes": [result.shape for result in results[0]],
        "functions": len(model.functions),
        "leaks": b"secret" in model.SerializeToString(),
    }


whole = parser.parse_model(GRAPH)
whole.graph.initializer.append(numpy_helper.from_array(2 * np.eye(600, dtype=np.float32), "secret_weight"))
whole.graph.node[0].name = whole.graph.node[0].doc_string = "secret note"
onnx.save(whole, WHOLE, save_as_external_data=True, location="weights.bin")
names, exposed = job("expose")
arrays = {
    "secret_input": X,
    **dict(zip(names, ReferenceEvaluator(exposed).run(None, {"secret_input": X}), strict=True)),
}
values = {name: with_path(tensors.write(array)) for name, array in arrays.items()}
made = {"weight": cut([[0], [1]]), "sequence": cut([[4]]), "subgraph": cut([[6, 7]]), "cropped": cut([[0]], longest=4)}
print(json.dumps({"exposed": names, **made}))
