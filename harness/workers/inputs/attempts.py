"""Running eager on recipes, one after another in this process, and remembering what came of each."""

from __future__ import annotations

import contextlib
import enum
import json
import signal
import time
from dataclasses import replace
from typing import Any, Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from harness import wire
from harness.facts import CaseFunction, Example, Feed
from harness.facts.probes import Axis, Decision, Probe, Recipe, Request, Tracing
from harness.facts.script_exports import SteppedBound
from harness.workers.decisions import chance, tracing
from harness.workers.decisions.lines import Line
from harness.workers.decisions.tracing import Form, Place, Trace
from harness.workers.decisions.watching import Event, EventKind, Key, TooMuchWorkError, Watch
from harness.workers.inputs import building, variations
from harness.workers.inputs.values import Profile
from harness.workers.model import eager
from harness.workers.model.subject import Subject
from harness.workers.process import failures, jobs

# A probe may compute this many elements, or this many times as many as the largest example, whichever is more.
BLIND_WORK, BLIND_FACTOR = 8 << 20, 3
AIMED_WORK, AIMED_FACTOR = 256 << 20, 8
MOST_ELEMENTS = 8 << 20  # in the inputs of a probe, each of which is saved, shaken and compared
UNWATCHED_WORK = 64  # for each element of the inputs, where the operators cannot be counted
LEAST_PATIENCE, PATIENCE_FACTOR = 5, 200  # seconds for one probe, and times an example's
MOST_TRACES = 600
REPEATS = 3  # of a probe on which eager draws random numbers
MOST_INPUTS = 4  # whose values are searched


class ProbeEnding(enum.Enum):
    ACCEPTED = enum.auto()
    REJECTED = enum.auto()  # by eager, or it breaks one of the user's bounds
    UNUSABLE = enum.auto()  # eager ran, but its answer is not finite, is random or is not promised
    TOO_LARGE = enum.auto()
    HUNG = enum.auto()


class Attempt(NamedTuple):
    recipe: Recipe
    ending: ProbeEnding
    events: dict[Key, Event]
    example: Example = Example()
    work: int = 0

    @property
    def is_accepted(self) -> bool:
        return self.ending is ProbeEnding.ACCEPTED


class _HungError(BaseException):
    """No `except Exception` in the model hides it."""


