"""One graph on its own state, held against its reference on its own."""

import dataclasses
import functools
from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Carried, Feed
from harness.facts.feedback import Plan, WholeStep
from harness.graphs import feeding
from harness.graphs.file import GraphFile
from harness.graphs.running import run_on_own_state
from harness.inputs.feedback.frames import in_type_of
from harness.inputs.feedback.recurrence import Recurrence
from harness.judge.arrays import Array
from harness.judge.compare import Answer, compare
from harness.judge.drift import MARGIN, Errors, Run, errors_of
from harness.judge.finding import PASS, Finding, Kind
from harness.judge.metrics import is_covered
from harness.judge.outcome import End, Outcome
from harness.judge.tolerance import UserTolerance
from harness.references.reference import Batch, needed
from harness.results.drift import Growth
from harness.results.vocabulary import Status
from harness.verify.misses import Excusing

_ANY_ERROR = UserTolerance(atol=1e300)


class NoStreamError(Exception):
    """The graph cannot be run on its own outputs. The message says why."""


class RuntimeDiedError(Exception):
    def __init__(self, outcome: Outcome[object]) -> None:
        self.outcome = outcome
        super().__init__(outcome.detail)


class OutputDrift(Struct, frozen=True):
    growth: Growth
    first_miss: int | None  # the first passage in which it is too far off
    losses: Sequence[Finding] = ()  # at the end of each passage, if a metric covers it
    is_growing: bool = False  # so fast that a longer stream may well miss

    @property
    def fails(self) -> bool:
        return self.first_miss is not None and not self.growth.unjudged


