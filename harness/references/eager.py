"""The usual reference: a model in plain PyTorch."""

import copy
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.facts import Carried, Eager, Feed, Influence, Layout, Noise, OtherCall, Spread
from harness.judge.arrays import arrays
from harness.judge.compare import compare
from harness.judge.finding import PASS, Finding, worst
from harness.judge.outcome import Outcome
from harness.judge.rule import USUAL, Rule
from harness.models.jobs import ModelJobs
from harness.references.reference import Batch, needed
from harness.runner.calls import call, workers


class EagerReference:
    """Its methods may raise UnjudgedError."""

    def __init__(self, model: ModelJobs, eager: Eager, folder: Path, rule: Rule = USUAL) -> None:
        assert eager.layout is not None
        self.model, self.eager, self.folder, self.rule = model, eager, folder, rule
        self.layout: Layout = eager.layout
        self.inputs, self.tolerance = eager.layout.inputs, model.tolerance
        self.examples = Batch.of(self, eager.examples, folder)

    def held_to(self, rule: Rule) -> "EagerReference":
        return self if rule == self.rule else EagerReference(self.model, self.eager, self.folder, rule)

    def carrying(self, pairs: Sequence[Carried]) -> "EagerReference":
        """Return this reference with more outputs that feed its next call, in place of any for the same inputs."""
        if not pairs:
            return self
        carried = {pair.input: pair for pair in (*self.layout.carried, *pairs)}
        twin = copy.copy(self)
        twin.layout = dataclasses.replace(self.layout, carried=list(carried.values()))
        twin.eager = dataclasses.replace(self.eager, layout=twin.layout)
        return twin

    def measure(
        self, examples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None
    ) -> Outcome[Sequence[Spread]]:
        measuring = call(workers.noise.measuring.measure, self.model.function, self.layout.outputs, examples, noise)
        return self.model.session.job(self.model.role(), measuring, scratch) if scratch else self.model.job(measuring)

    def departure(self, other: OtherCall) -> Finding:
        """Judge another call of the model on one of the examples. No ratio excuses eager itself."""
        answer = replace(self.examples.answers[other.example], rule=Rule(precision=self.rule.precision))
        return worst([PASS, *compare(answer, arrays(other.outputs, self.folder), self.tolerance)])

    def influence(self, position: int) -> Influence:
        """Find out whether the answer depends on the values of one input."""
        model, feeds = self.model, self.examples.feeds
        return needed(model.job(call(workers.model.eager.influence, model.function, feeds, position, model.bounds)))
