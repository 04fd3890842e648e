"""The jobs that measure how far rounding may move the answers that a repair is held to."""

from __future__ import annotations

import functools
import json
from typing import Any, Mapping, Sequence

from harness.facts import Feed, File
from harness.facts.noise import Noise, Spread
from harness.workers.fixes.repair import calls, reading
from harness.workers.fixes.repair.evaluation import Evaluator
from harness.workers.intercept import operators
from harness.workers.intercept.operators import Interceptor
from harness.workers.noise.measuring import spread_of
from harness.workers.noise.nodes import NodeRounding
from harness.workers.process import tensors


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
    model, noisy_node = reading.load(original.path), NodeRounding(0)

    def run(example: Mapping[str, Feed], interceptor: Interceptor | None, wide: bool) -> list[Any]:
        around = noisy_node if interceptor and noise.runs and not wide else None
        evaluator = Evaluator(model, calls.widened) if wide else Evaluator(model, around=around)
        with operators.intercepted(interceptor or operators.TorchCall.make):
            outputs = evaluator.run({name: tensors.read(feed) for name, feed in example.items()}).outputs
        return list(map(calls.to_torch, outputs))

    return [spread_of(functools.partial(run, example), noise) for example in examples]
