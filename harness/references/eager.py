"""The usual reference: a model in plain PyTorch."""

import copy
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.facts import Carried, Feed, Layout
from harness.facts.draws import SharedNoise
from harness.facts.eager import Eager, Influence, OtherCall
from harness.facts.noise import Noise, Spread
from harness.judge.arrays import arrays
from harness.judge.compare import compare, is_random
from harness.judge.finding import PASS, Finding, worst
from harness.judge.outcome import Outcome
from harness.judge.rule import USUAL, Rule
from harness.models.jobs import ModelJobs
from harness.references.reference import Batch, Effort, needed
from harness.runner.calls import call, workers


class EagerReference:
    """Its methods may raise UnjudgedError."""

    def __init__(self, model: ModelJobs, eager: Eager, folder: Path, rule: Rule = USUAL) -> None:
        assert eager.layout is not None
        self.model, self.eager, self.folder, self.rule = model, eager, folder, rule
        self.layout: Layout = eager.layout
        self.inputs, self.tolerance = eager.layout.inputs, model.tolerance
        self.effort = Effort.IN_DOUBT if eager.is_large and not model.session.settings.bulk else Effort.AS_NEEDED
        self.examples, self._noise = Batch.of(self, eager.examples, folder, self.effort), model.case.noise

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

    def drawing(self, noise: SharedNoise) -> "EagerReference":
        """Return a reference for answers that eager gave on this noise. Its own examples are not among them."""
        other = copy.copy(self)
        other._noise = noise
        return other

    def random_outputs(self) -> tuple[list[int], list[int]]:
        """Return the outputs that are random on some example, and those of them whose sizes are too."""
        pairs = [
            (at, *pair)
            for answer in self.examples.answers
            for at, pair in enumerate(zip(answer.outputs, answer.repeat or (), strict=False))
        ]
        resized = {at for at, first, again in pairs if first.shape != again.shape}
        return sorted({at for at, first, again in pairs if is_random(first, again)}), sorted(resized)

    def measure(
        self, examples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None
    ) -> Outcome[Sequence[Spread]]:
        function = dataclasses.replace(self.model.function, noise=self._noise)
        measuring = call(workers.noise.measuring.measure, function, self.layout.outputs, examples, noise)
        return self.model.session.job(self.model.role(), measuring, scratch) if scratch else self.model.job(measuring)

    def departure(self, other: OtherCall) -> Finding:
        """Judge another call of the model on one of the examples. No ratio excuses eager itself."""
        answer = replace(self.examples.answers[other.example], rule=Rule(precision=self.rule.precision))
        return worst([PASS, *compare(answer, arrays(other.outputs, self.folder), self.tolerance)])

    def influence(self, position: int) -> Influence:
        """Find out whether the answer depends on the values of one input."""
        model, feeds = self.model, self.examples.feeds
        return needed(model.job(call(workers.model.eager.influence, model.function, feeds, position, model.bounds)))
