"""The probes of one model, and what a runtime makes of them."""

import collections
import dataclasses
import functools
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harness import wire
from harness.environments.matrix import matrix
from harness.facts import Feed, SizeLimit
from harness.facts.probes import Axis, Change, Derived, Probe, Recipe, Request, Tracing
from harness.graphs.file import GraphFile
from harness.inputs.data.real import RealInputs
from harness.inputs.probes.bounds import ResolvedBounds, ResolvedEqualAxes, resolved, resolved_equal_axes
from harness.inputs.probes.steps import Steps
from harness.judge.finding import UNDECIDABLE, Finding, Kind, worst
from harness.judge.messages import root_cause
from harness.judge.outcome import End, Outcome
from harness.references.eager import EagerReference
from harness.references.reference import Batch, needed
from harness.results.vocabulary import Status
from harness.runner.calls import Job, call, workers
from harness.runner.once import Once
from harness.verify.verification import Check, InputResult
from harness.verify.verify import ON_EVERY_INPUT, verify

T = TypeVar("T")
MOST_DEATHS = 8  # of eager, after which the model is given up
STEPS, COMPILED_STEPS = 8, 3  # of a model whose outputs feed its next call
COMPILED_SHAPES = 4  # beyond the examples', for a runtime that compiles for each
COMPILED_BROADCASTS = 2  # for such a runtime
BATCH_WORK = 200 << 20  # of the probes whose noise is measured in one job
SLOW_WORK = 200 << 20  # for each probe that is asked for, in a runtime as fast as ONNX Runtime
_DIED = (Status.CRASH, Status.TIMEOUT)


class AnsweredProbe(Struct, frozen=True):
    """A probe, with eager's answer to it."""

    probe: Probe
    batch: Batch

    def turns(self, decisions: Collection[str]) -> bool:
        return any(decision.key in decisions for decision in self.probe.turned)


class JudgedProbe(Struct, frozen=True):
    made: AnsweredProbe
    result: InputResult

    @property
    def finding(self) -> Finding:
        """An output that is only counted hides no other."""
        found = self.result.finding
        if withholds_a_pass(found):
            return found
        others = [one for one in self.result.by_output if withholds_a_pass(one)]
        return replace(others[0], on_probe=True) if others else found

    @property
    def recipe(self) -> Recipe:
        return self.made.probe.recipe


class ProbeRun(Struct, frozen=True):
    """The probes of one graph in one runtime."""

    prober: "Prober"
    graph: GraphFile
    runtime: str
    checks: Sequence[Check]  # beyond those on every input
    tried: Sequence[JudgedProbe]
    untried: Sequence[AnsweredProbe]  # which come after a wrong answer
    notes: Sequence[str] = ()
    broadcasts: Sequence[JudgedProbe] | None = None  # None until they are tried
    chosen: JudgedProbe | None = None  # the failure that it is about, where that is not the gravest
    avoided: frozenset[str] = frozenset()  # the keys of the decisions whose failures are accepted

    @property
    def failing(self) -> JudgedProbe | None:
        if self.chosen:
            return self.chosen
        failed = [one for one in self.tried if withholds_a_pass(one.finding)]
        gravest = worst(one.finding for one in failed) if failed else None
        return next((one for one in failed if one.finding == gravest), None)

    def with_broadcasts(self) -> "ProbeRun":
        """Eager often takes one of two axes at size 1 by chance. So a graph may refuse that, but not get it wrong."""
        if self.broadcasts is not None:
            return self
        made = self.prober.broadcasts[: COMPILED_BROADCASTS if matrix().runtime_named(self.runtime).compiles else None]
        judged = self.prober.tried(self.graph, self.runtime, self.checks, made, to_the_end=True)
        wrong = [one for one in judged if one.finding.status is Status.MISMATCH]
        return replace(self, tried=[*self.tried, *wrong], broadcasts=judged)


