"""The jobs that measure how far rounding may move the answers that a repair is held to."""

from __future__ import annotations

import functools
import json
import math
import re
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from harness.facts import Feed, File, Noise, Spread
from harness.workers import Json
from harness.workers.fixes.repair import calls, reading
from harness.workers.fixes.repair.evaluation import Evaluator
from harness.workers.intercept import operators
from harness.workers.intercept.operators import Interceptor
from harness.workers.noise.jitter import AMPLITUDES, Jitter, is_round, moved
from harness.workers.noise.leeway import spread_of
from harness.workers.process import tensors

_EXACT = re.compile(
    r"Abs|Neg|Sign|Floor|Ceil|Round|Relu|Clip|Where|Identity|Cast(Like)?|(Reduce|Global)?(Max|Min)(Pool)?|TopK|Trilu"
    r"|Reshape|Flatten|(Un)?[Ss]queeze|Transpose|Expand|Tile|Concat|Split.*|Slice|Pad|Gather.*|Sequence.*|Constant.*"
)
_ADDS_UP = re.compile(
    r"Conv.*|Gemm|MatMul|Einsum|Reduce.*|CumSum|.*(Pool|Normalization|Softmax|Attention)|LSTM|GRU|RNN"
)
_BY_WAY_OF_ONE = re.compile(r"Sigmoid|Tanh|Erf|Gelu|Mish|Softplus|LogSoftmax|[CS]?[Ee]lu|LSTM|GRU|RNN")


def of_call(call: str, samples: Sequence[Sequence[Feed]], noise: Noise) -> Sequence[Spread]:
    """Measure the spread of one torch call on each sample."""

    def run(sample: Sequence[Feed], interceptor: Interceptor | None, wide: bool) -> list[Any]:
        arrays = map(tensors.read, sample)
        slots = [calls.to_torch(calls.widened(array) if wide else array) for array in arrays]
        with operators.intercepted(interceptor or operators.TorchCall.make):
            return calls.run(json.loads(call), slots)

    return [spread_of(functools.partial(run, sample), noise) for sample in samples]


def of_graph(original: File, examples: Sequence[Mapping[str, Feed]], noise: Noise) -> Sequence[Spread]:
    """Measure the spread of a whole graph on each example."""
    model, noisy_node = reading.load(original.path), functools.partial(_noisy_node, Jitter(0))

    def run(example: Mapping[str, Feed], interceptor: Interceptor | None, wide: bool) -> list[Any]:
        around = noisy_node if interceptor and noise.runs and not wide else None
        evaluator = Evaluator(model, calls.widened) if wide else Evaluator(model, around=around)
        with operators.intercepted(interceptor or operators.TorchCall.make):
            outputs = evaluator.run({name: tensors.read(feed) for name, feed in example.items()}).outputs
        return list(map(calls.to_torch, outputs))

    return [spread_of(functools.partial(run, example), noise) for example in examples]


def _noisy_node(jitter: Jitter, operator: str, feeds: Json, compute: Callable[[Json], Sequence[Any]]) -> Sequence[Any]:
    """Give a standard node the noise that workers.noise.rounding gives a torch operator."""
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
