"""The job that converts a prepared graph. The file keeps its float32 inputs and outputs."""

from __future__ import annotations

import logging
import os
import tempfile
from typing import Any, Collection, Mapping, Sequence

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from harness.facts import Feed, File
from harness.facts.graphs import READS_NO_VALUE
from harness.facts.precision import DYNAMIC, FLOAT16, Conversion
from harness.workers.onnx import surgery
from harness.workers.precision.preparing import BETWEEN, FLOAT, FOLLOWERS, WEIGHT_AT
from harness.workers.process import tensors

HALF = ir.DataType.FLOAT16
_LSTM_INTEGERS = (1, 2, 9, 11)  # the places of its two weights, and of their zero points
MOST_COPIED = 1 << 16  # elements of a weight that wide and narrow nodes share, for each kind to have its own
# Without VNNI, ONNX Runtime saturates products of unsigned values and signed weights, and never unsigned ones.
_UNSIGNED = {"per_channel": True, "weight_type": quantization.QuantType.QUInt8, "use_external_data_format": True}


def warm() -> None:
    """Warming this module up imports the converters once."""
    surgery.warm()
    logging.disable(logging.WARNING)


def convert(file: File, conversion: Conversion) -> bool:
    model = surgery.load(file.path)
    with tempfile.TemporaryDirectory() as folder:  # the quantisers write beside the file that they read
        converted = (
            _halved(model, conversion.wide) if conversion.method == FLOAT16 else _int8(model, conversion, folder)
        )
        for tidy in (
            passes.TopologicalSortPass,  # which the converters leave undone, and ONNX's checker demands
            passes.IdentityEliminationPass,
            passes.RemoveUnusedNodesPass,
            passes.DeduplicateHashedInitializersPass,
            passes.RemoveUnusedOpsetsPass,
        ):
            tidy()(converted)
        surgery.save(converted)
    return True


def _halved(model: Any, wide: Collection[str]) -> Any:
    own = {node.name for node in model.graph.all_nodes()}
    _unshare_weights(model.graph, set(wide))
    proto = ir.to_proto(ir.external_data.load_to_model(model))
    # It would declare a weight that it leaves wide as float16 all the same.
    declared = [value for value in proto.graph.value_info if value.name not in model.graph.initializers]
    proto.graph.ClearField("value_info")
    proto.graph.value_info.extend(declared)
    # Its own list of operators is among the wide nodes. Inside a subgraph it would put their casts outside.
    options = {"keep_io_types": True, "disable_shape_infer": True, "op_block_list": []}
    converted = ir.from_proto(convert_float_to_float16(proto, node_block_list=wide, **options))
    _skip_needless_casts(converted.graph, own)
    return converted


def _unshare_weights(graph: Any, wide: Collection[str]) -> None:
    """The converter halves a weight if any narrow node reads it."""
    for weight in list(graph.initializers.values()):
        uses = [use for use in weight.uses() if use.node.name in wide]
        if weight.dtype == FLOAT and 0 < len(uses) < len(weight.uses()) and weight.const_value.size <= MOST_COPIED:
            array = weight.const_value.numpy()
            copy = ir.val(f"{weight.name}_in_float32", FLOAT, array.shape, const_value=ir.tensor(array))
            graph.register_initializer(copy)
            for node, at in uses:
                node.replace_input_with(at, copy)


def _skip_needless_casts(graph: Any, own: Collection[str]) -> None:
    """The converter takes a value through float16 even between two wide nodes, where it overflows all the same."""

    def is_added(node: Any, to: Any) -> bool:
        return node is not None and node.name not in own and surgery.attribute(node, "to") == to

    for node in graph:
        if (is_added(node, FLOAT) or node.op_type in READS_NO_VALUE) and is_added(node.inputs[0].producer(), HALF):
            node.replace_input_with(0, node.inputs[0].producer().inputs[0])
            if node.op_type == "Cast":
                node.op_type = "Identity"
                node.attributes.clear()


def _int8(model: Any, conversion: Conversion, folder: str) -> Any:
    given, made = os.path.join(folder, "float32.onnx"), os.path.join(folder, "int8.onnx")
    _store_in_int8([node for node in model.graph if node.name in conversion.stored])
    ir.save(model, given, external_data="float32.data")
    if conversion.method == DYNAMIC:
        # It first turns each Gemm into a MatMul.
        wide = [*conversion.wide, *(f"{name}_MatMul" for name in conversion.wide)]
        quantization.quantize_dynamic(
            given,
            made,
            op_types_to_quantize=["MatMul", "Gather", "LSTM", "Conv"],
            nodes_to_exclude=wide,
            **_UNSIGNED,
        )
    else:
        quantization.quantize_static(
            given,
            made,
            _Reader(conversion.calibration),
            op_types_to_quantize=[operator for operator in (*WEIGHT_AT, *BETWEEN, *FOLLOWERS) if operator != "LSTM"],
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=list(conversion.wide),
            extra_options={"WeightSymmetric": True},  # its convolution wants one zero point for all channels
            calibration_cache_path=conversion.ranges and conversion.ranges.path,
            **_UNSIGNED,
        )
    quantised = surgery.load(made)
    _make_unsigned([node for node in quantised.graph.all_nodes() if node.op_type == "DynamicQuantizeLSTM"])
    return quantised


def _make_unsigned(lstms: Sequence[Any]) -> None:
    """The quantiser gives an LSTM signed weights, whatever it is asked for."""
    for value in {node.inputs[at] for node in lstms for at in _LSTM_INTEGERS}:
        if value.dtype == ir.DataType.INT8:
            shifted = (value.const_value.numpy().astype(np.int16) + 128).astype(np.uint8)
            value.const_value, value.dtype = ir.tensor(shifted, name=value.name), ir.DataType.UINT8


def _store_in_int8(products: Sequence[Any]) -> None:
    """What ruins a product is mostly an outlier in its input. Its matrix loses little, with a scale per column."""
    for node in products:
        weight = node.inputs[1]
        matrix = weight.const_value.numpy()
        axis = 0 if surgery.attribute(node, "transB") else matrix.ndim - 1
        steps = np.abs(matrix).max(tuple(at for at in range(matrix.ndim) if at != axis), keepdims=True) / 127
        steps = np.where(steps > 0, steps, np.float32(1))
        parts = {
            "quantized": (np.round(matrix / steps) + 128).astype(np.uint8),
            "scale": steps.reshape(-1),
            "zero_point": np.full(steps.size, 128, np.uint8),
        }
        values = [ir.val(f"{node.name}_stored_{name}", const_value=ir.tensor(array)) for name, array in parts.items()]
        for value in values:
            node.graph.register_initializer(value)
        widening = ir.node("DequantizeLinear", values, {"axis": axis}, name=f"{node.name}_stored")
        widening.outputs[0].name = f"{node.name}_stored_matrix"
        node.prepend(widening)
        node.replace_input_with(1, widening.outputs[0])


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[Mapping[str, Feed]]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, Any] | None:
        feeds = next(self._inputs, None)
        return None if feeds is None else {name: tensors.read(feed) for name, feed in feeds.items()}