class Prober:
    """It is safe to use from several threads. Its methods may raise UnjudgedError."""

    def __init__(
        self,
        reference: EagerReference,
        real_inputs: RealInputs | None,
        axes: Sequence[Axis],
        tied: Sequence[Sequence[Axis]] = (),
    ) -> None:
        """`axes` are the dynamic ones. Those that are `tied` only grow and shrink together."""
        self.reference, self.model, self.axes, self._once = reference, reference.model, axes, Once()
        self._real_inputs = real_inputs
        self._tied = [*tied, *_in_step(reference, axes)] if self.model.case.has_real_calls else tied
        self._about = self.model.function, reference.layout.outputs, reference.examples.feeds
        self.deaths: dict[Recipe | Tracing, str] = {}  # the probes on which eager died, and how

    @functools.cached_property
    def bounds(self) -> ResolvedBounds:
        """Real inputs bound the values that the user has not, and are only asked once they have run."""
        reference = self.reference
        seen = self._real_inputs.ranges() if self._real_inputs else ()
        return resolved([*seen, *self.model.bounds], reference.inputs, reference.eager.examples[0])

    @functools.cached_property
    def equal_axes(self) -> ResolvedEqualAxes:
        reference = self.reference
        return resolved_equal_axes(self.model.session.settings.equal_axes, reference.inputs, reference.eager.examples)

    @functools.cached_property
    def _request(self) -> Request:
        settings = self.model.session.settings
        tied = [*self._tied, *self.equal_axes.found]
        return Request(settings.probes, self.axes, self.bounds.found, settings.probe_nan, settings.timeout, tied)

    @property
    def derived(self) -> Derived:
        return self._derived()[0]

    @property
    def broadcasts(self) -> list[AnsweredProbe]:
        """They go with `derived.broadcasts`. No example has such sizes, so only a wrong answer to one is a failure."""
        derived, _, folder = self._derived()
        return self._once("broadcasts", lambda: self._taken_in([one.probe for one in derived.broadcasts], folder))

    def run(self, graph: GraphFile, runtime: str, checks: Sequence[Check] = ()) -> ProbeRun:
        made = [*self.made(self._beside(graph.limits)), *self._derived()[1]]
        if self.reference.rule.is_quantised:
            made = [one for one in made if all(map(self._keeps_the_range, one.probe.recipe.changes))]
        if self.reference.rule.accepts_loss and self._real_inputs:  # which say best what values lose
            made = [one for one in made if one.probe.turned or not one.probe.recipe.changes]
        if compiles := matrix().runtime_named(runtime).compiles:
            made = [one for one in made if one.probe.turned or not one.probe.recipe.empties]
            shapes = dict.fromkeys(map(_shapes, self.reference.examples.feeds))
            most = len(shapes) + COMPILED_SHAPES
            shapes |= dict.fromkeys(_shapes(one.batch.feeds[0]) for one in made)
            made = [one for one in made if _shapes(one.batch.feeds[0]) in list(shapes)[:most]]
        steps, notes = self._steps(graph, runtime, COMPILED_STEPS if compiles else STEPS)
        made = [*steps, *made][: self._request.most]
        if len(afforded := self._afforded(made, len(steps), matrix().runtime_named(runtime).slowness)) < len(made):
            share = f"{len(afforded)} of the {len(made)} probes"
            notes, made = [*notes, f"{runtime} is slow, so it gets {share}. Add --runtime ort for all"], afforded
        tried = self.tried(graph, runtime, checks, made)
        run = ProbeRun(self, graph, runtime, checks, tried, made[len(tried) :], notes)
        return run if run.failing else run.with_broadcasts()

    def broadcast_group(self, recipe: Recipe) -> Sequence[Axis]:
        """Return the axes that agree in the examples, if this recipe leaves only some of them at size 1."""
        return next((one.group for one in self.derived.broadcasts if one.probe.recipe == recipe), ())

    def made(self, recipes: Sequence[Recipe]) -> list[AnsweredProbe]:
        """Return the probes of those recipes that eager accepts."""

        def make() -> list[AnsweredProbe]:
            outcome = self._surviving(
                lambda request: call(
                    workers.inputs.deriving.make, *self._about, request, recipes, self.derived.has_takes
                )
            )
            return self._taken_in(needed(outcome), outcome.folder)

        return self._once(tuple(recipes), make) if recipes else []

    def tried(
        self,
        graph: GraphFile,
        runtime: str,
        checks: Sequence[Check],
        made: Sequence[AnsweredProbe],
        *,
        to_the_end: bool = False,
    ) -> list[JudgedProbe]:
        """Judge the probes in order, up to the first wrong answer. One that kills the runtime costs no other."""
        if not made:
            return []
        batch = Batch.joined([one.batch for one in made])
        verified = verify(
            self.model.session, graph, batch, runtime, [*ON_EVERY_INPUT, *checks], ends_at_mismatch=not to_the_end
        )
        if verified.results:
            return [JudgedProbe(one, result) for one, result in zip(made, verified.results, strict=False)]
        if len(made) == 1 or verified.finding.status not in _DIED:
            return [JudgedProbe(made[0], InputResult(verified.finding))]
        # The job may have met its deadline for the sake of all the probes before, so the suspect runs alone.
        at, found = verified.finding.example, list[JudgedProbe]()
        for part in (made[:at], made[at : at + 1], made[at + 1 :]):
            found += self.tried(graph, runtime, checks, part, to_the_end=True)
        return found

    def _afforded(self, made: Sequence[AnsweredProbe], steps: int, slowness: float) -> list[AnsweredProbe]:
        """A slow runtime gets the steps, each probe that turns a decision, and the others that its allowance covers."""
        left, kept = SLOW_WORK * self._request.most / slowness, []
        for at, one in enumerate(made):
            if slowness == 1 or at < steps or one.probe.turned or one.probe.work <= left:
                kept.append(one)
                left -= one.probe.work
        return kept or sorted(made, key=lambda one: one.probe.work)[:1]

    def _keeps_the_range(self, change: Change) -> bool:
        """A quantised graph is calibrated for the range of its data, and is not meant to be right outside it."""
        return "float" not in self.reference.examples.feeds[0][change.input].dtype or change.kind in (
            "draw",
            "pad",
            "pad left",
            "unmask",
        )

    def _steps(self, graph: GraphFile, runtime: str, count: int) -> tuple[list[AnsweredProbe], list[str]]:
        """Return the steps that eager accepts, and notes on any that it does not."""
        if not (carried := self.reference.layout.carried):
            return [], []
        steps, notes = (
            Steps(self.reference.examples, carried, self.axes, self.model.scratch, self.bounds.found),
            list[str](),
        )
        if steps.obstacle:
            return [], [steps.obstacle]
        for from_empty in (True, False):
            calls = list(steps.taken(self.model.session, graph, runtime, steps.planned(count, from_empty=from_empty)))
            outcome = self.model.job(call(workers.inputs.deriving.answer, *self._about[:2], calls))
            examples = [example for example in needed(outcome) if not example.failure]
            if failure := needed(outcome)[-1].failure:
                what = f"step {len(examples) + 1}" if examples or not from_empty else "an empty cache"
                notes.append(
                    f"the run on the graph's own outputs lacks {what}, which PyTorch rejects: {root_cause(failure)}"
                )
            if examples:
                break
        probes = [Probe(Recipe(0, step=step), example, 0, ()) for step, example in enumerate(examples, 1)]
        return self._taken_in(probes, outcome.folder), notes

    def _derived(self) -> tuple[Derived, list[AnsweredProbe], Path]:
        def derive() -> tuple[Derived, list[AnsweredProbe], Path]:
            outcome = self._surviving(lambda request: call(workers.inputs.deriving.derive, *self._about, request))
            derived = needed(outcome)
            return derived, self._taken_in(derived.probes, outcome.folder), outcome.folder

        return self._once("derived", derive)

    def _surviving(self, job: Callable[[Request], Job[T]]) -> Outcome[T]:
        """Start again without any probe of which eager dies."""
        for _ in range(MOST_DEATHS):
            outcome = self.model.job(
                job(dataclasses.replace(self._request, skipped=tuple(self.deaths))), stage="making probes"
            )
            if outcome.end not in (End.CRASH, End.TIMEOUT, End.MEMORY) or not outcome.about:
                break
            self.deaths = {**self.deaths, wire.unpacked(json.loads(outcome.about)): outcome.detail}
        return outcome

    def _taken_in(self, probes: Sequence[Probe], folder: Path) -> list[AnsweredProbe]:
        found: list[AnsweredProbe] = []
        random, resized = self._once("random", self.reference.random_outputs)
        for batch in _batches(probes):
            examples = [
                dataclasses.replace(probe.example, derived=True, is_probe=True, random=random, resized=resized)
                for probe in batch
            ]
            answered = Batch.of(self.reference, examples, folder, self.reference.effort)
            found += [AnsweredProbe(probe, answered.only(at)) for at, probe in enumerate(batch)]
        return found

    def _beside(self, limits: Sequence[SizeLimit]) -> list[Recipe]:
        places = {given.name: at for at, given in enumerate(self.reference.layout.inputs)}
        known = {probe.recipe for probe in self.derived.probes}
        recipes = [
            Recipe(self.derived.example, (dataclasses.replace(resize, size=size),))
            for limit in limits
            for resize in self.derived.movable
            if Axis(places.get(limit.input, -1), limit.axis) in resize.axes
            for size in (limit.inside, limit.outside)
        ]
        return [recipe for recipe in dict.fromkeys(recipes) if recipe not in known]


