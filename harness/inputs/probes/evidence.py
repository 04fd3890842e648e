"""What the probes of one cell come to: its finding, what they covered, and what a pass rests on."""

import functools
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts import Example
from harness.facts.probes import Axis, Recipe
from harness.graphs.file import GraphFile
from harness.inputs.inputs import FailingInput
from harness.inputs.probes import wording
from harness.inputs.probes.as_example import example_source
from harness.inputs.probes.assumptions import assumptions
from harness.inputs.probes.prober import Prober, ProbeRun, withholds_a_pass
from harness.inputs.probes.shrinking import Shrunk, shrink
from harness.inputs.saving import save
from harness.judge.finding import PASS, UNDECIDABLE, Finding, Kind, worst
from harness.judge.messages import root_cause
from harness.references.reference import Batch
from harness.results.probes import FailedProbe, Probes
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import counted
from harness.verify.misses import Excusing
from harness.verify.verification import InputResult

# For an input that the graph lacks, a probe shows a value and a line at which that matters. And the flags that a
# quantised file would pass must hold for the probes too. A random output still has a shape, and neighbours.
_STILL_PROBED = (Kind.INPUT_DROPPED, Kind.INPUT_UNTESTED, Kind.LOSS_UNJUDGED, Kind.RANDOM)


class Probing(Struct, frozen=True):
    """Probes as a kind of input."""

    prober: Prober

    def follows(self, finding: Finding) -> bool:
        return finding.status is Status.PASS or finding.kind in _STILL_PROBED

    def tried(self, graph: GraphFile, runtime: str, so_far: Sequence[InputResult]) -> "ProbeEvidence":
        """Where the user's data or a share decides on the metrics, a probe need only be about as exact."""
        settings = self.prober.model.session.settings
        checks = [Excusing.like(so_far)] if settings.inputs or settings.min_share < 1 else []
        return ProbeEvidence(self.prober.run(graph, runtime, checks))


