"""Oracles: the inputs that a graph is run on, and the answers that it must give."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.facts import Eager, Example, Feed, Influence, Input, Layout, Noise, OtherCall, Spread
from harness.judge import status, wording
from harness.judge.arrays import arrays
from harness.judge.compare import Answer, Leeway, OpenChoices, compare
from harness.judge.finding import PASS, Finding, Kind, worst
from harness.judge.messages import root_cause
from harness.judge.outcome import Outcome
from harness.judge.tolerance import AUTOMATIC, USUAL, Rule, UserTolerance
from harness.models.jobs import ModelJobs
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed
from harness.runner.calls import call, workers
from harness.runner.once import Once

T = TypeVar("T")
# Given the inputs of some examples and the runs to make, it measures the spread of each.
Measure = Callable[[Sequence[Sequence[Feed]], Noise], Outcome[Sequence[Spread]]]
FEW_RUNS, MANY_RUNS = 4, 16  # of eager with noise. The few are among the many, and mostly suffice
_WHY_LONE = {
    "rejected": "eager rejects it with other floats",
    "not finite": "with other floats, eager gives NaN or infinity",
    "unvaried": "it has no floats to vary",
}


class UnjudgedError(Exception):
    """A job that only serves the judgement gave no answer."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        self.finding = status.of_ours(outcome, Stage.COMPARE)
        super().__init__(outcome.detail)


class Oracle:
    """Inputs and their right answers, from anywhere. It is safe to use from several threads."""

    def __init__(
        self,
        measure: Measure,
        tolerance: UserTolerance = AUTOMATIC,
        inputs: Sequence[Input] | None = None,
        rule: Rule = USUAL,
    ) -> None:
        """Without `inputs`, each example's feeds are in the order of the graph's own inputs."""
        self.tolerance, self.inputs, self.rule = tolerance, inputs, rule
        self.examples: list[Example] = []
        self.feeds: list[Sequence[Feed]] = []
        self.answers: list[Answer] = []
        self._measure, self._once, self._lock = measure, Once(), threading.Lock()
        self._decided: set[int] = set()  # the examples on which nothing is left open

    def add(self, examples: Sequence[Example], folder: Path) -> range:
        """Take in what one job observed, and return the numbers that its examples get."""
        with self._lock:
            batch = range(len(self.examples), len(self.examples) + len(examples))
            for index, example in zip(batch, examples, strict=True):
                self.examples.append(example)
                self.feeds.append([Feed.of(tensor, folder) for tensor in example.inputs])
                answer = Answer(
                    outputs=arrays(example.outputs, folder),
                    labels=example.labels,
                    repeat=None if example.repeat is None else arrays(example.repeat, folder),
                    leeways=functools.partial(self._leeways, index, batch),
                    choices=functools.partial(self._choices, index, batch),
                    rule=self.rule,
                )
                self.answers.append(answer)
        return batch

    def sibling(self) -> "Oracle":
        """Return an oracle of the same model that has no inputs yet."""
        return Oracle(self._measure, self.tolerance, self.inputs, self.rule)

    def only(self, indices: Sequence[int]) -> "Oracle":
        """Return an oracle of some of the inputs, which shares their evidence with this one."""
        part = self.sibling()
        part.take(self, indices)
        return part

    def take(self, other: "Oracle", indices: Sequence[int]) -> None:
        self.examples += [other.examples[at] for at in indices]
        self.feeds += [other.feeds[at] for at in indices]
        self.answers += [other.answers[at] for at in indices]

    def review(self, finding: Finding, unread: Sequence[int]) -> tuple[Finding, list[str]]:
        """Add what single runs cannot show, and any notes. `unread` are the inputs that the graph does without."""
        return finding, []

    def _leeways(self, index: int, batch: range, precision: str | None, lowest_first: bool = False) -> Iterator[Leeway]:
        """The few runs are made for a whole batch at once, since building the model can cost more than they do."""
        few = Noise(FEW_RUNS, lowest_first=lowest_first, precision=precision)
        many = dataclasses.replace(few, runs=MANY_RUNS, wide=True)
        for noise, examples in ((few, batch), (many, range(index, index + 1))):
            spread, folder = self._spread(index, examples, noise)
            if not spread.leaves_choices:
                self._decided.add(index)
            yield self._leeway(index, spread, folder)

    def _choices(self, index: int, batch: range) -> OpenChoices | None:
        if index in self._decided:
            return None
        spread, folder = self._spread(index, range(index, index + 1), Noise(other_choices=True))
        if not spread.lowest_first:
            return None
        other = replace(
            self.answers[index],
            outputs=arrays(spread.lowest_first, folder),
            leeways=functools.partial(self._leeways, index, batch, lowest_first=True),
            choices=lambda: None,
        )
        return OpenChoices(other, self._leeway(index, spread, folder))

    def _spread(self, index: int, examples: range, noise: Noise) -> tuple[Spread, Path]:
        outcome = self._once((examples, noise), lambda: self._measure([self.feeds[at] for at in examples], noise))
        return needed(outcome)[examples.index(index)], outcome.folder

    def _leeway(self, index: int, spread: Spread, folder: Path) -> Leeway:
        outputs = len(self.answers[index].outputs)
        if len(spread.spreads) != outputs:
            return Leeway([None] * outputs, lost=spread.lost)
        return Leeway(arrays(spread.spreads, folder), spread.reshaped, spread.step, spread.lost)


