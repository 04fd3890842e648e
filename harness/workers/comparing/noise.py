"""The job that measures how far rounding may move the answers of a graph."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from harness.facts import Feed, File
from harness.facts.noise import Noise, Spread
from harness.workers.comparing.stepping import Around, Stepper
from harness.workers.noise.jitter import Envelope
from harness.workers.noise.nodes import NodeRounding
from harness.workers.onnx.running import flat
from harness.workers.process import failures, tensors


def measure(
    graph: File, outputs: Sequence[str], examples: Sequence[Mapping[str, Feed]], noise: Noise
) -> Sequence[Spread]:
    stepper = Stepper(graph.path)

    def answer(feeds: Mapping[str, Any], around: Around | None) -> list[Any]:
        values = stepper.run(feeds, around)
        arrays = flat([values[name] for name in outputs])
        return [array.astype("float32") if array.dtype.name in ("float16", "bfloat16") else array for array in arrays]

    def spread(example: Mapping[str, Feed]) -> Spread:
        feeds = {name: tensors.read(feed) for name, feed in example.items()}
        try:
            envelopes = list(map(Envelope, answer(feeds, None)))
            for seed in range(noise.runs):
                for envelope, output in zip(
                    envelopes, answer(feeds, NodeRounding(seed, noise.precision, noise.half_sums))
                ):
                    envelope.add(output)
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            return Spread(leaves_choices=False, lost=f"the graph does not run node by node: {failures.summary(error)}")
        spreads = [tensors.write(envelope.spread) for envelope in envelopes]
        return Spread(spreads, [envelope.reshaped for envelope in envelopes], leaves_choices=False)

    return list(map(spread, examples))