class ProbeEvidence:
    def __init__(self, run: ProbeRun, shrunk: Shrunk | None = None) -> None:
        self._shrunk = shrunk
        self.run, self._prober, self._reference = run, run.prober, run.prober.reference
        self._passed = [one for one in run.tried if one.finding.status is Status.PASS]

    @property
    def finding(self) -> Finding:
        """Only a failure bears on the cell's own finding, or else the loss of a quantised file."""
        if self.run.failing:
            return self.run.failing.finding
        losses = [one.finding for one in self.run.tried if one.finding.kind in (Kind.LOSS_ACCEPTED, Kind.LOSS_UNJUDGED)]
        return replace(worst([PASS, *losses]), example=0)

    @property
    def results(self) -> Sequence[InputResult]:
        return [one.result for one in self.run.tried]

    @property
    def failing(self) -> Batch | None:
        return self.run.failing.made.batch if self.run.failing else None

    @functools.cached_property
    def shrunk(self) -> Shrunk:
        return self._shrunk or shrink(self.run)

    def for_each_output(self) -> Iterator["ProbeEvidence"]:
        """Yield this evidence, and then the same about each other output that fails on the reduced probe."""
        yield self
        failing = self.shrunk.failing
        for finding in failing.result.by_output:
            if withholds_a_pass(finding) and finding.output != failing.finding.output:
                other = replace(failing, result=replace(failing.result, finding=replace(finding, on_probe=True)))
                yield ProbeEvidence(replace(self.run, chosen=other), replace(self.shrunk, failing=other))

    @functools.cached_property
    def reduced(self) -> FailingInput | None:
        if self.run.failing is None:
            return None
        shrunk, layout, examples = self.shrunk, self._reference.layout, self._reference.eager.examples
        batch, model = shrunk.failing.made.batch, self._prober.model
        if group := self._prober.broadcast_group(shrunk.failing.recipe):
            record = wording.wrong_broadcast(shrunk.failing.recipe.resizes[0], group, layout.inputs)
        else:
            record = FailedProbe(description=wording.verdict(shrunk, layout.inputs, examples, batch.feeds[0]))
        if shrunk.failing.recipe.changes:
            advice = wording.outside_the_examples(layout.inputs, self._reference.examples.feeds, batch.feeds[0])
            record = replace(record, advice=advice)
        if shrunk.decision:
            record = replace(record, source=shrunk.decision.source, code=shrunk.decision.code)
        if (settings := model.session.settings).writes:
            feeds = {given.name: feed for given, feed in zip(layout.inputs, batch.feeds[0], strict=True)}
            file = save(settings.out, "probes", model.case.name, feeds)
            example = example_source(settings.out / file, layout, batch.feeds[0])
            record = replace(record, file=file, example=example)
        as_last = Batch.joined([self._reference.examples, batch]).placed(shrunk.failing.finding, len(examples))
        return FailingInput(batch, replace(as_last, probe=record))

    def described(self, cell: Cell) -> Cell:
        assumed = assumptions(self.run) if cell.status is Status.PASS else ()
        return replace(cell, probes=self._coverage(), assumptions=assumed)

    def _coverage(self) -> Probes:
        examples = self._reference.eager.examples
        calls = [*examples, *(one.made.probe.example for one in self._passed)]
        shapes = {
            given.name: [one.inputs[at].shape for one in calls] for at, given in enumerate(self._reference.inputs)
        }
        unjudged = sum(one.finding.kind in UNDECIDABLE for one in self.run.tried)
        kinds = {wording.kind_of_value(change) for one in self._passed for change in one.recipe.changes}
        return Probes(
            examples=len(examples),
            ran=len(self.run.tried) - unjudged,
            sizes={
                name: tuple(tuple(sorted(set(axis))) for axis in zip(*its, strict=True)) for name, its in shapes.items()
            },
            fixed={
                name: tuple(axis for axis in range(len(its[0])) if Axis(at, axis) not in self._prober.axes)
                for at, (name, its) in enumerate(shapes.items())
            },
            values=tuple(sorted(kinds)),
            together=self._together(calls),
            unjudged=unjudged,
            steps=sum(bool(one.recipe.step) for one in self._passed),
            notes=(*self.run.notes, *self._prober.bounds.notes, *self._prober.equal_axes.notes, *self._losses()),
        )

    def _together(self, calls: Sequence[Example]) -> dict[str, tuple[int, ...]]:
        sizes = [[call.inputs[axis.input].shape[axis.axis] for axis in self._prober.axes] for call in calls]
        largest = [max(column) for column in zip(*sizes, strict=True)]
        if largest in sizes:
            return {}
        best = calls[max(range(len(calls)), key=lambda at: sorted(sizes[at]))]
        dynamic = sorted({axis.input for axis in self._prober.axes})
        return {self._reference.inputs[at].name: best.inputs[at].shape for at in dynamic}

    def _losses(self) -> list[str]:
        """Say which probes could not be made."""
        derived, inputs = self._prober.derived, self._reference.inputs
        deaths = {one: how for one, how in self._prober.deaths.items() if isinstance(one, Recipe)}
        lost = {**dict.fromkeys(derived.hung, "it did not return within the probes' time limit"), **deaths}
        notes = [f"PyTorch itself fails on {wording.recipe_name(one, inputs)}: {how}" for one, how in lost.items()]
        if excused := sum(one.finding.kind is Kind.LOSS_EXCUSED for one in self.run.tried):
            notes.append(f"{counted(excused, 'probe')} only had to be about as exact as your own inputs, and were")
        if derived.unwatched:
            why = root_cause(derived.unwatched)
            notes.append(
                f"no probe was aimed and no assumption is known, since the model fails while it is watched: {why}"
            )
        if derived.untraced and self.run.graph.guards is None:
            notes.append(
                f"what Python takes from sizes is not all known, as tracing fails: {root_cause(derived.untraced)}"
            )
        if derived.cut_short:
            notes.append("making probes took half of --timeout, so the rest were left out")
        return notes