class Attempts:
    """The runs of one model."""

    def __init__(
        self, case: CaseFunction, outputs: Sequence[str], examples: Sequence[Sequence[Feed]], request: Request
    ) -> None:
        self._deadline, self.request = time.monotonic() + request.seconds / 2, request
        self._subject = subject = Subject(case, outputs)
        given = [subject.examples.read(example) for example in examples]
        bounds = {bound.input: bound for bound in request.bounds if bound.axis is None}
        # For an axis whose sizes an export script declared, such as 2 * n + 1.
        self.declared = {
            Axis(bound.input, bound.axis): bound.sizes
            for bound in request.bounds
            if isinstance(bound, SteppedBound) and bound.axis is not None
        }
        names = subject.examples.inputs.values()
        self.profiles = [
            Profile(name, [variations.array_of(row[at]) for row in given], bounds.get(at))
            for at, name in enumerate(names)
        ]
        self._forms = given[0]
        self._weights = subject.weights
        self._patience, self._can_watch, self._runs_twice = 0.0, True, False
        started = time.monotonic()
        subject.renew()
        plain = subject.observed(given[0])
        self._patience = min(LEAST_PATIENCE + PATIENCE_FACTOR * (time.monotonic() - started), request.seconds / 8)
        # Some models cannot run while they are watched, and some round otherwise then.
        watched = self._watched(given[0], np.inf)[0]
        self._can_watch, self._runs_twice = (
            not watched.failure,
            not watched.failure and watched.outputs != plain.outputs,
        )
        self.unwatched = watched.failure
        runs = [self._watched(values, np.inf) for values in given]
        self.watch = runs[0][1]
        self._excused = {name for _, watch in runs for name in watch.broken}
        self.examples = [
            Attempt(Recipe(at), ProbeEnding.ACCEPTED, watch.events, example, watch.work)
            for at, (example, watch) in enumerate(runs)
        ]
        self.all = {attempt.recipe: attempt for attempt in self.examples}
        self.traces: dict[Recipe, Trace] = {}
        self._trace_count = 0
        self._by_inputs = {tuple(attempt.example.inputs): attempt for attempt in self.examples}

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def searched_inputs(self) -> list[int]:
        found = [at for at, one in enumerate(self.profiles) if (one.is_float or one.is_integer) and not one.is_mask]
        return found[:MOST_INPUTS]

    def allowance(self, aimed: bool) -> int:
        largest = max(attempt.work for attempt in self.examples)
        return max(AIMED_WORK, AIMED_FACTOR * largest) if aimed else max(BLIND_WORK, BLIND_FACTOR * largest)

    def foreseen_work(self, recipe: Recipe) -> float:
        """Assume that the work grows as the input that grows the most does."""
        shapes = building.shapes_of(recipe, self.profiles) or ()
        before = [max(1, profile.arrays[recipe.example].size) for profile in self.profiles]
        sizes = [np.prod(shape, dtype=np.float64) for shape in shapes]
        growth = max((size / old for size, old in zip(sizes, before)), default=1)
        return float(max(self.examples[recipe.example].work * growth, sum(sizes)))

    def run(self, recipe: Recipe, aimed: bool = False) -> Attempt:
        """The attempt bears an earlier recipe if that gave the same inputs."""
        if recipe not in self.all or (aimed and self.all[recipe].ending is ProbeEnding.TOO_LARGE):
            self.all[recipe] = self._attempt(recipe, self.allowance(aimed))
        return self.all[recipe]

    def probe(self, attempt: Attempt) -> Probe:
        example = self._with_repeat(attempt.example) if attempt.example.drew else attempt.example
        return Probe(attempt.recipe, example, attempt.work + self._weights // 8, self.turned(attempt))

    def _with_repeat(self, example: Example) -> Example:
        values, runs = self._subject.examples.read([Feed.of(tensor, jobs.folder()) for tensor in example.inputs]), []
        for seed in range(1, 1 + REPEATS):
            self._subject.renew()
            runs.append(self._subject.observed(values, seed).outputs)
        return replace(example, repeat=eager.repeat_among(example.outputs, runs))

    def turned(self, attempt: Attempt) -> list[Decision]:
        """A condition that the first example does not reach is named with its outcome, as on the way into a range."""
        first, found = self.examples[0].events, []
        for key, event in attempt.events.items():
            if (
                key.kind in (EventKind.NUMBERS, EventKind.TAKEN, EventKind.BRANCH)
                and first.get(key, event).outcome != event.outcome
            ):
                found.append(key.decision())
            elif key not in first and key.kind in (EventKind.NUMBERS, EventKind.TAKEN) and key.earlier < 2 and found:
                found.append(replace(key.decision(), key=f"{key.decision().key} {event.outcome}"))
        if attempt.recipe in self.traces:
            found += [place.decision() for place in self.turned_takes(attempt)]
        reading = {key.line.source for key, event in attempt.events.items() if event.from_inputs}
        takes = self.traces[attempt.recipe].takes if attempt.recipe in self.traces else {}
        reading.update(place.line.source for place, take in takes.items() if take.origin.is_from_values)
        return [replace(decision, reads_values=decision.source in reading) for decision in found]

    def turned_takes(self, attempt: Attempt) -> list[Place]:
        """A number only counts as turned if that made the program another."""
        first, other = self.traced(self.examples[0]), self.traced(attempt)
        changed = [place for place, take in other.takes.items() if first.takes.get(place, take).outcome != take.outcome]
        truths = [place for place in changed if other.takes[place].form is Form.TRUTH]
        is_another = not other.is_program_of(first)
        return truths + [place for place in changed if place not in truths and is_another]

    def traced(self, attempt: Attempt) -> Trace:
        if attempt.recipe not in self.traces:
            self.traces[attempt.recipe] = self.retraced(attempt)
        return self.traces[attempt.recipe]

    def retraced(
        self, attempt: Attempt, forced: Mapping[Place, Any] | None = None, with_constants: Collection[Place] = ()
    ) -> Trace:
        """A trace that was not made, or that did not end, differs from any other."""
        self._trace_count += 1
        is_too_late = self._trace_count > MOST_TRACES or (self.out_of_time and self._trace_count > 1)
        if is_too_late or Tracing(self._trace_count) in self.request.skipped:
            return Trace({}, None)
        values = self._subject.examples.read([Feed.of(tensor, jobs.folder()) for tensor in attempt.example.inputs])
        jobs.enter_stage("eager", about=json.dumps(wire.packed(Tracing(self._trace_count))))
        try:
            with _limited(self._patience):
                return tracing.trace(self._subject, values, forced, with_constants)
        except (_HungError, SystemExit):
            return Trace({}, None)
        except Exception as error:
            if not failures.out_of_memory(error):
                raise
            return Trace({}, None)
        finally:
            jobs.enter_stage("eager")

    def lines_that_draw(self) -> list[Line]:
        return chance.lines_that_draw(self._subject, self._forms)

    def _attempt(self, recipe: Recipe, allowance: int) -> Attempt:
        shapes = building.shapes_of(recipe, self.profiles)
        attempt = Attempt(recipe, ProbeEnding.REJECTED, {})
        if shapes is None or not self._is_within_bounds(recipe, shapes):
            return attempt
        if recipe in self.request.skipped:
            return attempt._replace(ending=ProbeEnding.UNUSABLE)
        elements = sum(np.prod(shape, dtype=np.float64) for shape in shapes)
        most_elements = max(
            MOST_ELEMENTS, AIMED_FACTOR * sum(max(array.size for array in one.arrays) for one in self.profiles)
        )
        if self.foreseen_work(recipe) > allowance or elements > most_elements or self.out_of_time:
            return attempt._replace(ending=ProbeEnding.TOO_LARGE)
        jobs.enter_stage("eager", about=json.dumps(wire.packed(recipe)))
        for arrays in building.candidates(recipe, self.profiles, shapes):
            values = list(map(variations.like, arrays, self._forms))
            saved = self._subject.saved(values)
            if saved not in self._by_inputs or self._by_inputs[saved].ending is ProbeEnding.TOO_LARGE:
                self._by_inputs[saved] = self._judged(recipe, values, allowance)
            attempt = self._by_inputs[saved]
            if attempt.ending not in (ProbeEnding.REJECTED, ProbeEnding.UNUSABLE):
                break
        jobs.enter_stage("eager")
        return attempt

    def _is_within_bounds(self, recipe: Recipe, shapes: building.Shapes) -> bool:
        for bound in self.request.bounds:
            size = None if bound.axis is None else shapes[bound.input][bound.axis]
            is_new = size is not None and size != self.profiles[bound.input].arrays[recipe.example].shape[bound.axis]
            if is_new and not (bound.low or 0) <= (size or 0) <= (np.inf if bound.high is None else bound.high):
                return False
        roots: dict[str, int] = {}
        for axis, sizes in self.declared.items():
            root, rest = divmod(shapes[axis.input][axis.axis] - sizes.offset, sizes.scale)
            if rest or roots.setdefault(sizes.root, root) != root:
                return False
        before = [profile.arrays[recipe.example].shape for profile in self.profiles]
        growths = (
            {shapes[one.input][one.axis] - before[one.input][one.axis] for one in axes} for axes in self.request.tied
        )
        return all(len(growth) == 1 for growth in growths)

    def _judged(self, recipe: Recipe, values: list[Any], allowance: int) -> Attempt:
        try:
            with _limited(self._patience):
                example, watch = self._watched(values, allowance)
        except _HungError:
            return Attempt(recipe, ProbeEnding.HUNG, {})
        except TooMuchWorkError:
            return Attempt(recipe, ProbeEnding.TOO_LARGE, {})
        except SystemExit:
            return Attempt(recipe, ProbeEnding.REJECTED, {})
        except Exception as error:
            if not failures.out_of_memory(error):
                raise
            return Attempt(recipe, ProbeEnding.TOO_LARGE, {})
        seen = [attempt.example for attempt in self.examples]
        has_nan = example.nans and not any(other.nans for other in seen)
        is_infinite = example.non_finite > example.nans and not any(other.non_finite > other.nans for other in seen)
        asked_for_nan = any(change.kind == "nan" for change in recipe.changes)
        is_random = example.drew and not any(other.drew for other in seen)
        is_unusable = ((has_nan or is_infinite) and not asked_for_nan) or is_random or watch.broken - self._excused
        ending = (
            ProbeEnding.REJECTED if example.failure else ProbeEnding.UNUSABLE if is_unusable else ProbeEnding.ACCEPTED
        )
        return Attempt(recipe, ending, watch.events, example, watch.work)

    def _watched(self, values: list[Any], allowance: float) -> tuple[Example, Watch]:
        watch = Watch(allowance, self.request.nan)
        self._subject.renew()
        example = self._subject.observed(values, within=watch.over if self._can_watch else None)
        if self._runs_twice and not example.failure:
            self._subject.renew()
            example = self._subject.observed(values)
        if not self._can_watch:
            watch.work = UNWATCHED_WORK * sum(int(np.prod(tensor.shape)) for tensor in example.inputs)
        return example, watch


@contextlib.contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """Stop a loop in Python. A hang in native code, or on Windows, meets the job's deadline instead."""

    def stop(*_: Any) -> None:
        raise _HungError

    if not hasattr(signal, "setitimer"):
        yield
        return
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
