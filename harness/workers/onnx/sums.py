"""The nodes that measure how large the sums inside another node get.

Most sums follow from the node's result: a mean times its count, or a norm squared. Where terms cancel, the sum depends
on the order of adding. Adding all the positive terms first would overflow in many a sound model, and no target does
that, so the order is that of the indices. A reduction is measured after every term. A product is run again with only
the first quarters of its terms, but only if its operands are large enough for any order to overflow.

A normalisation whose `stash_type` is float32 is defined to add in that, and is not measured. ONNX Runtime's Skip
normalisations take their statistics in float32 too, but WebGPU first adds the skip in float16.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any, Callable, Dict

import numpy as np
import onnx_ir as ir

from harness.facts.ranges import Quantity
from harness.workers.onnx.surgery import attribute

FLOAT, DOUBLE = ir.DataType.FLOAT, ir.DataType.DOUBLE
_LARGEST = 65504
_SHARES = (0.25, 0.5, 0.75, 1.0)  # the whole counts too, since Gemm scales it and a bias may bring it back
_CUMSUM_OPSET, _AXES_AS_INPUT_OPSET, _SOFTMAX_ON_ONE_AXIS_OPSET = 11, 18, 13

Sums = Dict[Quantity, Any]
_NUMBERS = itertools.count()


class Meter:
    """Adds nodes to a graph. Each of its measures is a scalar in float64, which holds any exponential that matters."""

    def __init__(self, graph: Any, opset: int) -> None:
        self._tape, self.opset = ir.tape.Tape(graph), opset

    def op(self, name: str, *inputs: Any, **attributes: Any) -> Any:
        """An input that is no value of the graph becomes a constant."""
        values = [one if isinstance(one, ir.Value) else self.constant(one) for one in inputs]
        return self._added(name, values, attributes)

    def constant(self, value: Any) -> Any:
        return self._added("Constant", [], {"value": ir.tensor(np.array(value))})

    def again(self, node: Any, *inputs: Any, **changed: Any) -> Any:
        """Run the node on other inputs."""
        return self._added(node.op_type, inputs, {**node.attributes, **changed})

    def _added(self, name: str, inputs: Any, attributes: dict[str, Any]) -> Any:
        """onnx-ir numbers each subgraph's values afresh, and ONNX wants no name of the outer graph used again."""
        result = self._tape.op(name, inputs, attributes)
        result.name = f"measure {next(_NUMBERS)}"
        return result

    def highest(self, value: Any) -> Any:
        """Return the highest finite element, or 0 if none is above that."""
        zero, value = np.float32(0), self.op("Relu", self.op("Cast", value, to=FLOAT))
        finite = self.op("Where", self.op("Less", value, np.float32(np.inf)), value, zero)
        return self.op("Cast", self.op("ReduceMax", finite, keepdims=0), to=DOUBLE)

    def peak(self, value: Any) -> Any:
        """Return the largest finite size of an element."""
        if value.const_value is not None and not value.is_graph_input():
            return self.constant(float(np.abs(value.const_value.numpy()).max(initial=0)))
        return self.highest(self.op("Abs", self.op("Cast", value, to=FLOAT)))

    def length(self, value: Any, axis: int, dtype: Any) -> Any:
        return self.op("Cast", self.op("Gather", self.op("Shape", value), np.int64(axis)), to=dtype)

    def ratio(self, many: Any, few: Any) -> Any:
        """Return how many elements the one has for each of the other's."""
        counts = [self.op("Cast", self.op("Size", value), to=DOUBLE) for value in (many, few)]
        return self.op("Div", *counts)

    def mean(self, value: Any, axes: list[int]) -> Any:
        if self.opset >= _AXES_AS_INPUT_OPSET:
            return self.op("ReduceMean", value, np.array(axes, np.int64))
        return self.op("ReduceMean", value, axes=axes)

    def total(self, terms: Any, means: Any) -> Any:
        return self.op("Mul", self.peak(means), self.ratio(terms, means))

    def first(self, share: float, terms: Any, axis: int) -> Any:
        """Return the terms with zeros in place of all but the first share of them."""
        ones = self.op("Expand", np.float32(1), self.op("Shape", terms))
        before = self.op("CumSum", ones, np.int64(axis), exclusive=1)
        is_kept = self.op("Less", before, self.op("Mul", self.length(terms, axis, FLOAT), np.float32(share)))
        return self.op("Where", is_kept, terms, np.float32(0))

    def if_it_can_overflow(self, bound: Any, measure: Callable[[Meter], Any]) -> Any:
        def branch(name: str, build: Callable[[Meter], Any]) -> Any:
            graph = ir.Graph([], [], nodes=[], name=name)
            result = build(Meter(graph, self.opset))
            result.type = ir.TensorType(DOUBLE)
            graph.outputs.append(result)
            return graph

        can = self.op("Greater", bound, float(_LARGEST))
        skipped = branch("skipped", lambda inner: inner.constant(0.0))
        return self.op("If", can, then_branch=branch("measured", measure), else_branch=skipped)