def _in_step(reference: EagerReference, axes: Sequence[Axis]) -> list[Sequence[Axis]]:
    """Return the axes of different inputs that a program keeps in step, as it does a mask and a cache."""
    groups: dict[tuple[int, ...], list[Axis]] = collections.defaultdict(list)
    for axis in axes:
        sizes = [example.inputs[axis.input].shape[axis.axis] for example in reference.eager.examples]
        if len(set(sizes)) > 1:
            groups[tuple(size - sizes[0] for size in sizes)].append(axis)
    return [group for group in groups.values() if len({axis.input for axis in group}) == len(group) > 1]


def withholds_a_pass(finding: Finding) -> bool:
    """A probe on which eager itself has no one right answer is only counted, and a loss is only added up."""
    return finding.status is not Status.PASS and finding.kind not in (*UNDECIDABLE, Kind.LOSS_UNJUDGED)


def _shapes(feeds: Sequence[Feed]) -> object:
    return tuple(feed.shape for feed in feeds)


def _batches(probes: Sequence[Probe]) -> Iterator[list[Probe]]:
    batch: list[Probe] = []
    for probe in probes:
        if batch and sum(one.work for one in batch) + probe.work > BATCH_WORK:
            yield batch
            batch = []
        batch.append(probe)
    yield batch
