"""The job that finds the first node at which one graph parts from another.

Optimisers rename, fuse and split nodes, so values are paired by their content. A value without a partner may only be
a step of another way to the same result. So the node that is named is the first whose result has no partner, from
which no later value has one either, and which leads to a wrong output.
"""

from __future__ import annotations

import collections
import math
from typing import Any, Collection, Mapping

import numpy as np

from harness.facts import Feed, File
from harness.facts.comparing import FirstDifference, NamedNode
from harness.facts.graphs import READS_NO_VALUE
from harness.workers.comparing.stepping import Stepper
from harness.workers.onnx.running import flat
from harness.workers.process import tensors

LEAST_CLOSENESS = 2e-6  # which float32's rounding alone exceeds
SAMPLED = 256  # elements, by which the nearest value is chosen


def first(
    reference: File,
    graph: File,
    feeds: tuple[Mapping[str, Feed], Mapping[str, Feed]],
    outputs: tuple[str, str],
    closeness: float,
) -> FirstDifference | None:
    """`feeds` and `outputs` are the reference's and then the graph's. The outputs are those that differ."""
    theirs, ours = Stepper(reference.path), Stepper(graph.path)
    right, values = (
        stepper.run({name: tensors.read(feed) for name, feed in its.items()}, keeps_all=True)
        for stepper, its in zip((theirs, ours), feeds)
    )
    at_the_end = _distance(_numbers(right[outputs[0]]), _numbers(values[outputs[1]]))
    if at_the_end < LEAST_CLOSENESS:
        return None
    closeness = max(min(closeness, at_the_end / 4), LEAST_CLOSENESS)
    operators = {(name, node.op_type) for node in theirs.nodes for name in node.output}
    partners = _Partners(
        right, {name for node in ours.nodes for name in node.output if (name, node.op_type) in operators}
    )
    varying, leading = _reached(ours, set(feeds[1])), {outputs[1]}
    rejoining: set[str] = set()
    found = None
    for node, reads in reversed(list(zip(ours.nodes, ours.reads))):
        results = [name for name in node.output if name in varying and name in leading]
        if not results:
            continue
        leading.update(reads)
        apart = [name for name in results if name == outputs[1] or partners.nearest(name, values[name])[1] > closeness]
        if any(name not in rejoining for name in apart):
            found = node, reads, apart[0]
        elif node.op_type not in READS_NO_VALUE and (apart or _is_telling(values[results[0]])):
            rejoining.update(reads)
    if found is None:
        return None
    node, reads, result = found
    nearest, distance = partners.nearest(result, values[result])
    if result == outputs[1]:
        nearest, distance = outputs[0], at_the_end
    same = [other for other in theirs.nodes if result in other.output or (distance < 0.5 and nearest in other.output)]
    sources = {partners.nearest(name, values[name])[0] for name in reads if name in varying}
    readers = [other for other in theirs.nodes if sources & set(other.input) and other.op_type not in READS_NO_VALUE]
    counterpart = next(map(_named, [*same, *(readers if len(readers) == 1 else ())]), None)
    return FirstDifference(_named(node), counterpart, distance if distance < 0.5 else None)


class _Partners:
    def __init__(self, values: Mapping[str, Any], namesakes: Collection[str]) -> None:
        """`namesakes` have one name and one operator in both graphs, so that each has no other partner."""
        self._values, self._namesakes = values, namesakes
        self._by_size: dict[int, dict[str, Any]] = collections.defaultdict(dict)
        for name, value in values.items():
            numbers = _numbers(value)
            self._by_size[numbers.size][name] = numbers

    def nearest(self, name: str, value: Any) -> tuple[str, float]:
        """Return the nearest value's name and distance. Several may look alike in a sample, as ReLU's results do."""
        numbers = _numbers(value)
        if name in self._namesakes:
            return name, _distance(_numbers(self._values[name]), numbers)
        alike, step = self._by_size[numbers.size], max(1, numbers.size // SAMPLED) | 1
        likely = sorted(alike, key=lambda other: (_distance(alike[other][::step], numbers[::step]), other != name))
        distances = {other: _distance(alike[other], numbers) for other in likely[:4]}
        return min(distances.items(), key=lambda pair: pair[1], default=("", math.inf))


def _reached(stepper: Stepper, inputs: set[str]) -> set[str]:
    """Return the values that depend on the inputs."""
    reached = set(inputs)
    for node, reads in zip(stepper.nodes, stepper.reads):
        if reached.intersection(reads):
            reached.update(node.output)
    return reached


def _numbers(value: Any) -> Any:
    """Return a flat array. A sequence counts as its members joined, and a string as its hash."""
    parts = [
        np.array([hash(text) % 65521 for text in array.flat]) if array.dtype.kind == "U" else array.reshape(-1)
        for array in flat([value])
    ]
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0), *parts])


def _is_telling(value: Any) -> bool:
    """Masks, sizes and constants find a partner by chance."""
    numbers = _numbers(value)
    return "float" in numbers.dtype.name and len(np.unique(numbers[:4096])) > 2


def _distance(right: Any, other: Any) -> float:
    if right.size != other.size:
        return math.inf
    with np.errstate(all="ignore"):
        right, other = right.astype(np.float64), other.astype(np.float64)
        differing = (right != other) & ((right == right) | (other == other))
        counted = right[np.isfinite(right) & (differing | (np.abs(right) < 1e4))]  # without a mask's values
        distance = np.linalg.norm(other[differing] - right[differing]) / (np.linalg.norm(counted) or 1)
    return float(distance) if np.isfinite(distance) else math.inf


def _named(node: Any) -> NamedNode:
    return NamedNode(node.op_type, node.name or node.output[0])
