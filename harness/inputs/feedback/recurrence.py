"""The reference's side of a stream: its plan, and the runs that all graphs are held against."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness.errors import UsageError
from harness.facts import Carried, Example, Feed
from harness.facts.feedback import Plan, Shake, Trace
from harness.facts.probes import Axis
from harness.inputs.data.stream import Stream
from harness.inputs.feedback import frames
from harness.inputs.probes.bounds import ResolvedBounds
from harness.inputs.probes.steps import Steps
from harness.judge.arrays import Array
from harness.judge.drift import LONGER, Run
from harness.judge.outcome import Outcome
from harness.references.reference import Batch, needed
from harness.references.state import Names
from harness.runner.once import Once
from harness.runner.session import Session

USUAL_STEPS = 4096
USUAL_GROWING_STEPS, MOST_GROWING_STEPS = 32, 8192  # of a cache that each step makes longer
USUAL_SECONDS = 20  # for each side of a stream whose length the user did not give
SHAKES = (Shake(1), Shake(0, is_biased=True), Shake(2))


@dataclasses.dataclass(kw_only=True)
class Recurrence:
    """A reference whose outputs may feed its next call. It is safe to use from several threads."""

    session: Session
    title: str
    names: Names
    examples: Batch
    carried: Sequence[Carried]
    told: Sequence[Carried]  # those of them that --state names
    dynamic: Sequence[Axis]
    bounds: ResolvedBounds
    real_inputs: Stream | None
    run: Callable[[Sequence[Plan]], Outcome[Sequence[Trace]]]
    scratch: Path
    _once: Once = dataclasses.field(default_factory=Once)

    @property
    def lengths(self) -> Sequence[int]:
        if asked := self.session.settings.steps:
            return [asked]
        return [USUAL_GROWING_STEPS] if self.grows else [USUAL_STEPS, USUAL_STEPS * LONGER]

    @property
    def grows(self) -> bool:
        return self._steps.grows

    @property
    def source(self) -> str:
        return self.real_inputs.shown if self.real_inputs and not self.grows else ""

    @property
    def obstacle(self) -> str | None:
        """Say why there can be no stream, if that is so."""
        if self._steps.obstacle and self.told:
            raise UsageError(f"--state: an output is longer than the input that it feeds, and {self._steps.obstacle}")
        if any(call.drew or call.repeat is not None for call in self.examples.calls):
            return f"{self.title} draws random numbers, or gives another answer each time"
        return self._steps.obstacle

    def plan(self, steps: int) -> Plan:
        return self._once(("plan", steps), lambda: self._plan(steps))

    def right(self, steps: int) -> Run:
        return self._once(("right", steps), lambda: self._ran(self.plan(steps)))

    def shaken(self, steps: int) -> Iterator[Run]:
        """Yield runs of the same stream with last-bit noise. Each is made when it is first asked for."""
        for shake in SHAKES:
            plan = dataclasses.replace(self.plan(steps), steps=self.right(steps).trace.steps, seconds=None, shake=shake)
            yield self._once((shake, steps), functools.partial(self._ran, plan))

    def answers(self, calls: Sequence[Sequence[Feed]]) -> dict[int, Batch]:
        """Answer single calls. Return those that the reference accepts, by their places."""
        outcome = self.run([Plan([feeds]) for feeds in calls])
        accepted = {at: trace.whole[0] for at, trace in enumerate(needed(outcome)) if not trace.failure}
        first = self.examples.calls[0]
        made = [
            Example(
                one.inputs, list(filter(None, one.outputs)), accesses=first.accesses, labels=first.labels, is_probe=True
            )
            for one in accepted.values()
        ]
        batch = Batch.of(self.examples.reference, made, outcome.folder)
        return {at: batch.only(number) for number, at in enumerate(accepted)}

    @functools.cached_property
    def _start(self) -> int:
        """Choose the first example that has a filled state, and is not silent."""
        state = {pair.input for pair in self.carried}

        def flaws(feeds: Sequence[Feed]) -> tuple[bool, int]:
            others = [Array.fed(feed) for at, feed in enumerate(feeds) if at not in state]
            silent = [one for one in others if one.is_float and not any(block.any() for block in one.blocks())]
            return any(0 in feeds[at].shape for at in state), len(silent)

        return min(range(len(self.examples.feeds)), key=lambda at: flaws(self.examples.feeds[at]))

    @functools.cached_property
    def _steps(self) -> Steps:
        start = self.examples.only(self._start)
        return Steps(start, self.carried, self.dynamic, self.scratch, self.bounds.found)

    def _plan(self, steps: int) -> Plan:
        settings, state = self.session.settings, {pair.input for pair in self.carried}
        seconds = settings.timeout / 2 if settings.steps else min(USUAL_SECONDS, settings.timeout / 4)
        plan = Plan((), frames.passage_ends(steps), steps, self.carried, seconds=seconds)
        if self.grows:
            planned = self._steps.planned(min(steps, MOST_GROWING_STEPS), from_empty=False)
            return dataclasses.replace(plan, frames=planned, steps=len(planned), ends=frames.passage_ends(len(planned)))
        counting = [at for at in range(len(self.names.inputs)) if at not in state and self._steps.counts_on(at)]
        plan = dataclasses.replace(plan, counting=counting)
        if self.real_inputs:
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            return dataclasses.replace(plan, frames=frames.real(self.real_inputs, state, folder))
        example = self.examples.feeds[self._start]
        constant = {*state, *counting, *(at for at in range(len(example)) if self._steps.stays(at))}
        loud, quiet = (frames.varied(example, constant, self.scratch, gain) for gain in (1, frames.QUIET))
        return dataclasses.replace(plan, frames=loud, quiet=quiet)

    def _ran(self, plan: Plan) -> Run:
        outcome = self.run([plan])
        return Run(needed(outcome)[0], outcome.folder)
