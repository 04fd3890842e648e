"""The job that readies a float32 graph for the converters, and says which of its nodes they would narrow."""

from __future__ import annotations

import ast
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST

from harness.facts import File
from harness.facts.graphs import READS_NO_VALUE
from harness.facts.precision import DYNAMIC, FLOAT16, STATIC, GraphNode, Prepared
from harness.workers.fixes.repair import reading
from harness.workers.onnx import surgery

FLOAT = ir.DataType.FLOAT
# For each operator that is worth quantising for its weight, the place of that among its inputs.
WEIGHT_AT = {"MatMul": 1, "Gemm": 1, "LSTM": 1, "Gather": 0, "Conv": 1, "ConvTranspose": 1}
# These are quantised only so that a network's values stay integers from one convolution to the next.
BETWEEN = ("Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")
FOLLOWERS = ("Relu", "Clip", "MaxPool", "Resize", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Split")
LISTED_BYTES, LISTED_SHARE = 4096, 0.01  # of the weights, from which a node that is not quantised is worth naming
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
    narrowed = {FLOAT16: _in_float16, DYNAMIC: _quantised_dynamically, STATIC: _quantised_statically}[method](graph)
    nodes = [_described(node, node in narrowed) for node in graph]
    surgery.save(model)
    if method == FLOAT16:
        blocked = [node.name for node in graph if node.op_type in DEFAULT_OP_BLOCK_LIST and _has_floats(node)]
        return Prepared(method, nodes, blocked, _angles(graph))
    least = max(LISTED_BYTES, LISTED_SHARE * sum(sum(node.weights.values()) for node in nodes))
    return Prepared(
        method, nodes, [one.name for one in nodes if not one.can_narrow and sum(one.weights.values()) >= least], []
    )


def _described(node: Any, can_narrow: bool) -> GraphNode:
    scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))  # the last is the call's
    module = scopes[-2] if len(scopes) > 1 else ""
    reads, gives = _names(node.inputs), _names(node.outputs)
    return GraphNode(node.name, node.op_type, module, reads, gives, can_narrow, _weights(node))


def _in_float16(graph: Any) -> set[Any]:
    """The converter cannot keep a Loop or an If wide."""
    left = (*DEFAULT_OP_BLOCK_LIST, *READS_NO_VALUE)
    return {node for node in graph if _has_floats(node) and node.op_type not in left and not surgery.subgraphs(node)}


def _angles(graph: Any) -> list[str]:
    """No example or probe need hold a position as large as those that the file will meet."""
    of_integers = {value for value in graph.inputs if value.dtype and not value.dtype.is_floating_point()}
    for node in graph:
        inputs = [value for value in node.inputs if value is not None and not value.is_initializer()]
        is_lookup = node.op_type == "Gather" and weight_of(node) is not None
        if node.op_type in READS_NO_VALUE or (of_integers.issuperset(inputs) and not is_lookup):
            of_integers.update(node.outputs)
    found = [node for node in graph if node.op_type in ("Sin", "Cos") and node.inputs[0] in of_integers]
    for node in found:
        sources = [value.producer() for value in node.inputs if value is not None and value.dtype == FLOAT]
        found += [source for source in dict.fromkeys(sources) if source and source not in found]
    return [node.name for node in graph if node in found]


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