def inside(meter: Meter, node: Any) -> Sums:
    """Measure the sums inside a node that takes float16.

    ReduceL1, ReduceSumSquare and CumSum need nothing, as their largest sum is one of their results.
    """
    measure = _MEASURES.get(node.op_type) if node.domain in ("", "ai.onnx", "com.microsoft") else None
    return measure(meter, node) if measure else {}


def _mean(meter: Meter, node: Any) -> Sums:
    return {Quantity.SUM: meter.total(node.inputs[0], node.outputs[0]), **_partial_sums(meter, node)}


def _global_average(meter: Meter, node: Any) -> Sums:
    return {Quantity.SUM: meter.total(node.inputs[0], node.outputs[0])}


def _average_pool(meter: Meter, node: Any) -> Sums:
    means = meter.again(node, node.inputs[0], count_include_pad=1)
    return {Quantity.SUM: meter.op("Mul", meter.peak(means), float(np.prod(attribute(node, "kernel_shape"))))}


def _norm(meter: Meter, node: Any) -> Sums:
    power = attribute(node, "p", 2)
    return {_powers(power): meter.op("Pow", meter.peak(node.outputs[0]), float(power))}


def _powers(power: int) -> Quantity:
    return {1: Quantity.SUM, 2: Quantity.SQUARES}.get(power, Quantity.POWERS)


def _logarithm(meter: Meter, node: Any) -> Sums:
    quantity = Quantity.EXPONENTIALS if node.op_type == "ReduceLogSumExp" else Quantity.SUM
    return {quantity: meter.op("Exp", meter.highest(node.outputs[0]))}


def _running(meter: Meter, node: Any, terms: Any) -> Any | None:
    """Return the running sums of a reduction's terms, or None if its axes are only known when it runs."""
    axes = attribute(node, "axes", ())
    if len(node.inputs) > 1 and node.inputs[1] is not None:
        given = ir.convenience.get_const_tensor(node.inputs[1])
        axes = None if given is None else given.numpy().reshape(-1).tolist()
    if axes is None or meter.opset < _CUMSUM_OPSET or (not axes and attribute(node, "noop_with_empty_axes")):
        return None
    if not axes:
        terms, axes = meter.op("Flatten", terms, axis=0), [1]
    for axis in axes:
        terms = meter.op("CumSum", terms, np.int64(axis))
    return terms


def _partial_sums(meter: Meter, node: Any) -> Sums:
    running = _running(meter, node, node.inputs[0])
    return {} if running is None else {Quantity.PARTIAL_SUM: meter.peak(running)}


def _partial_products(meter: Meter, node: Any) -> Sums:
    running = _running(meter, node, meter.op("Log", meter.op("Abs", node.inputs[0])))
    return {} if running is None else {Quantity.PARTIAL_PRODUCT: meter.op("Exp", meter.highest(running))}


def _softmax(meter: Meter, node: Any) -> Sums:
    """Every target subtracts the largest score first, so the sum is at most the length of the axis."""
    scores, axis = node.inputs[0], attribute(node, "axis", -1 if meter.opset >= _SOFTMAX_ON_ONE_AXIS_OPSET else 1)
    if meter.opset < _SOFTMAX_ON_ONE_AXIS_OPSET:
        scores, axis = meter.op("Flatten", scores, axis=axis), 1

    def measure(inner: Meter) -> Any:
        shares = inner.op("Softmax", scores, axis=axis)
        if inner.opset >= _AXES_AS_INPUT_OPSET:
            largest = inner.op("ReduceMax", shares, np.array([axis], np.int64))
        else:
            largest = inner.op("ReduceMax", shares, axes=[axis])
        return inner.peak(inner.op("Reciprocal", largest))

    return {Quantity.EXPONENTIALS: meter.if_it_can_overflow(meter.length(scores, axis, DOUBLE), measure)}


def _moments(meter: Meter, terms: Any, axes: list[int], *, is_centred: bool = True) -> Sums:
    means = meter.mean(terms, axes)
    rest = meter.op("Sub", terms, means) if is_centred else terms
    squares = meter.total(terms, meter.mean(meter.op("Mul", rest, rest), axes))
    return {Quantity.SUM: meter.total(terms, means), Quantity.SQUARES: squares}


def _stashes_float16(node: Any) -> bool:
    return bool(attribute(node, "stash_type") == ir.DataType.FLOAT16)


def _layer_norm(meter: Meter, node: Any) -> Sums:
    if not _stashes_float16(node):
        return {}
    rows = meter.op("Flatten", node.inputs[0], axis=attribute(node, "axis", -1))
    if node.op_type == "LayerNormalization":
        return _moments(meter, rows, [1])
    return {Quantity.SQUARES: _moments(meter, rows, [1], is_centred=False)[Quantity.SQUARES]}


def _instance_norm(meter: Meter, node: Any) -> Sums:
    return _moments(meter, meter.op("Flatten", node.inputs[0], axis=2), [1])


def _group_norm(meter: Meter, node: Any) -> Sums:
    if not _stashes_float16(node):
        return {}
    shape = np.array([0, attribute(node, "num_groups"), -1], np.int64)
    return _moments(meter, meter.op("Reshape", node.inputs[0], shape), [2])


