"""The job that measures how much of an output's error each node causes by being narrow.

It runs the float32 graph one node at a time, and rounds what some nodes read and give as their narrow forms would. The
errors of different nodes add up, so it halves whichever run of neighbouring nodes causes the most, until single nodes
are left or its allowance is spent. That finds the few nodes that matter among hundreds in a few runs for each.
"""

from __future__ import annotations

import heapq
import math
import time
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

import numpy as np
from onnxruntime.quantization.calibrate import load_tensors_data

from harness.facts import Feed, File
from harness.facts.precision import DYNAMIC, FLOAT16, Conversion, Focus, Sensitivities
from harness.workers.comparing.stepping import Stepper
from harness.workers.precision.preparing import WEIGHT_AT
from harness.workers.process import tensors

MOST_RUNS = 200
WORST = 1e12  # the error of a NaN, an infinity or another shape. JSON has no infinity
_LARGEST_HALF, _LEAST_HALF, _MASKED_FROM = 65504, 5.96e-8, 1e4


def measure(
    file: File,
    conversion: Conversion,
    narrow: Sequence[str],
    feeds: Mapping[str, Feed],
    focus: Sequence[Focus],
    seconds: float,
) -> Sensitivities:
    """`narrow` are the nodes in question, in the graph's order."""
    deadline = time.monotonic() + seconds
    simulation = _Simulation(file, conversion, {name: tensors.read(feed) for name, feed in feeds.items()}, focus)
    together = simulation.error(narrow)
    groups, errors, runs = [(-together, 0, len(narrow))], {}, 1
    while groups and (groups[0][2] - groups[0][1] == 1 or (runs < MOST_RUNS and time.monotonic() < deadline)):
        negated, start, end = heapq.heappop(groups)
        if end - start == 1:
            errors[narrow[start]] = -negated
            continue
        middle, runs = (start + end) // 2, runs + 2
        for first, last in ((start, middle), (middle, end)):
            heapq.heappush(groups, (-simulation.error(narrow[first:last]), first, last))
    measured = len(errors)
    shares = {name: -negated / (end - start) for negated, start, end in groups for name in narrow[start:end]}
    errors.update(sorted(shares.items(), key=lambda pair: -pair[1]))
    return Sensitivities(together, list(errors), list(errors.values()), measured)


class _Simulation:
    def __init__(self, file: File, conversion: Conversion, feeds: Mapping[str, Any], focus: Sequence[Focus]) -> None:
        self._stepper, self._method, self._focus = Stepper(file.path), conversion.method, focus
        self._exact = self._stepper.run(feeds, keeps_all=True)
        self._weights: dict[tuple[str, int | None], Any] = {}
        calibrated = load_tensors_data(Path(conversion.ranges.path)).items() if conversion.ranges else ()
        self._ranges = {name: [float(np.ravel(end)[0]) for end in found.range_value] for name, found in calibrated}

    def error(self, narrow: Collection[str]) -> float:
        """Only what follows from a narrow node is computed again."""
        stepper, narrow = self._stepper, set(narrow)
        changed: dict[str, Any] = {}
        try:
            for at, (node, reads) in enumerate(zip(stepper.nodes, stepper.reads)):
                is_narrow = node.name in narrow
                if is_narrow or not changed.keys().isdisjoint(reads):
                    given = {name: changed.get(name, self._exact[name]) for name in reads}
                    if is_narrow:
                        given = {name: self._read(node, name, value) for name, value in given.items()}
                    for name, value in zip(filter(None, node.output), stepper.computed(at, given)):
                        changed[name] = self._rounded(name, value) if is_narrow and self._method != DYNAMIC else value
        except Exception:  # such as an index that rounding has put out of range
            return WORST
        names = [stepper.outputs[one.output] for one in self._focus]
        errors = [_error(self._exact[n], changed.get(n, self._exact[n]), one) for n, one in zip(names, self._focus)]
        return min(sum(errors), WORST)

    def _read(self, node: Any, name: str, value: Any) -> Any:
        if name not in self._stepper.weights or not _is_float(value):
            return self._rounded(name, value)
        key = name, _channel_axis(node, name)
        if key not in self._weights:
            is_bias = node.op_type in WEIGHT_AT and value.ndim == 1
            self._weights[key] = (
                _halved_weight(value) if self._method == FLOAT16 else value if is_bias else _symmetric(value, key[1])
            )
        return self._weights[key]

    def _rounded(self, name: str, value: Any) -> Any:
        if not _is_float(value):
            return value
        with np.errstate(all="ignore"):
            if self._method == FLOAT16:
                return np.asarray(value.astype(np.float16), np.float32)
            low, high = self._ranges.get(name) or (value.min(), value.max())
            low, high = min(low, 0), max(high, 0)
            step = (high - low) / 255 or 1
            return np.asarray(np.round(value.clip(low, high) / step) * step, np.float32)


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float32 and value.size > 0


def _halved_weight(weight: Any) -> Any:
    """The converter keeps each weight finite, and away from zero."""
    kept = np.where(np.isfinite(weight), np.sign(weight) * np.abs(weight).clip(_LEAST_HALF, _LARGEST_HALF), weight)
    return np.asarray(kept.astype(np.float16), np.float32)


def _channel_axis(node: Any, name: str) -> int | None:
    """Return the axis along which a weight has a scale for each index."""
    if node.op_type not in WEIGHT_AT or node.op_type == "Gather" or name == node.input[0]:
        return None
    is_transposed = any(one.name == "transB" and one.i for one in node.attribute)
    return 0 if node.op_type == "Conv" or is_transposed else -1 if node.op_type == "MatMul" else 1


def _symmetric(weight: Any, axis: int | None) -> Any:
    others = tuple(at for at in range(weight.ndim) if axis is None or at != axis % weight.ndim)
    steps = np.abs(weight).max(others, keepdims=True) / 127
    steps = np.where(steps > 0, steps, 1)
    return np.asarray(np.round(weight / steps) * steps, np.float32)


def _error(right: Any, actual: Any, focus: Focus) -> float:
    if np.shape(right) != np.shape(actual):
        return WORST
    right, actual = np.asarray(right, np.float64), np.asarray(actual, np.float64)
    if focus.axis is not None:
        channels = [index for first, last in focus.runs for index in range(first, last + 1)]
        right, actual = right.take(channels, focus.axis), actual.take(channels, focus.axis)
    counted = np.isfinite(right) & (right > -_MASKED_FROM)  # without a mask's values
    right, actual = (right[counted], actual[counted]) if counted.any() else (right, actual)
    with np.errstate(all="ignore"):
        error = float(np.square(actual - right).sum() / (np.square(right).sum() or 1))
    return error if math.isfinite(error) else WORST