class EagerOracle(Oracle):
    """A model in plain PyTorch. Its methods may raise UnjudgedError."""

    def __init__(self, subject: ModelJobs, eager: Eager, folder: Path, rule: Rule = USUAL) -> None:
        assert eager.layout is not None
        self.eager, self.folder, self._subject = eager, folder, subject
        self.layout: Layout = eager.layout
        super().__init__(self._measure_model, subject.tolerance, eager.layout.inputs, rule)
        self.given = self.add(eager.examples, folder)

    def _measure_model(self, examples: Sequence[Sequence[Feed]], noise: Noise) -> Outcome[Sequence[Spread]]:
        subject = self._subject
        return subject.job(call(workers.noise.leeway.measure, subject.function, self.layout.outputs, examples, noise))

    def review(self, finding: Finding, unread: Sequence[int]) -> tuple[Finding, list[str]]:
        if finding.status not in (Status.PASS, Status.INCONCLUSIVE, Status.MISMATCH):
            return finding, []
        state = self._once("state", self._state)
        if finding.status is Status.MISMATCH:
            return replace(finding, attributes=state.attributes), []
        found, notes = worst([finding, state, self._keys(), self._emptiness()]), []
        if found.status is Status.PASS and self.eager.reuse.still_changing:
            notes.append(
                f"`forward` changes {listed(self.eager.reuse.attributes[:3])} on every call, which no graph does"
            )
        if found.status is not Status.PASS or not unread:
            return found, notes if found.status is Status.PASS else []
        influences = {self.layout.inputs[position].name: self._influence(position) for position in unread}
        if dropped := tuple(name for name, influence in influences.items() if influence.matters):
            return Finding(Kind.INPUT_DROPPED, Stage.COMPARE, inputs=dropped), []
        if untested := tuple(name for name, influence in influences.items() if not influence.tested):
            return Finding(Kind.INPUT_UNTESTED, Stage.COMPARE, inputs=untested), []
        return found, notes

    def notes(self) -> list[str]:
        """Return what holds for every graph of this model."""
        return [f"only one example ran: {_WHY_LONE[self.eager.lone]}. Give a second one"] if self.eager.lone else []

    def change_without_gradients(self) -> str | None:
        """Say how eager answers otherwise under torch.no_grad(), if it does."""
        if death := self.eager.without_gradients.death:
            return f"ends its process ({death})"
        for other in self.eager.without_gradients.calls:
            if other.failure:
                return f"raises {root_cause(other.failure)}"
            if (found := self._departure(other)).status is Status.MISMATCH:
                return f"answers otherwise (example {other.example + 1}, {wording.differing(found, 'with gradients')})"
        return None

    def _departure(self, other: OtherCall) -> Finding:
        answer = replace(self.answers[other.example], rule=Rule(self.rule.precision))  # no ratio excuses eager itself
        return worst([PASS, *compare(answer, arrays(other.outputs, self.folder), self.tolerance)])

    def _state(self) -> Finding:
        for other in self.eager.reuse.later if self._subject.case.answers_alike else ():
            if other.failure or self._departure(other).status is Status.MISMATCH:
                said = f"raises {root_cause(other.failure)}" if other.failure else "gives another answer"
                return Finding(
                    Kind.KEEPS_STATE, Stage.COMPARE, said, other.example, attributes=tuple(self.eager.reuse.attributes)
                )
        return PASS

    def _keys(self) -> Finding:
        """The graph's outputs bear the first example's keys, whatever eager calls them on another."""
        first = self.eager.examples[0].labels
        for index, example in enumerate(self.eager.examples):
            if example.labels != first:
                return Finding(
                    Kind.OUTPUT_KEYS, Stage.COMPARE, "", index, got=listed(first), wanted=listed(example.labels)
                )
        return PASS

    def _emptiness(self) -> Finding:
        outputs = [output for answer in self.answers[: len(self.given)] for output in answer.outputs]
        if any(output.holds_a_number for output in outputs):
            return PASS
        said = sorted({"NaN" if output.size else "empty" for output in outputs}, key=str.lower)
        return Finding(Kind.NOTHING_COMPARED, Stage.COMPARE, " or ".join(said))

    def _influence(self, position: int) -> Influence:
        examples = [self.feeds[index] for index in self.given]
        subject = self._subject
        return needed(
            subject.job(call(workers.model.eager.influence, subject.function, examples, position, subject.bounds))
        )


def needed(outcome: Outcome[T]) -> T:
    if outcome.value is None:
        raise UnjudgedError(outcome)
    return outcome.value
