"""The job that readies a float32 graph for the converters, and says which of its nodes they would narrow."""

from __future__ import annotations

import ast
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST

from harness.facts import File
from harness.facts.precision import DYNAMIC, FLOAT16, STATIC, GraphNode, Prepared
from harness.workers.fixes.repair import reading
from harness.workers.onnx import surgery

FLOAT = ir.DataType.FLOAT
# For each operator that is worth quantising for its weight, the place of that among its inputs.
WEIGHT_AT = {"MatMul": 1, "Gemm": 1, "LSTM": 1, "Gather": 0, "Conv": 1, "ConvTranspose": 1}
# These are quantised only so that a network's values stay integers from one convolution to the next.
BETWEEN = ("Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")
FOLLOWERS = ("Relu", "Clip", "MaxPool", "Resize", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Split")
READS_NO_VALUE = ("Shape", "Size")
CONVOLUTIONS_SHARE = 0.1  # of the weights, from which they are quantised dynamically too, though that is slow


def prepare(file: File, is_int8: bool, can_calibrate: bool) -> Prepared:
    model = reading.load(file.path)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.IdentityEliminationPass()(model)
    if is_int8:
        _fold_transposed_weights(model.graph)
    passes.RemoveUnusedNodesPass()(model)
    passes.NameFixPass()(model)
    passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    graph = model.graph
    method = FLOAT16 if not is_int8 else STATIC if can_calibrate and _mostly_convolves(graph) else DYNAMIC
    always_wide = [node.name for node in graph if node.op_type in DEFAULT_OP_BLOCK_LIST and _has_floats(node)]
    narrowed = {FLOAT16: _in_float16, DYNAMIC: _quantised_dynamically, STATIC: _quantised_statically}[method](graph)
    nodes = [_described(node, node in narrowed) for node in graph]
    surgery.save(model)
    return Prepared(method, nodes, always_wide if method == FLOAT16 else [])


def _described(node: Any, can_narrow: bool) -> GraphNode:
    scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))  # the last is the call's
    module = scopes[-2] if len(scopes) > 1 else ""
    reads, gives = _names(node.inputs), _names(node.outputs)
    return GraphNode(node.name, node.op_type, module, reads, gives, can_narrow, _weights(node))


def _in_float16(graph: Any) -> set[Any]:
    """The converter cannot keep a Loop or an If wide."""
    left = (*DEFAULT_OP_BLOCK_LIST, *READS_NO_VALUE)
    return {node for node in graph if _has_floats(node) and node.op_type not in left and not surgery.subgraphs(node)}


def _quantised_dynamically(graph: Any) -> set[Any]:
    nodes = [node for node in graph if node.op_type != "ConvTranspose" and weight_of(node) is not None]
    sizes = {node: sum(_weights(node).values()) for node in nodes}
    convolving = sum(size for node, size in sizes.items() if node.op_type == "Conv")
    return {node for node in nodes if node.op_type != "Conv" or convolving >= CONVOLUTIONS_SHARE * sum(sizes.values())}


def _quantised_statically(graph: Any) -> set[Any]:
    between = {node for node in graph if node.op_type in BETWEEN and _has_floats(node)}
    return between | {node for node in graph if node.op_type != "LSTM" and weight_of(node) is not None}


def weight_of(node: Any) -> Any:
    value = node.inputs[WEIGHT_AT[node.op_type]] if node.op_type in WEIGHT_AT and not node.domain else None
    return value if value is not None and value.is_initializer() and value.dtype == FLOAT else None


def _mostly_convolves(graph: Any) -> bool:
    """ONNX Runtime's guide advises static quantisation for those, and dynamic for transformers and recurrent nets."""
    operators = [node.op_type for node in graph if weight_of(node) is not None]
    return 2 * sum(operator.startswith("Conv") for operator in operators) >= max(1, len(operators))


def _fold_transposed_weights(graph: Any) -> None:
    """A product is only quantised if its factor is itself a weight, which a tied one is not."""
    for node in list(graph):
        if node.op_type == "Transpose" and node.inputs[0].is_initializer() and not node.outputs[0].is_graph_output():
            (weight,), (result,) = node.inputs, node.outputs
            array = weight.const_value.numpy().transpose(surgery.attribute(node, "perm")).copy()
            folded = ir.val(f"{result.name}_folded", weight.dtype, array.shape, const_value=ir.tensor(array))
            graph.register_initializer(folded)
            ir.convenience.replace_all_uses_with(result, folded)


def _has_floats(node: Any) -> bool:
    return any(value is not None and value.dtype == FLOAT for value in (*node.inputs, *node.outputs))


def _names(values: Any) -> list[str]:
    return [value.name for value in values if value is not None and value.name and not value.is_initializer()]


def _weights(node: Any) -> dict[str, int]:
    values = [value for inner in surgery.with_inner_nodes(node) for value in inner.inputs if value is not None]
    return {one.name: one.const_value.nbytes for one in values if one.is_initializer() and one.dtype == FLOAT}
