"""A reference says what the right answers are. A batch is some inputs with its answers to them."""

import dataclasses
import enum
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harness.facts import Example, Feed, Input
from harness.facts.noise import Noise, Spread
from harness.judge import status
from harness.judge.arrays import arrays
from harness.judge.compare import Answer, Movement, OpenChoices
from harness.judge.finding import PASS, Finding
from harness.judge.outcome import Outcome
from harness.judge.rule import Rule
from harness.judge.tolerance import UserTolerance
from harness.results.vocabulary import Stage
from harness.runner.once import Once

T = TypeVar("T")
FEW_RUNS, MANY_RUNS = 4, 16  # with noise. The few are among the many, and mostly suffice


class UnjudgedError(Exception):
    """A job that only serves the judgement gave no answer."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        self.finding = status.of_ours(outcome, Stage.COMPARE)
        super().__init__(outcome.detail)


def needed(outcome: Outcome[T]) -> T:
    if outcome.value is None:
        raise UnjudgedError(outcome)
    return outcome.value


class Reference(Protocol):
    @property
    def inputs(self) -> Sequence[Input] | None:
        """Return None if each input's feeds are in the order of the graph's own inputs."""

    @property
    def tolerance(self) -> UserTolerance: ...

    @property
    def rule(self) -> Rule: ...

    def measure(
        self, examples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None
    ) -> Outcome[Sequence[Spread]]:
        """Make these other runs on each input, and say how far they move its answer. Any files go to `scratch`."""


class Effort(enum.Enum):
    """How much evidence the answers of a batch have to give."""

    AS_NEEDED = enum.auto()  # the few runs on all inputs at once, and then the rest on each that needs it
    IN_DOUBT = enum.auto()  # the same, unless `references.doubts` has already made just the runs that an answer needs
    FEW = enum.auto()  # only the few runs, so that a failure is not sure
    MANY = enum.auto()  # the many runs on all inputs at once


class Gathered:
    """The runs with noise that were made so far on one input of a large model, whichever answer they were for."""

    def __init__(self, reference: Reference, feeds: Sequence[Feed]) -> None:
        self.reference, self.feeds = reference, feeds
        self.movement: Movement | None = None
        self.runs = 0


class Batch(Struct, frozen=True):
    """Some inputs, and a reference's answers to them. It is safe to use from several threads."""

    reference: Reference
    calls: Sequence[Example]
    feeds: Sequence[Sequence[Feed]]
    answers: Sequence[Answer]
    gathered: Sequence[Gathered | None]

    @classmethod
    def of(
        cls, reference: Reference, calls: Sequence[Example], folder: Path, effort: Effort = Effort.AS_NEEDED
    ) -> "Batch":
        """Take in what one job observed. With a fixed number of runs, the evidence lasts as long as `folder`."""
        feeds = [[Feed.of(tensor, folder) for tensor in one.inputs] for one in calls]
        spreads = _Spreads(reference, calls, feeds, folder, effort)
        return cls(reference, calls, feeds, spreads.answers, spreads.gathered)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """The answers go on sharing their evidence with the batches that they come from."""
        return cls(
            batches[0].reference,
            [one for batch in batches for one in batch.calls],
            [feeds for batch in batches for feeds in batch.feeds],
            [answer for batch in batches for answer in batch.answers],
            [runs for batch in batches for runs in batch.gathered],
        )

    def only(self, at: int) -> "Batch":
        return Batch(self.reference, [self.calls[at]], [self.feeds[at]], [self.answers[at]], [self.gathered[at]])

    def placed(self, finding: Finding, at: int) -> Finding:
        """Say which input a finding is about."""
        if finding == PASS:
            return finding
        difference = finding.difference and replace(finding.difference, example=at + 1)
        return replace(finding, example=at, on_probe=self.calls[at].is_probe, difference=difference)


class _Spreads:
    """The evidence on the answers of one job, each piece measured when it is first asked for."""

    def __init__(
        self,
        reference: Reference,
        calls: Iterable[Example],
        feeds: Sequence[Sequence[Feed]],
        folder: Path,
        effort: Effort,
    ) -> None:
        self._effort, self._scratch = effort, folder if effort in (Effort.FEW, Effort.MANY) else None
        self._reference, self._feeds, self._once = reference, feeds, Once()
        self._decided: set[int] = set()  # the inputs on which nothing is left open
        self.gathered = [Gathered(reference, its) if effort is Effort.IN_DOUBT else None for its in feeds]
        self.answers = [
            Answer(
                outputs=arrays(one.outputs, folder),
                labels=one.labels,
                repeat=None if one.repeat is None else arrays(one.repeat, folder),
                random=one.random,
                resized=one.resized,
                movements=functools.partial(self._movements, index),
                with_half_sums=functools.partial(self._movements, index, half_sums=True),
                choices=functools.partial(self._choices, index),
                rule=reference.rule,
            )
            for index, one in enumerate(calls)
        ]

    def _movements(
        self, index: int, precision: str | None, lowest_first: bool = False, half_sums: bool = False
    ) -> Iterator[Movement]:
        """The few runs are made for all the inputs at once, since building the model can cost more than they do."""
        few = Noise(FEW_RUNS, lowest_first=lowest_first, precision=precision, half_sums=half_sums)
        many = dataclasses.replace(few, runs=MANY_RUNS, wide=True)
        everyone, alone = range(len(self._feeds)), range(index, index + 1)
        steps = {Effort.FEW: [(few, everyone)], Effort.MANY: [(many, everyone)]}.get(
            self._effort, [(few, everyone), (many, alone)]
        )
        if (gathered := self.gathered[index]) and gathered.movement and few == Noise(FEW_RUNS):
            yield gathered.movement
            steps = [(many, alone)]
        for noise, examples in steps:
            spread, folder = self._spread(index, examples, noise)
            if not spread.leaves_choices:
                self._decided.add(index)
            yield self._movement(index, spread, folder)

    def _choices(self, index: int) -> OpenChoices | None:
        if index in self._decided or self._effort is Effort.FEW:
            return None
        spread, folder = self._spread(index, range(index, index + 1), Noise(other_choices=True))
        if not spread.lowest_first:
            return None
        other = replace(
            self.answers[index],
            outputs=arrays(spread.lowest_first, folder),
            movements=functools.partial(self._movements, index, lowest_first=True),
            with_half_sums=functools.partial(self._movements, index, lowest_first=True, half_sums=True),
            choices=lambda: None,
        )
        return OpenChoices(other, self._movement(index, spread, folder))

    def _spread(self, index: int, examples: range, noise: Noise) -> tuple[Spread, Path]:
        feeds = [self._feeds[at] for at in examples]
        outcome = self._once((examples, noise), lambda: self._reference.measure(feeds, noise, self._scratch))
        return needed(outcome)[examples.index(index)], outcome.folder

    def _movement(self, index: int, spread: Spread, folder: Path) -> Movement:
        outputs = len(self.answers[index].outputs)
        if len(spread.spreads) != outputs:
            return Movement([None] * outputs, lost=spread.lost)
        return Movement(arrays(spread.spreads, folder), spread.reshaped, spread.step, spread.lost)
