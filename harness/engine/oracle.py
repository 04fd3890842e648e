"""Oracles: the inputs that a graph is run on, and the answers that it must give."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from harness.engine.feeding import Feed
from harness.engine.once import Once
from harness.engine.subject import Subject
from harness.facts import Choices, Eager, Input, Layout, OtherCall, Outcome, Spread
from harness.judge import status, wording
from harness.judge.arrays import Array, arrays
from harness.judge.compare import Answer, Leeway, OpenChoices, compare
from harness.judge.finding import PASS, Finding, Kind, worst
from harness.judge.messages import root_cause
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed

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
    """Inputs and their right answers, from anywhere."""

    def __init__(
        self,
        feeds: Sequence[Sequence[Feed]],
        answers: Sequence[Answer],
        tolerance: UserTolerance = AUTOMATIC,
        inputs: Sequence[Input] | None = None,
    ) -> None:
        """Without `inputs`, each example's feeds are in the order of the graph's own inputs."""
        self.feeds, self.answers, self.tolerance, self.inputs = feeds, answers, tolerance, inputs

    def varies(self, example: int) -> Sequence[int]:
        """Return the outputs whose right answer is another one on nearly every call."""
        return ()

    def review(self, finding: Finding, unread: Sequence[int]) -> tuple[Finding, list[str]]:
        """Add what single runs cannot show, and any notes. `unread` are the inputs that the graph does without."""
        return finding, []


class EagerOracle(Oracle):
    """A model in plain PyTorch. It is safe to use from several threads, and its methods may raise UnjudgedError."""

    def __init__(self, subject: Subject, eager: Eager, folder: Path) -> None:
        assert eager.layout is not None
        self.eager, self.folder, self._subject, self._once = eager, folder, subject, Once()
        self.layout: Layout = eager.layout
        feeds = [[Feed.of(tensor, folder / tensor.digest) for tensor in example.inputs] for example in eager.examples]
        answers = [
            Answer(
                outputs=arrays(example.outputs, folder),
                labels=example.labels,
                repeat=None if example.repeat is None else arrays(example.repeat, folder),
                leeways=functools.partial(self._leeways, index),
                choices=functools.partial(self._choices, index),
            )
            for index, example in enumerate(eager.examples)
        ]
        super().__init__(feeds, answers, subject.tolerance, eager.layout.inputs)
        self._decided: set[int] = set()  # the examples on which eager is known to leave nothing open

    def varies(self, example: int) -> Sequence[int]:
        return self.eager.examples[example].varies

    def review(self, finding: Finding, unread: Sequence[int]) -> tuple[Finding, list[str]]:
        if finding.status not in (Status.PASS, Status.INCONCLUSIVE, Status.MISMATCH):
            return finding, []
        state = self._once("state", self._state)
        if finding.status is Status.MISMATCH:
            return replace(finding, attributes=state.attributes), []
        found, notes = worst([finding, state, self._keys(), self._emptiness()]), self._unseen_outputs()
        if found.status is Status.PASS and self.eager.still_changing:
            notes.append(f"`forward` changes {listed(self.eager.attributes[:3])} on every call, which no graph does")
        if found.status is not Status.PASS or not unread:
            return found, notes if found.status is Status.PASS else []
        names: dict[bool | None, list[str]] = {True: [], False: [], None: []}
        for position in unread:
            names[self._depends_on(position)].append(self.layout.inputs[position].name)
        for kind, inputs in ((Kind.INPUT_DROPPED, names[True]), (Kind.INPUT_UNTESTED, names[None])):
            if inputs:
                return Finding(kind, Stage.COMPARE, inputs=tuple(inputs)), []
        return found, notes

    def notes(self) -> list[str]:
        """Return what holds for every graph of this model."""
        return [f"only one example ran: {_WHY_LONE[self.eager.lone]}. Give a second one"] if self.eager.lone else []

    def change_without_gradients(self) -> str | None:
        """Say how eager answers otherwise under torch.no_grad(), if it does."""
        for call in self.eager.without_gradients:
            if call.failure:
                return f"raises {root_cause(call.failure)}"
            if (found := self._departure(call)).status is Status.MISMATCH:
                return f"answers otherwise (example {call.example + 1}, {wording.differing(found, 'with gradients')})"
        return None

    def _departure(self, call: OtherCall) -> Finding:
        return worst([PASS, *compare(self.answers[call.example], arrays(call.outputs, self.folder), self.tolerance)])

    def _state(self) -> Finding:
        for call in self.eager.later:
            if call.failure or self._departure(call).status is Status.MISMATCH:
                said = f"raises {root_cause(call.failure)}" if call.failure else "gives another answer"
                return Finding(Kind.KEEPS_STATE, Stage.COMPARE, said, call.example, attributes=self.eager.attributes)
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
        outputs = [output for answer in self.answers for output in answer.outputs]
        if any(map(_holds_a_number, outputs)):
            return PASS
        said = sorted({"NaN" if output.size else "empty" for output in outputs}, key=str.lower)
        return Finding(Kind.NOTHING_COMPARED, Stage.COMPARE, " or ".join(said))

    def _unseen_outputs(self) -> list[str]:
        columns = zip(*(answer.outputs for answer in self.answers), strict=False)
        unseen = [
            self.answers[0].label(at) for at, column in enumerate(columns) if not any(map(_holds_a_number, column))
        ]
        advice = "is empty or NaN in every example, so none of its values was compared. Add an example that fills it"
        return [f"{label} {advice}" for label in unseen]

    def _depends_on(self, position: int) -> bool | None:
        def ask() -> bool | None:
            answers: list[bool | None] = []
            for feeds in self.feeds:
                outcome = self._subject.job("eager:influence", tuple[bool | None], example=feeds, position=position)
                if outcome.value is None:
                    raise UnjudgedError(outcome)
                answers += outcome.value
                if True in answers:
                    return True
            return False if False in answers else None

        return self._once(("influence", position), ask)

    def _leeways(self, index: int, lowest_first: bool = False) -> Iterator[Leeway]:
        """The few runs are made for all examples at once, since building the model can cost more than they do."""
        for runs, examples in ((FEW_RUNS, range(len(self.feeds))), (MANY_RUNS, range(index, index + 1))):
            outcome = self._subject.job(
                "leeway:rounding",
                list[Spread],
                outputs=self.layout.outputs,
                examples=[self.feeds[at] for at in examples],
                runs=runs,
                wide=runs == MANY_RUNS,
                lowest_first=lowest_first,
            )
            if outcome.value is None:
                raise UnjudgedError(outcome)
            spread = outcome.value[examples.index(index)]
            if not spread.leaves_choices:
                self._decided.add(index)
            yield leeway_of(spread, outcome.folder, len(self.answers[index].outputs))

    def _choices(self, index: int) -> OpenChoices | None:
        if index in self._decided:
            return None
        outcome = self._subject.job("leeway:choices", Choices, outputs=self.layout.outputs, example=self.feeds[index])
        if outcome.value is None:
            raise UnjudgedError(outcome)
        if outcome.value.spread is None:
            return None
        other = replace(
            self.answers[index],
            outputs=arrays(outcome.value.lowest_first, outcome.folder),
            leeways=functools.partial(self._leeways, index, lowest_first=True),
            choices=lambda: None,
        )
        return OpenChoices(other, leeway_of(outcome.value.spread, outcome.folder, len(self.answers[index].outputs)))


def leeway_of(spread: Spread, folder: Path, outputs: int) -> Leeway:
    if len(spread.spreads) != outputs:
        return Leeway([None] * outputs)
    return Leeway(arrays(spread.spreads, folder), spread.reshaped, spread.step)


def _holds_a_number(array: Array) -> bool:
    return any(not array.is_float or not np.isnan(block).all() for block in array.blocks())
