"""The jobs that measure how far rounding may move the answers that a repair is held to."""

from __future__ import annotations

import functools
import json
import math
import re
from typing import Any, Callable, Sequence

import numpy as np

from harness.workers import Json, operators, tensors
from harness.workers.jitter import AMPLITUDES, Jitter, is_round, moved
from harness.workers.leeway import as_array, envelope
from harness.workers.repair import calls, reading
from harness.workers.repair.evaluation import Evaluator
from harness.workers.rounding import Rounding

_EXACT = re.compile(
    r"Abs|Neg|Sign|Floor|Ceil|Round|Relu|Clip|Where|Identity|Cast(Like)?|(Reduce|Global)?(Max|Min)(Pool)?|TopK|Trilu"
    r"|Reshape|Flatten|(Un)?[Ss]queeze|Transpose|Expand|Tile|Concat|Split.*|Slice|Pad|Gather.*|Sequence.*|Constant.*"
)
_ADDS_UP = re.compile(
    r"Conv.*|Gemm|MatMul|Einsum|Reduce.*|CumSum|.*(Pool|Normalization|Softmax|Attention)|LSTM|GRU|RNN"
)
_BY_WAY_OF_ONE = re.compile(r"Sigmoid|Tanh|Erf|Gelu|Mish|Softplus|LogSoftmax|[CS]?[Ee]lu|LSTM|GRU|RNN")


def of_call(call: str, samples: list[list[Json]], runs: int) -> list[Json]:
    """Measure the spread of one torch call on each sample."""
    described = json.loads(call)

    def run(sample: list[Json], seed: int | None, change: Callable[[Any], Any] = lambda value: value) -> list[Any]:
        slots = [calls.to_torch(change(tensors.read(tensor))) for tensor in sample]
        with operators.intercepted(operators.Call.make if seed is None else Rounding(seed)):
            results = calls.run(described, slots)
        return list(map(as_array, results))

    return [_spread(functools.partial(run, sample), runs) for sample in samples]


def of_graph(path: str, examples: list[dict[str, Json]], runs: int) -> list[Json]:
    """Measure the spread of a whole graph on each example."""
    model = reading.load(path)

    def run(example: Json, seed: int | None, change: Callable[[Any], Any] = lambda value: value) -> list[Any]:
        evaluator = Evaluator(model, change, None if seed is None else functools.partial(_noisy_node, Jitter(seed)))
        with operators.intercepted(operators.Call.make if seed is None else Rounding(seed)):
            outputs = evaluator.run({name: tensors.read(tensor) for name, tensor in example.items()}).outputs
        return [as_array(calls.to_torch(output)) for output in outputs]

    return [_spread(functools.partial(run, example), runs) for example in examples]


def _spread(run: Callable[..., list[Any]], runs: int) -> Json:
    attempts = [functools.partial(run, seed) for seed in range(runs)]
    return envelope(run(None), [*attempts, lambda: run(None, calls.widened)])


def _noisy_node(jitter: Jitter, operator: str, feeds: Json, compute: Callable[[Json], Sequence[Any]]) -> Sequence[Any]:
    """Give a standard node the noise that workers.rounding gives a torch operator."""
    plain = compute(feeds)
    operands, results = ([value for value in side if _is_float(value)] for side in (feeds.values(), plain))
    if _EXACT.fullmatch(operator) or not operands or not results:
        return plain
    if all(is_round(_wide(value), value.dtype.name).all() for value in (*operands, *results)):
        return plain
    terms = max(max(value.size // max(1, min(value.shape[:2], default=1)) for value in operands[:2]), 1)
    width = max(1, math.sqrt(terms) / 4) if _ADDS_UP.fullmatch(operator) and results[0].itemsize > 2 else 1
    width = min(width, 16) if operator.startswith("Conv") else width

    def shaken(value: Any, absolute: float) -> Any:
        if not _is_float(value):
            return value
        wide = _wide(value)
        shift = (np.abs(wide) + absolute) * jitter.by_position(wide) * (width * AMPLITUDES[value.dtype.name])
        return moved(wide, shift).astype(value.dtype)

    noisy = compute({name: shaken(value, 0) if value is operands[0] else value for name, value in feeds.items()})
    return [shaken(value, 0.5 if _BY_WAY_OF_ONE.fullmatch(operator) else 0) for value in noisy]


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in AMPLITUDES


def _wide(value: Any) -> Any:
    return value.astype(np.float32) if value.itemsize == 2 else value
