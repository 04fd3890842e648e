"""Recognising an EmbeddingBag whose bags are equally long: as an ATen node, or as either exporter's Loop."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from harness.workers import Json
from harness.workers.fixes.equivalents import embedding
from harness.workers.fixes.repair import calls, nodes
from harness.workers.fixes.repair.binding import BoundCall
from harness.workers.fixes.repair.dependence import Dependence, DependsOn
from harness.workers.fixes.repair.evaluation import Scope
from harness.workers.onnx import surgery

_MODES = {"ReduceSum": embedding.SUM, "ReduceMean": embedding.MEAN, "ReduceMax": embedding.MAX}
_TORCHSCRIPT_BODY = {*_MODES, "Cast", "Constant", "Gather", "Identity", "Mul", "Slice", "Unsqueeze"}
_DYNAMO_BODY = {
    *_MODES,
    *("Add", "Cast", "CastLike", "Concat", "Constant", "Div", "Equal", "Expand", "Greater", "Identity", "If"),
    *("Less", "Reshape", "SequenceInsert", "Shape", "Slice", "Sub"),
}


class Bags(NamedTuple):
    """The values that make up one EmbeddingBag in the graph."""

    last: Any  # the node whose first output is the result
    weight: Any
    indices: Any  # None where `weight` is the rows themselves
    per_sample_weights: Any
    offsets: Any
    closed: bool  # whether the offsets end with the number of indices
    mode: int


def find(node: Any, bound: Mapping[Any, BoundCall], scopes: Mapping[Any, Sequence[Scope]]) -> Bags | None:
    """Return the EmbeddingBag that this node computes, or None if it computes something else."""
    if surgery.aten_name(node) == "embedding_bag":
        return _of_aten(node, bound[node])
    if node.op_type == "Loop" and not node.domain:
        body = surgery.attribute(node, "body")
        kinds = {inner.op_type for inner in body.all_nodes()}
        if kinds <= _TORCHSCRIPT_BODY and len(node.outputs) == 1 and len(node.inputs) == 2:
            return _of_torchscript(node, body)
        if kinds <= _DYNAMO_BODY:
            return _of_dynamo(node, body, scopes)
    return None


def as_call(bags: Bags, scopes: Sequence[Scope], dependence: Dependence) -> BoundCall | None:
    """Return a call that can replace the bags, or None unless they are equally long whatever the data."""
    members = bags.weight if bags.indices is None else bags.indices
    if DependsOn.DATA in (dependence.content[bags.offsets], dependence.shape[members]):
        return None
    lengths, counts = set(), set()
    for scope in scopes:
        total = len(scope[members])
        starts = scope[bags.offsets] if bags.closed else np.append(scope[bags.offsets], total)
        steps = set(np.diff(starts).tolist())
        if len(steps) != 1 or steps == {0} or (starts[0], starts[-1]) != (0, total):
            return None
        lengths |= steps
        counts.add(len(starts) - 1)
    widths = {scope[bags.weight].shape[1] for scope in scopes}
    arguments: Json = {"mode": bags.mode, "closed": int(bags.closed)}
    for name, seen in (("length", lengths), ("count", counts), ("width", widths)):
        arguments[name] = seen.pop() if len(seen) == 1 else None
    sources: list[Any] = []
    for name in ("weight", "indices", "per_sample_weights", "offsets"):
        value = None if name == "offsets" and (arguments["length"] or arguments["count"]) else getattr(bags, name)
        arguments[name] = None if value is None else {"slot": len(sources), "as": calls.TENSOR}
        sources += [] if value is None else [value]
    return BoundCall({"operator": embedding.EQUAL_BAGS, "rule": True, "arguments": arguments, "outputs": [0]}, sources)


def _of_aten(node: Any, bound: BoundCall) -> Bags | None:
    given = {
        name: calls.map_slots(argument, lambda use: bound.sources[use["slot"]])
        for name, argument in bound.call["arguments"].items()
    }
    if bound.call["outputs"] != [0] or given.get("padding_idx") is not None or not isinstance(given["mode"], int):
        return None
    tensors = [given[name] for name in ("weight", "indices", "per_sample_weights", "offsets")]
    return Bags(node, tensors[0], tensors[1], tensors[2], tensors[3], given["include_last_offset"], given["mode"])


def _of_torchscript(loop: Any, body: Any) -> Bags | None:
    """Recognise the Loop that the TorchScript exporter writes.

    Each turn gives Reduce(Gather(weight, indices[start:end]) * weights[start:end]), with start = offsets[turn].
    """
    reduce = nodes.made_by(body.outputs[1], *_MODES)
    rows = None if reduce is None else reduce.inputs[0]
    scale = _trace_back(rows, ("Mul", 1), ("Unsqueeze", 0), ("Slice", 0))
    if scale is not None:
        rows = _trace_back(rows, ("Mul", 0))
    weight, indices = _trace_back(rows, ("Gather", 0)), _trace_back(rows, ("Gather", 1), ("Slice", 0))
    offsets = _trace_back(rows, ("Gather", 1), ("Slice", 1), ("Unsqueeze", 0), ("Gather", 0))
    if any(value is None or value.graph is body for value in (weight, indices, offsets)):
        return None
    return Bags(loop, weight, indices, scale, offsets, True, _MODES[reduce.op_type])


def _of_dynamo(loop: Any, body: Any, scopes: Mapping[Any, Sequence[Scope]]) -> Bags | None:
    """Recognise the Loop that the dynamo exporter writes.

    Each turn adds Reduce(rows[start:end]) to a sequence, with start = offsets[turn : turn + 1].
    """
    # The order of the carried values changes from one export to the next.
    consumers = [node for value in loop.outputs for node in value.consumers()]
    if len(consumers) != 1 or consumers[0].op_type != "ConcatFromSequence" or surgery.attribute(consumers[0], "axis"):
        return None
    # Unless the exporter's optimizer ran, the body holds every mode, and only one of them is reached.
    reached = [inner for inner in body.all_nodes() if inner.op_type in _MODES and scopes.get(inner.graph)]
    slices = [inner for inner in body.all_nodes() if inner.op_type == "Slice" and scopes.get(inner.graph)]
    bags = [cut for cut in slices if nodes.made_by(cut.inputs[1], "Slice")]
    rows, offsets = {bag.inputs[0] for bag in bags}, {_trace_back(bag.inputs[1], ("Slice", 0)) for bag in bags}
    if not reached or len(rows) != 1 or len(offsets) != 1:
        return None
    if any(value is None or value.graph is not loop.graph for value in (*rows, *offsets)):
        return None
    # The last bag's mean is written as a sum and a division.
    divided = any(inner.op_type == "Div" and scopes.get(inner.graph) for inner in body.all_nodes())
    mode = embedding.MEAN if divided else max(_MODES[reduction.op_type] for reduction in reached)
    return Bags(consumers[0], rows.pop(), None, None, offsets.pop(), True, mode)


def _trace_back(value: Any, *steps: tuple[str, int]) -> Any:
    """Follow a value back through the graph, and return where that ends, or None.

    Each step names the type of node that must produce the value, and which of its inputs to follow next.
    """
    for op_type, place in steps:
        node = nodes.made_by(value, op_type)
        value = node.inputs[place] if node is not None and place < len(node.inputs) else None
    return value
