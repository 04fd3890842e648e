"""Changes to an exported file. Each function rewrites the file in place."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import onnx
import onnx.inliner
import onnx_ir as ir
import onnx_ir.passes.common


def write_out(path: str, operators: Sequence[str]) -> None:
    """Replace each node of these types by the body with which ONNX defines it."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False))
    wanted = [("", operator) for operator in operators]
    inlined = ir.from_proto(onnx.inliner.inline_selected_functions(model, wanted, inline_schema_functions=True))
    for node in inlined.graph.all_nodes():  # TVM only reads a Constant that holds a tensor
        if node.op_type == "Constant" and "value" not in node.attributes:
            tensor = ir.convenience.get_const_tensor(node.outputs[0])
            node.attributes.clear()
            node.attributes.add(ir.AttrTensor("value", tensor))
    onnx.save(ir.to_proto(inlined), path)


def compute_in_float32(path: str, operators: Sequence[str]) -> None:
    """Cast the float inputs of each node of these types to float32, and its results back."""
    model, others = _typed(path), (ir.DataType.DOUBLE, ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
    for node in [node for node in model.graph.all_nodes() if node.op_type in operators]:
        for at, value in enumerate(node.inputs):
            if value is not None and value.dtype in others:
                cast = ir.node("Cast", [value], {"to": ir.DataType.FLOAT})
                node.prepend(cast)
                node.replace_input_with(at, cast.outputs[0])
        for value in [value for value in node.outputs if value.dtype in others]:
            _follow(value, "Cast", 1, {"to": value.dtype})
            value.dtype = ir.DataType.FLOAT
    _save(model, path)


def keep_apart(path: str, operators: Sequence[str]) -> None:
    """Put Max(x, x), which changes no value, after each node of these types, so that no pattern reaches across."""
    model = _typed(path)
    for node in [node for node in model.graph.all_nodes() if node.op_type in operators]:
        for value in [value for value in node.outputs if value.dtype and value.dtype.is_floating_point()]:
            _follow(value, "Max", 2, {})
    _save(model, path)


def set_ir_version(path: str, version: int) -> None:
    """Declare an older IR version, which holds the same graph unless that has one of the newest dtypes."""
    model = onnx.load(path, load_external_data=False)
    model.ir_version = version
    onnx.save(model, path)


def forget_inner_shapes(path: str) -> None:
    """Drop what the file declares about the values between its nodes, which a runtime can work out for itself."""
    model = onnx.load(path, load_external_data=False)
    del model.graph.value_info[:]
    onnx.save(model, path)


def rewrite(path: str, operators: Sequence[str], rule: Callable[[Any, NodeWriter], Sequence[Any]]) -> None:
    """Replace the results of each node of these types by those that the rule gives, if it gives any."""
    model = _typed(path)
    for node in [node for node in model.graph.all_nodes() if node.op_type in operators]:
        results = rule(node, NodeWriter(node, model.opset_imports[""]))
        for old, new in zip(node.outputs, results):
            new.name, new.type, new.shape = old.name, old.type, old.shape
            ir.convenience.replace_all_uses_with(old, new, replace_graph_outputs=True)
        if results:
            node.graph.remove(node, safe=True)
    _save(model, path)


class NodeWriter:
    """Writes new nodes in front of one. An input that is a Python number or a list becomes a constant."""

    def __init__(self, node: Any, opset: int) -> None:
        self.node, self.opset = node, opset

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> Any:
        return self._written(op_type, inputs, attributes, 1)[0]

    def again(self, *inputs: Any, op_type: str = "", **attributes: Any) -> list[Any]:
        """Write the node itself with other first inputs, and return all of its results."""
        node = self.node
        inputs, attributes = (*inputs, *node.inputs[len(inputs) :]), {**node.attributes, **attributes}
        return self._written(op_type or node.op_type, inputs, attributes, len(node.outputs))

    def cast(self, value: Any, dtype: Any) -> Any:
        return self("Cast", value, to=int(dtype))

    def constant(self, value: Any, dtype: Any = ir.DataType.INT64) -> Any:
        return self("Constant", value=ir.tensor(np.array(value, dtype.numpy())))

    def _written(self, op_type: str, inputs: Sequence[Any], attributes: dict[str, Any], count: int) -> list[Any]:
        values = [self.constant(value) if isinstance(value, (int, list)) else value for value in inputs]
        node = ir.node(op_type, values, attributes, num_outputs=count)
        self.node.prepend(node)
        return list(node.outputs)


def _typed(path: str) -> Any:
    model = onnx.load(path, load_external_data=False)
    return ir.from_proto(onnx.shape_inference.infer_shapes(model, data_prop=True))


def _follow(value: Any, op_type: str, inputs: int, attributes: dict[str, Any]) -> None:
    """Put a new node between a value and all that use it. Its result takes over the value's name."""
    node = ir.node(op_type, [None] * inputs, attributes)
    value.producer().append(node)
    (result,) = node.outputs
    ir.convenience.replace_all_uses_with(value, result, replace_graph_outputs=True)
    for at in range(inputs):
        node.replace_input_with(at, value)
    name, value.name = value.name, f"{value.name}_before_{op_type}"
    result.name, result.type, result.shape = name, ir.TensorType(value.dtype), value.shape


def _save(model: Any, path: str) -> None:
    ir.passes.common.NameFixPass()(model)
    onnx.save(ir.to_proto(model), path)
