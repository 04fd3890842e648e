"""The job that measures how much each file of a script has in common with each of its exports.

A tool that edits a graph leaves most of something alone: the weights, the names inside, or the inputs and outputs.
Weights are compared by the correlation of one corner, which survives quantising, a narrower dtype and transposing.
"""

from __future__ import annotations

import collections
import hashlib
import os
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
import onnx

from harness.facts import File
from harness.facts.auditing import Kinship, Likeness
from harness.workers.onnx import graphs

CORNER = 16  # elements along each axis
FEWEST_CORRELATED = 8  # fewer elements correlate by chance
LEAST_CORRELATION = 0.99


class _Weight(NamedTuple):
    sizes: tuple[int, ...]  # sorted
    digest: str
    corners: list[Any]  # of unit length, for each way round


class _Marks(NamedTuple):
    weights: list[_Weight]
    inside: set[str]  # names of nodes, values and weights, and a digest of each node
    ends: set[str]  # inputs and outputs


def measure(files: Sequence[File], exports: Sequence[File]) -> list[Kinship]:
    originals = [_Reader(export) for export in exports]
    marks = [original.whole() for original in originals]
    known_inputs = {name for original in originals for name in original.inputs}
    del originals
    found = []
    for file in files:
        reader = _Reader(file)
        switches = [
            node
            for node in reader.graph.node
            if node.op_type == "If" and node.input[0] in reader.inputs and node.input[0] not in known_inputs
        ]
        parts = [reader.whole(), *(reader.branch(graph) for node in switches for graph in graphs.subgraphs(node))]
        whole, *branches = [[_likeness(part, export) for export in marks] for part in parts]
        found.append(Kinship(whole, branches))
    return found


class _Reader:
    def __init__(self, file: File) -> None:
        self.graph = graphs.load(file.path).graph
        self._folder = os.path.dirname(os.path.abspath(file.path))
        self._weights = {tensor.name: self._weight(tensor) for tensor in self.graph.initializer}
        self.inputs = {value.name: value for value in graphs.fed_values(self.graph)}

    def whole(self) -> _Marks:
        return self._marks(self.graph, {*self.inputs, *self._weights})

    def branch(self, graph: Any) -> _Marks:
        return self._marks(graph, {name for inner in _graphs(graph) for node in inner.node for name in node.input})

    def _marks(self, graph: Any, read: set[str]) -> _Marks:
        nodes = [node for inner in _graphs(graph) for node in inner.node]
        tensors = [tensor for inner in _graphs(graph) if inner is not self.graph for tensor in inner.initializer]
        tensors += [one.t for node in nodes for one in node.attribute if one.HasField("t")]
        weights = [*map(self._weight, tensors), *(self._weights[name] for name in read & set(self._weights))]
        outputs = {value.name for value in graph.output}
        inside = {name for node in nodes for name in (node.name, *node.output) if name} - outputs
        inside |= read & set(self._weights)
        inside |= {_node_digest(node) for node in nodes}
        ends = {f"output {name}" for name in outputs}
        for name in read & set(self.inputs):
            sizes = [size.dim_value for size in self.inputs[name].type.tensor_type.shape.dim]
            ends |= {f"input {name}", f"shape {name} {sizes}"}
        return _Marks(list({weight.digest: weight for weight in weights if weight}.values()), inside, ends)

    def _weight(self, tensor: Any) -> _Weight | None:
        """Return None for a tensor that any graph might have: a scalar, a shape, or one value repeated."""
        if tensor.data_type in (onnx.TensorProto.INT64, onnx.TensorProto.STRING) or np.prod(tensor.dims) < 2:
            return None
        array = self._values(tensor).squeeze()
        array = array.reshape(len(array), -1)
        corner = np.nan_to_num(array[:CORNER, :CORNER].real.astype(np.float64), posinf=0, neginf=0)
        if corner.min() == corner.max():
            return None
        centred = corner - corner.mean()
        centred /= np.linalg.norm(centred)
        corners = [centred.ravel(), centred.T.ravel()] if corner.size >= FEWEST_CORRELATED else []
        return _Weight(tuple(sorted(array.shape)), hashlib.sha256(corner.tobytes()).hexdigest(), corners)

    def _values(self, tensor: Any) -> Any:
        if not onnx.external_data_helper.uses_external_data(tensor):
            return onnx.numpy_helper.to_array(tensor)
        # ONNX's own loader refuses weights behind a link.
        entries = {entry.key: entry.value for entry in tensor.external_data}
        with open(os.path.join(self._folder, entries["location"]), "rb") as stream:
            stream.seek(int(entries.get("offset", 0)))
            content = stream.read(int(entries.get("length", -1)))
        return onnx.numpy_helper.to_array(
            onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=content)
        )


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for inner in graphs.subgraphs(node):
            yield from _graphs(inner)


def _node_digest(node: Any) -> str:
    small = [one.SerializeToString() for one in node.attribute if one.ByteSize() < 256]
    return hashlib.sha256(repr((node.op_type, list(node.input), list(node.output), small)).encode()).hexdigest()


def _likeness(file: _Marks, export: _Marks) -> Likeness:
    by_sizes: dict[tuple[int, ...], list[Any]] = collections.defaultdict(list)
    for weight in export.weights:
        by_sizes[weight.sizes] += weight.corners
    stacked = {sizes: np.stack(corners) for sizes, corners in by_sizes.items() if corners}
    digests = {weight.digest for weight in export.weights}
    shared = [
        number
        for number, weight in enumerate(file.weights)
        if weight.digest in digests
        or (weight.sizes in stacked and np.abs(stacked[weight.sizes] @ weight.corners[0]).max() >= LEAST_CORRELATION)
    ]
    return Likeness(
        shared_weights=shared,
        weights_kept=min(1.0, len(shared) / max(1, len(export.weights))),
        weights=len(shared) / max(1, len(file.weights), len(export.weights)),
        exact_weights=_overlap({weight.digest for weight in file.weights}, digests),
        inside=_overlap(file.inside, export.inside),
        ends=_overlap(file.ends, export.ends),
        starts_inside=any(end[len("input ") :] in export.inside for end in file.ends if end.startswith("input ")),
    )


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(1, len(one | other))