def _mean_variance_norm(meter: Meter, node: Any) -> Sums:
    return _moments(meter, node.inputs[0], list(attribute(node, "axes", (0, 2, 3))), is_centred=False)


def _lp_norm(meter: Meter, node: Any) -> Sums:
    power = attribute(node, "p", 2)
    terms = meter.op("Pow", meter.op("Abs", node.inputs[0]), np.float32(power))
    return {_powers(power): meter.total(terms, meter.mean(terms, [attribute(node, "axis", -1)]))}


def _skip_norm(meter: Meter, node: Any) -> Sums:
    bias = node.inputs[4:5] if node.op_type == "SkipLayerNormalization" else node.inputs[3:4]
    terms = [one for one in (*node.inputs[:2], *bias) if one is not None]
    return {Quantity.RESIDUAL: meter.peak(meter.op("Sum", *terms))}


def _product(meter: Meter, factors: Any, terms: Any, partial: Callable[[Meter, float], Any]) -> Sums:
    """`terms` is at least the count of terms in one sum, and `partial` computes the first share of every sum."""
    if meter.opset < _CUMSUM_OPSET:
        return {}

    def measure(inner: Meter) -> Any:
        peaks = [inner.op("Reshape", inner.peak(partial(inner, share)), [1]) for share in _SHARES]
        return inner.op("ReduceMax", inner.op("Concat", *peaks, axis=0), keepdims=0)

    bound = functools.reduce(functools.partial(meter.op, "Mul"), map(meter.peak, factors), terms)
    return {Quantity.PARTIAL_SUM: meter.if_it_can_overflow(bound, measure)}


def _matrix_product(meter: Meter, node: Any) -> Sums:
    left, right = node.inputs[:2]
    axis, unscaled = 0 if attribute(node, "transA") else -1, {"alpha": 1.0} if node.op_type == "Gemm" else {}

    def partial(inner: Meter, share: float) -> Any:
        return inner.again(node, inner.first(share, left, axis), right, **unscaled)

    return _product(meter, [left, right], meter.length(left, axis, DOUBLE), partial)


def _convolution(meter: Meter, node: Any) -> Sums:
    """Targets keep the channels innermost, so they add all the channels of one tap before the next tap."""
    image, weight = node.inputs[:2]
    rank = 2 + len(attribute(node, "kernel_shape", ())) if weight.shape is None else len(weight.shape)
    if rank < 3:
        return {}
    filters, channels = (0, 1) if node.op_type == "Conv" else (1, 0)
    order = [filters, *range(2, rank), channels]

    def partial(inner: Meter, share: float) -> Any:
        ordered = inner.op("Transpose", weight, perm=order)
        kept = inner.first(share, inner.op("Flatten", ordered, axis=1), 1)
        kept = inner.op("Reshape", kept, inner.op("Shape", ordered))
        return inner.again(node, image, inner.op("Transpose", kept, perm=np.argsort(order).tolist()))

    size = meter.op("Cast", meter.op("Size", weight), to=DOUBLE)
    return _product(meter, [image, weight], meter.op("Div", size, meter.length(weight, filters, DOUBLE)), partial)


def _einsum(meter: Meter, node: Any) -> Sums:
    """The first index that is summed over is the outermost."""
    given, arrow, kept = attribute(node, "equation").replace(" ", "").replace("...", ".").partition("->")
    summed: dict[str, tuple[int, int]] = {}  # an operand that has each index, and the axis there
    for at, labels in enumerate(given.split(",")):
        for place, label in enumerate(labels):
            if label != "." and (label not in kept if arrow else given.count(label) > 1):
                summed.setdefault(label, (at, place - len(labels) if "." in labels[:place] else place))
    if not summed:
        return {}
    cut, axis = next(iter(summed.values()))

    def partial(inner: Meter, share: float) -> Any:
        operands = list(node.inputs)
        operands[cut] = inner.first(share, operands[cut], axis)
        return inner.again(node, *operands)

    lengths = [meter.length(node.inputs[at], its, DOUBLE) for at, its in summed.values()]
    return _product(meter, node.inputs, functools.reduce(functools.partial(meter.op, "Mul"), lengths), partial)


_MEASURES: dict[str, Callable[[Meter, Any], Sums]] = {
    "ReduceMean": _mean,
    "ReduceSum": _partial_sums,
    "ReduceProd": _partial_products,
    "GlobalAveragePool": _global_average,
    "AveragePool": _average_pool,
    **dict.fromkeys(("ReduceL2", "LpPool", "GlobalLpPool"), _norm),
    **dict.fromkeys(("ReduceLogSum", "ReduceLogSumExp"), _logarithm),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _layer_norm),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _skip_norm),
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _group_norm,
    "MeanVarianceNormalization": _mean_variance_norm,
    "LpNormalization": _lp_norm,
    **dict.fromkeys(("MatMul", "Gemm"), _matrix_product),
    **dict.fromkeys(("Conv", "ConvTranspose"), _convolution),
    "Einsum": _einsum,
}
