"""One case in one torch release: its oracle, its graphs, and the cells that `verify` makes of them."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace
from packaging.version import Version

from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.facts import Eager, Runs, SizeLimit, WithoutGradients
from harness.facts.probes import Axis
from harness.graphs.file import GraphFile
from harness.inputs.probes import summary
from harness.inputs.probes.prober import Prober, ProbeRun
from harness.inputs.probes.shrinking import shrink
from harness.inputs.probes.summary import ProbeFailure
from harness.judge import mode, status, wording
from harness.judge.finding import Finding, Kind, worst
from harness.judge.outcome import Outcome
from harness.judge.tolerance import Rule
from harness.models.catalogue import Case
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerOracle, Oracle, UnjudgedError
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status
from harness.runner.calls import call, workers
from harness.runner.releases import Release
from harness.runner.session import Session
from harness.sources.export_call import ExportOptions, dynamic_axes, unavailable
from harness.sources.exporter import Exported, amended, export
from harness.verify.gaps import gaps
from harness.verify.verify import Policy, Verification, verify

WITHOUT_GRADIENTS = "torch.set_grad_enabled(False)\n"
_INPUT_UNREAD = (Kind.INPUT_DROPPED, Kind.INPUT_UNTESTED)


class Judgement(Verification, frozen=True):
    """Its results are those on the examples. Its finding may be a probe's."""

    probes: ProbeRun | None = None


