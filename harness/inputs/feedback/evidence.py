"""What the stream of one cell comes to: its finding, how the error grew, and what was left out."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.graphs.file import GraphFile
from harness.inputs.feedback.free_run import FreeRun, NoStreamError, OutputDrift, RuntimeDiedError
from harness.inputs.feedback.recurrence import Recurrence
from harness.inputs.inputs import FailingInput
from harness.judge import status
from harness.judge.finding import PASS, UNDECIDABLE, Drifting, Finding, Kind, worst
from harness.judge.messages import root_cause
from harness.progress import working
from harness.references.reference import Batch
from harness.results.drift import Drift
from harness.results.records import Cell
from harness.results.vocabulary import Stage, Status
from harness.results.wording import counted, error_text, loss_figures
from harness.verify.misses import Excusing
from harness.verify.verification import InputResult
from harness.verify.verify import ON_EVERY_INPUT, verify

MOST_OUTPUTS = 8
_LOSSES = (Kind.LOSS_ACCEPTED, Kind.LOSS_UNJUDGED)


class StreamEvidence(Struct, frozen=True, kw_only=True):
    finding: Finding = PASS
    results: Sequence[InputResult] = ()
    reduced: FailingInput | None = None  # a single step that is wrong
    drift: Drift | None = None
    notes: Sequence[str] = ()

    @property
    def failing(self) -> Batch | None:
        return self.reduced.batch if self.reduced else None

    def described(self, cell: Cell) -> Cell:
        return replace(cell, drift=self.drift or cell.drift, warnings=(*self.notes, *cell.warnings))


class Streaming(Struct, frozen=True):
    """A stream as a kind of input."""

    recurrence: Recurrence

    def follows(self, finding: Finding) -> bool:
        """The flags that a quantised file would pass must hold in a stream too."""
        is_right = finding.status is Status.PASS or finding.kind is Kind.LOSS_UNJUDGED
        return is_right and bool(self.recurrence.carried)

    def tried(self, graph: GraphFile, runtime: str, so_far: Sequence[InputResult]) -> StreamEvidence:
        recurrence, settings = self.recurrence, self.recurrence.session.settings
        if obstacle := recurrence.obstacle:
            return self._without_a_stream(obstacle)
        if recurrence.grows and matrix().runtime_named(runtime).compiles:
            return StreamEvidence(notes=[f"no stream was run, since {runtime} compiles for each length of the cache"])
        excusing = Excusing.like(so_far if settings.inputs or settings.min_share < 1 else ())
        try:
            with working(f"a stream in {runtime}"):
                return self._judged(self._run(graph, runtime, excusing), graph, runtime, excusing)
        except NoStreamError as error:
            return self._without_a_stream(str(error))
        except RuntimeDiedError as error:
            return StreamEvidence(finding=status.of_unfinished(error.outcome, Stage.RUN))

    def _without_a_stream(self, why: str) -> StreamEvidence:
        return self._cut_short(
            StreamEvidence(), f"no stream was run, since {why}", is_needed=bool(self.recurrence.told)
        )

    def _run(self, graph: GraphFile, runtime: str, excusing: Excusing) -> FreeRun:
        for steps in self.recurrence.lengths:
            run = FreeRun(self.recurrence, graph, runtime, steps, excusing)
            is_settled = any(one.fails for one in run.outputs) or not any(one.is_growing for one in run.outputs)
            if is_settled or run.own.trace.steps < steps:
                break
        return run

    def _judged(self, run: FreeRun, graph: GraphFile, runtime: str, excusing: Excusing) -> StreamEvidence:
        recurrence, trace = self.recurrence, run.own.trace
        drift = Drift(
            state=tuple(map(recurrence.names.of, recurrence.carried)),
            steps=trace.steps,
            source=recurrence.source,
            ends=tuple(run.ends),
            growth=tuple(one.growth for one in run.outputs[:MOST_OUTPUTS]),
        )
        losses = [loss for one in run.outputs for loss in one.losses if loss.kind in _LOSSES]
        found = StreamEvidence(
            finding=replace(worst([PASS, *losses]), origin="the stream") if losses else PASS,
            results=[InputResult(PASS, by_output=losses)],
            drift=drift if drift.growth else None,
        )
        if wrong := self._wrong_step(run, graph, runtime, excusing):
            return replace(found, finding=wrong.finding, reduced=wrong)
        if run.outputs and run.outputs[0].fails:
            return replace(found, finding=self._drifting(run.outputs[0], drift, is_halved=run.is_halved))
        if trace.failure:
            place, title = f"step {trace.steps + 1:,} of the stream", matrix().runtime_named(runtime).title
            failed = Finding(Kind.CANNOT_RUN, Stage.RUN, root_cause(trace.failure), origin=place, runtime=title)
            return replace(found, finding=failed)
        return self._with_shortfall(found, run)

    def _wrong_step(self, run: FreeRun, graph: GraphFile, runtime: str, excusing: Excusing) -> FailingInput | None:
        """A step that is wrong by itself is no drift, and can be explained as any other input is."""
        if not (batches := run.single_steps()):
            return None
        joined, examples = Batch.joined(list(batches.values())), len(self.recurrence.examples.calls)
        verified = verify(
            self.recurrence.session, graph, joined, runtime, [*ON_EVERY_INPUT, excusing], ends_at_mismatch=True
        )
        findings = [one for result in verified.results for one in (result.finding, *result.by_output)]
        for finding in findings or [verified.finding]:
            if finding.status is not Status.PASS and finding.kind not in (*UNDECIDABLE, Kind.LOSS_UNJUDGED):
                step = list(batches)[finding.example]
                difference = finding.difference and replace(finding.difference, example=examples + 1)
                origin = f"step {step:,} of the stream"
                placed = replace(finding, origin=origin, example=examples, on_probe=True, difference=difference)
                return FailingInput(batches[step], placed)
        return None

    def _drifting(self, output: OutputDrift, drift: Drift, *, is_halved: bool) -> Finding:
        assert output.first_miss is not None
        growth, missed = output.growth, [one.loss for one in output.losses if one.status.failed and one.loss]
        if missed:
            rule = f"your metrics allow, with {loss_figures(missed[0])}"
        elif growth.limit is None:
            rule = "your tolerance allows"
        else:
            rule = f"the limit of {error_text(growth.limit)}"
        largest = max(growth.errors)
        return Drifting(
            Kind.DRIFT,
            Stage.COMPARE,
            rule,
            output=growth.output,
            step=drift.ends[output.first_miss],
            error=largest,
            worst_step=drift.ends[growth.errors.index(largest)],
            precision=self.recurrence.examples.reference.rule.precision,
            is_halved=is_halved,
        )

    def _with_shortfall(self, found: StreamEvidence, run: FreeRun) -> StreamEvidence:
        """Say why the stream is shorter than planned, or why a longer one is worth running."""
        recurrence, right, steps = self.recurrence, run.right.trace, run.own.trace.steps
        asked = recurrence.session.settings.steps
        if steps < right.steps or (steps < run.plan.steps and not (right.failure or right.diverged)):
            why = "more would pass half of --timeout" if asked else "more would take long. Give --steps for more"
        elif right.failure:
            why = f"{recurrence.title} rejects the next: {root_cause(right.failure)}"
        elif right.diverged:
            why = f"{recurrence.title}'s own state then grows without bound"
        elif steps < recurrence.lengths[0]:
            why = "its cache would then pass a bound, or the longest that the harness runs"
        elif growing := [one.growth.output for one in run.outputs if one.is_growing]:
            note = f"the error of {growing[0]} still grows at step {steps:,}. Give --steps your real length"
            return replace(found, notes=[note])
        else:
            return found
        said = f"the stream ended after {counted(steps, 'step')}, since {why}"
        return self._cut_short(found, said, is_needed=bool(recurrence.told) and steps < 2)

    def _cut_short(self, found: StreamEvidence, said: str, *, is_needed: bool) -> StreamEvidence:
        """A stream that the user asked for must run, or there is no pass."""
        if is_needed or self.recurrence.session.settings.steps:
            return replace(found, finding=worst([found.finding, Finding(Kind.STREAM_SHORT, Stage.COMPARE, said)]))
        return replace(found, notes=[*found.notes, said])
