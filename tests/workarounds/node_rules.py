"""Prints the nodes whose answer a rule changes in ONNX's reference evaluator. It runs beside onnx."""

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from harness.workers.fixes.edits import rewrite
from harness.workers.fixes.rules import dtypes, indices, integers, nans, shapes

BIG = np.array([[2**53 + 1, -(2**60) - 3, 2**53 + 2, 5], [-(2**32), 2**31 + 1, -(2**32) - 1, 0]])
GAPS = np.array([[np.inf, np.nan, -2, -np.inf], [1, 4, 3, -4]], np.float32)
INDEX, LAST = np.array([[-1, 0, 2]]), np.array([-1])
NODES = [
    *((integers.extreme_in_halves, name, [BIG, LAST], {"keepdims": 0}) for name in ("ReduceMax", "ReduceMin")),
    (integers.sum_in_parts, "ReduceSum", [BIG], {}),
    (integers.multiply_out, "ReduceProd", [BIG % 199 + 1], {}),
    (integers.power_by_squaring, "Pow", [np.array([3, -7, 0, -1]), np.array([39, 21, 0, 2**40 + 1])], {}),
    (integers.remainder_by_division, "Mod", [BIG, np.array(-7)], {"fmod": 1}),
    *((integers.choose_by_comparing, name, [BIG], {}) for name in ("Relu", "Abs", "Sign")),
    *(
        (integers.choose_by_comparing, name, [BIG, np.array(-3), np.array(2**53)], {})
        for name in ("Max", "Min", "Clip")
    ),
    (nans.pass_nan_on, "Max", [GAPS[::-1], GAPS], {}),
    (nans.let_nan_win, "ReduceMin", [GAPS, LAST], {}),
    *((nans.rank_nan_first, name, [GAPS], {"axis": 1}) for name in ("ArgMax", "ArgMin")),
    (indices.index_flat, "ScatterElements", [BIG, INDEX, INDEX * 9], {"axis": 1, "reduction": "add"}),
    (indices.index_flat, "GatherElements", [BIG, INDEX.repeat(2, 0)], {"axis": -1}),
    (dtypes.in_wider_integers, "Where", [BIG > 0, BIG % 2 == 0, BIG % 3 == 0], {}),
    *((shapes.fold_in_tvm, name, [np.array([-1.5, -2, 0.5, 3], np.float32)], {}) for name in ("Floor", "Ceil")),
]

for rule, operator, arrays, attributes in NODES:
    given = [onnx.numpy_helper.from_array(array, f"x{at}") for at, array in enumerate(arrays)]
    node = helper.make_node(operator, [tensor.name for tensor in given], ["y"], **attributes)
    graph = helper.make_graph([node], operator, [], [helper.make_empty_tensor_value_info("y")], given)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, "model.onnx")
    rewrite("model.onnx", [operator], rule)
    rewritten = onnx.load("model.onnx")
    onnx.checker.check_model(rewritten, full_check=True)
    expected, actual = (ReferenceEvaluator(one).run(None, {})[0] for one in (model, rewritten))
    if len(rewritten.graph.node) == 1 or not np.array_equal(actual, expected, equal_nan=True):
        print(rule.__name__, operator, actual, expected)