class FreeRun:
    """Making one runs the graph. It may raise NoStreamError, RuntimeDiedError and UnjudgedError."""

    def __init__(self, recurrence: Recurrence, graph: GraphFile, runtime: str, steps: int, excusing: Excusing) -> None:
        self._recurrence, self._length, self._excusing = recurrence, steps, excusing
        self._reference, self.plan = recurrence.examples.reference, recurrence.plan(steps)
        self._places = graph.wiring.places(branch=True) if graph.wiring else None
        own_plan, self._positions = self._bound(graph)
        self.is_halved = any(graph.facts.inputs[pair.input].is_halved for pair in own_plan.carried)
        self.right = recurrence.right(steps)
        own_plan = dataclasses.replace(own_plan, steps=self.right.trace.steps)
        outcome = run_on_own_state(recurrence.session, graph, runtime, self._places, [own_plan], recurrence.scratch)
        if outcome.end is End.CRASH:
            raise RuntimeDiedError(outcome)
        self.own = Run(needed(outcome)[0], outcome.folder)

    @property
    def ends(self) -> list[int]:
        return [passage[-1].step for passage in self.own.trace.glimpses if passage]

    @functools.cached_property
    def outputs(self) -> list[OutputDrift]:
        """Return the drift of each output that the graph has, the worst first."""
        errors = {at: self._errors(self.own, at) for at in range(len(self._recurrence.names.outputs))}
        found = {at: its for at, its in errors.items() if its}
        # What follows from a state may be as far off as the user's metric lets that state be.
        lossy = [found.get(pair.output) for pair in self.plan.carried if is_covered(self._reference.rule, pair.output)]
        least = MARGIN * max((max(its.shares) for its in lossy if its), default=0)
        judged = [self._judged(at, its, least) for at, its in found.items()]
        return sorted(judged, key=lambda one: (not one.fails, not one.growth.unjudged, -max(one.growth.errors)))

    def single_steps(self) -> dict[int, Batch]:
        """Give the reference the very inputs that the graph met at the end of each passage. The keys are the steps."""
        whole = self.own.trace.whole
        answers = self._recurrence.answers([self._as_reference_takes(one) for one in whole]) if whole else {}
        return {whole[at].step: batch for at, batch in answers.items()}

    def _bound(self, graph: GraphFile) -> tuple[Plan, dict[int, int]]:
        """Return the plan in the graph's terms, and the place among its inputs of each of the reference's."""
        plan, recurrence = self.plan, self._recurrence
        bound = feeding.bind(graph, self._reference.inputs, [*plan.frames, *plan.quiet], recurrence.scratch)
        fed = (
            []
            if isinstance(bound, Finding)
            else [list(one.values()) for one in bound.examples if isinstance(one, dict)]
        )
        if isinstance(bound, Finding) or len(fed) < len(bound.examples) or False in bound.branches:
            raise NoStreamError("the graph does not take the inputs of the later steps")
        positions = {at: place for place, at in enumerate(bound.positions) if isinstance(at, int)}
        carried, first = [], recurrence.examples.calls[0]
        for pair in plan.carried:
            if pair.input in positions and (self._places is None or self._places[pair.output] is not None):
                carried.append(Carried(pair.output, positions[pair.input]))
            elif pair.input in positions and first.inputs[pair.input] != first.outputs[pair.output]:
                raise NoStreamError(f"the file lacks the output {recurrence.names.outputs[pair.output]}")
        counting = [positions[at] for at in plan.counting if at in positions]
        loud, quiet = fed[: len(plan.frames)], fed[len(plan.frames) :]
        return dataclasses.replace(plan, frames=loud, quiet=quiet, carried=carried, counting=counting), positions

    def _as_reference_takes(self, whole: WholeStep) -> list[Feed]:
        feeds = list(self.plan.frame(whole.step, whole.passage))
        for at in (*self.plan.counting, *(pair.input for pair in self.plan.carried)):
            if at in self._positions:
                fed = Feed.of(whole.inputs[self._positions[at]], self.own.folder)
                feeds[at] = in_type_of(feeds[at], fed, self._recurrence.scratch)
        return feeds

    def _errors(self, other: Run, output: int) -> Errors | None:
        is_float = self._recurrence.examples.answers[0].outputs[output].is_float
        return errors_of(self.right, other, output, self._reference.tolerance, is_float=is_float)

    def _judged(self, output: int, errors: Errors, least: float) -> OutputDrift:
        rule, answer = self._reference.rule, self._recurrence.examples.answers[0]
        feeding_it = (output, *(pair.output for pair in self.plan.carried))
        dtypes = [dtype for at in feeding_it for dtype in (answer.outputs[at].dtype, rule.of(at).precision or "")]
        limit: float | None = None
        losses: Sequence[Finding] = ()
        if is_covered(rule, output):
            losses = [by_output[output] for by_output in self._by_metrics]
            misses = [loss.status is Status.MISMATCH for loss in losses]
        elif self._reference.tolerance and answer.outputs[output].is_float:
            misses = [excess > 1 for excess in errors.excesses]
        else:
            limit = max(least, errors.limit(dtypes))
            misses = [share > limit for share in errors.shares]
        unjudged = any(misses) and self._rounding_explains(output, errors)
        shares = tuple(float(f"{share:.3g}") for share in errors.shares)
        growth = Growth(output=self._recurrence.names.outputs[output], errors=shares, limit=limit, unjudged=unjudged)
        is_growing = not unjudged and errors.is_nearing(limit or errors.limit(dtypes))
        first_miss = min(misses.index(True), len(shares) - 1) if any(misses) else None
        return OutputDrift(growth, first_miss, () if unjudged else losses, is_growing)

    def _rounding_explains(self, output: int, errors: Errors) -> bool:
        """A narrower graph parts sooner from a chaotic reference than noise does, so the whole stream counts."""
        for shaken in self._recurrence.shaken(self._length):
            if (own := self._errors(shaken, output)) and MARGIN * max(own.shares) >= max(errors.shares) > 0:
                return True
        return False

    @functools.cached_property
    def _by_metrics(self) -> list[list[Finding]]:
        """Judge the last step of each passage. Only the findings on the outputs that a metric covers mean anything."""
        found, first = [], self._recurrence.examples.answers[0]
        tolerance = self._reference.tolerance or _ANY_ERROR
        for right, own in zip(self.right.trace.whole, self.own.trace.whole, strict=False):
            if right.step == own.step and right.outputs and own.outputs:
                outputs = [Array.of(one, self.right.folder) for one in right.outputs if one]
                actual = [Array.of(one, self.own.folder) if one else None for one in own.outputs]
                answer = Answer(outputs=outputs, labels=first.labels, rule=first.rule)
                findings = compare(answer, actual, tolerance)
                found.append([self._unless_excused(finding) for finding in findings])
        return found

    def _unless_excused(self, finding: Finding) -> Finding:
        if finding.kind in (Kind.LOSS_TOO_HIGH, Kind.LOSS_UNJUDGED) and self._excusing.excuses(finding):
            return PASS
        return finding