class Trial(ModelJobs):
    """It does each job that its cells need once, and is safe to use from several threads."""

    def __init__(
        self, session: Session, release: Release, case: Case, *, as_deployed: bool | None = None, probed: bool = True
    ) -> None:
        """`as_deployed` adds the checks that a user's own model gets: default threads, and the gradient mode."""
        super().__init__(session, release, case)
        self._as_deployed = not session.settings.bulk if as_deployed is None else as_deployed
        self._probed = probed and session.settings.probes > 0 and not release.host and not case.sample

    def cell(self, options: ExportOptions, runtime: str, *, in_full: bool = True) -> Cell:
        """Unless it is wanted `in_full`, a failing probe is neither shrunk nor saved."""
        exported, verified = self.exported(options), self.verified(options, runtime)
        run, failed = verified.probes, self.failing_probe(options, runtime) if in_full else None
        graph, finding = exported.graph, verified.finding
        if failed:
            finding = failed.finding if finding.on_probe else replace(finding, probe=failed.finding.probe)
        # The assumptions say what these warnings only suspect, and correct models raise them too.
        warnings = [warning for warning in exported.warnings if not (run and warning.category == "TracerWarning")]
        used = [self.release.environment, graph and self.session.constant(matrix().runtime_named(runtime).environment)]
        opset = graph.facts.opset if graph else None
        swapped = f"the graph has opset {opset}, not {options.opset}" if options.opset not in (None, opset) else ""
        notes = [*verified.notes, *(self.oracle.notes() if graph else ()), *exported.notes]
        if self._as_deployed and finding.status is Status.PASS and not self.case.given:
            notes = [*self._gradient_notes(options, runtime), *notes]
        return Cell(
            file=self.case.source.file,
            case=self.case.name,
            torch=self.release.version,
            variant=self.release.variant_for(options.exporter),
            exporter=options.exporter,
            export_type=options.export_type,
            runtime=runtime,
            opset_requested=options.opset,
            opset=opset,
            status=finding.status,
            stage=finding.stage,
            detail=wording.detail(finding) or swapped,
            mode=self.mode(options),
            aten_ops=tuple(graph.facts.aten_ops) if graph else (),
            cached=verified.cached and finding.status is not Status.HARNESS_ERROR,
            cause=wording.cause(finding),
            environments=tuple(dict.fromkeys(place.id for place in used if isinstance(place, Environment))),
            operators=graph.facts.operators if graph else {},
            call=exported.call,
            warnings=(*notes, *map(str, warnings)),
            difference=finding.difference,
            placement=finding.placement,
            shortcut=bool(exported.call) and not self.case.given and self.release.takes_shortcut(options.exporter),
            sample=self.case.sample,
            probes=replace(summary.coverage(run), failed=finding.probe) if run else None,
            assumptions=summary.assumptions(run) if run and finding.status is Status.PASS else (),
        )

    def eager(self) -> Outcome[Eager]:
        gradient_mode = self._as_deployed and not self.case.given
        observing = call(workers.model.eager.observe, self.function, gradient_mode, self.bounds)
        return self.once("eager", lambda: self.job(observing))

    @property
    def oracle(self) -> EagerOracle:
        """There is one only once eager has run the examples."""
        observed = self.eager()
        assert observed.value is not None
        eager = observed.value
        return self.once("oracle", lambda: EagerOracle(self, eager, observed.folder))

    def exported(self, options: ExportOptions) -> Exported:
        if (plain := replace(options, epilogue="", disabled=())) != options:
            return self.once(options, lambda: amended(self, self.exported(plain), options))
        return self.once(options, lambda: self._obstacle(options) or export(self, self.oracle, options))

    def verified(self, options: ExportOptions, runtime: str) -> Judgement:
        return self.once((options, runtime), lambda: self._verify_export(options, runtime))

    def verify(
        self, graph: GraphFile, runtime: str, hosted: Outcome[Runs] | None = None, limits: Sequence[SizeLimit] = ()
    ) -> Judgement:
        """Judge any graph that stands for this case: on the examples, and then on the probes."""
        policy = Policy(threads=self._as_deployed, review=self.case.reviewer(self.oracle.eager, self.oracle.folder))
        verified = Judgement(**asdict(verify(self.session, graph, self.oracle, runtime, policy, hosted)))
        finding = verified.finding
        # For an input that the graph lacks, a probe shows a value and a line at which that matters.
        if self._probed and (finding.status is Status.PASS or finding.kind in _INPUT_UNREAD):
            try:
                run = self.prober(graph).run(graph, runtime, limits)
            except UnjudgedError as error:
                return replace(verified, finding=error.finding)
            verified = replace(verified, probes=run, finding=worst([finding, *run.counting]))
        return self._with_gaps(graph, verified) if verified.finding.status is Status.PASS else verified

    def _with_gaps(self, graph: GraphFile, verified: Judgement) -> Judgement:
        results = [*verified.results, *(one.result for one in (verified.probes.tried if verified.probes else ()))]
        names = self.oracle.layout.output_names
        # Some of torch's own operators return an empty tensor by design, as a norm does for statistics it did not take.
        found = gaps(graph, names, results, names if self.case.sample else self.session.settings.waived)
        finding = worst([verified.finding, found.finding])
        return replace(verified, finding=finding, notes=[*verified.notes, *found.notes])

    def prober(self, graph: GraphFile) -> Prober:
        layout = self.oracle.layout
        dynamic = dynamic_axes(layout, self.oracle.eager.examples)
        axes = tuple(Axis(at, axis) for at, given in enumerate(layout.inputs) for axis in dynamic.get(given.name, ()))
        return self.once(("prober", axes), lambda: Prober(self, self.oracle, axes))

    def failing_probe(self, options: ExportOptions, runtime: str) -> ProbeFailure | None:
        """Return the cell's failing probe, shrunk, if it has one."""
        run = self.verified(options, runtime).probes
        if run is None or run.failing is None:
            return None
        return self.once(("failing probe", options, runtime), lambda: summary.failure(run.prober, shrink(run)))

    def failing_inputs(self, options: ExportOptions, runtime: str) -> Oracle:
        """Return an oracle of just the example or the probe on which a cell fails."""
        verified = self.verified(options, runtime)
        if verified.finding.on_probe and verified.probes and verified.probes.failing:
            return verified.probes.prober.oracle.only([verified.probes.failing.made.index])
        return self.oracle.only([verified.finding.example])

    def mode(self, options: ExportOptions) -> Mode | None:
        """A host takes no export type, so it makes no promise to audit."""
        exported = self.exported(options)
        if exported.failure:
            return mode.of_failure(options.export_type, exported.failure)
        if exported.graph is None or self.release.host:
            return None
        return mode.of_graph(
            options.exporter, options.export_type, exported.graph.facts, lambda: self._plain_is_standard(options)
        )

    def _obstacle(self, options: ExportOptions) -> Exported | None:
        """Return why there is nothing to export, if that is so."""
        since, version = self.case.listed.since, self.release.version
        lacking = (absent := unavailable(options, self.release.abilities)) and f"torch {version} has {absent}"
        if since and Version(Version(version).base_version) < Version(since):
            lacking = f"the case needs torch {since} or later"
        if lacking := lacking or self.case.lacking:
            return Exported(finding=Finding(Kind.NOT_APPLICABLE, Stage.ENVIRONMENT, lacking))
        return self._without_eager()

    def _without_eager(self) -> Exported | None:
        """Return why eager gave no answer to compare with, if that is so."""
        observed = self.eager()
        if unusable := self.case.unusable(observed):
            return Exported(finding=Finding(Kind.NOT_APPLICABLE, Stage.EAGER, unusable), cached=observed.cached)
        if observed.value is None:
            return Exported(finding=status.of_unfinished(observed, Stage.EAGER), cached=observed.cached)
        if observed.value.failure:
            return Exported(finding=status.of_eager_failure(observed.value, observed.value.failure))
        return None

    def _verify_export(self, options: ExportOptions, runtime: str) -> Judgement:
        exported = self.exported(options)
        graph, cached = exported.graph, exported.cached and self.eager().cached
        if graph is None:
            assert exported.finding is not None
            return Judgement(exported.finding, cached=cached)
        if self.release.host:
            running = call(workers.exporters.ortmodule.run, self.function, exported.call, self.oracle.feeds)
            verified = self.verify(graph, runtime, self.job(running, options.exporter), exported.limits)
        else:  # several export types often give one graph
            key = ("judged", graph.identity, graph.disabled, tuple(exported.limits), runtime)
            verified = self.once(key, lambda: self.verify(graph, runtime, limits=exported.limits))
        return replace(verified, cached=cached and verified.cached)

    def _plain_is_standard(self, options: ExportOptions) -> bool | None:
        plain = self.exported(ExportOptions(options.exporter, ExportType.ONNX, options.opset))
        if plain.graph:
            return mode.is_standard(plain.graph.facts)
        return False if plain.finding and plain.finding.status in (Status.EXPORT_ERROR, Status.CRASH) else None

    def _gradient_notes(self, options: ExportOptions, runtime: str) -> list[str]:
        """The export is only repeated under torch.no_grad() where eager gave a sign of taking another path there."""
        eager, notes = self.oracle.eager, []
        if eager.without_gradients == WithoutGradients():
            return []
        try:
            if change := self.oracle.change_without_gradients():
                notes.append(f"under torch.no_grad() the model {change}. The graph gives the answer with gradients on")
        except UnjudgedError as error:
            notes.append(f"the model's answer under torch.no_grad() could not be judged: {error}")
        found = self.verified(replace(options, prelude=options.prelude + WITHOUT_GRADIENTS), runtime).finding
        if found.status.failed:
            ending = f"{found.status}: {wording.detail(found)}"
            notes.append(f"keep the export call out of torch.no_grad(), where it ends as {ending}")
        return notes


class SisterTrial(Trial):
    """It shares another trial's exports, and judges them by another rule, or with one probe as a last example."""

    def __init__(self, parent: Trial, probe: ProbeFailure | None = None, rule: Rule | None = None) -> None:
        super().__init__(parent.session, parent.release, parent.case, as_deployed=False, probed=probe is None)
        self._parent = parent
        self._oracle = EagerOracle(self, parent.oracle.eager, parent.oracle.folder, rule or parent.oracle.rule)
        if probe:
            self._oracle.take(probe.prober.oracle, [probe.made.index])

    @property
    def oracle(self) -> EagerOracle:
        return self._oracle

    def mode(self, options: ExportOptions) -> Mode | None:
        return self._parent.mode(options)

    def eager(self) -> Outcome[Eager]:
        return self._parent.eager()

    def exported(self, options: ExportOptions) -> Exported:
        return self._parent.exported(options)
