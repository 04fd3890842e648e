"""One case in one torch release: the graphs of its source, each judged against the model, and their cells."""

import contextlib
from collections.abc import Callable, Collection

from msgspec.structs import replace

from harness.engine.faults import Faults
from harness.engine.judgement import Judgement, Standard, cell_of, judged
from harness.engine.random_models import RandomModel
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.facts import Carried
from harness.facts.draws import SharedNoise
from harness.graphs.file import GraphFile
from harness.inputs.data.dataset import DataSet
from harness.inputs.feedback.evidence import Streaming
from harness.inputs.feedback.recurrence import Recurrence
from harness.inputs.feedback.unstepped import Unstepped
from harness.inputs.inputs import FailingInput, Inputs
from harness.inputs.probes.bounds import resolved
from harness.inputs.probes.evidence import Probing
from harness.inputs.probes.prober import Prober
from harness.judge.notes import NO_INPUTS, Origin, about_inputs, for_command, of_exporter
from harness.judge.rule import Rule
from harness.judge.wording import PYTORCH
from harness.models.catalogue import Case
from harness.models.export_options import ExportOptions
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerReference
from harness.references.metrics import NamedOutput, with_metrics
from harness.references.reference import Batch
from harness.references.state import Names, refuse_misfits, told_pairs
from harness.results.records import Cell, CellKey
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers
from harness.runner.releases import Release
from harness.runner.session import Session
from harness.sources.exporter import ExporterSource
from harness.sources.file import FileSource
from harness.sources.host import HostSource
from harness.sources.source import Exported, Source
from harness.verify.misses import ShareOfExamples
from harness.verify.model import InputsRead, KeptState, OpenOutputs, SameKeys, SomeNumber
from harness.verify.threads import DefaultThreads
from harness.verify.verification import Check
from harness.verify.verify import ON_EVERY_INPUT


class Trial(ModelJobs):
    """It does each job that its cells need once, and is safe to use from several threads."""

    def __init__(
        self, session: Session, release: Release, case: Case, *, as_deployed: bool | None = None, probed: bool = True
    ) -> None:
        """`as_deployed` adds what a user's own model gets: default threads, the gradient mode, and the metrics.

        A trial that is not `probed` only tries its examples.
        """
        super().__init__(session, release, case)
        self._as_deployed = not session.settings.bulk if as_deployed is None else as_deployed
        self._probed, self._streams = probed, self._as_deployed and session.settings.steps != 0
        self._sharing: Callable[[SharedNoise], Trial | None] = self._with_noise
        self._others = contextlib.ExitStack()  # the trials of this case on shared noise
        self._calibrated: Collection[str] = ()  # the names of the real inputs that its graphs were made on
        self._settled: dict[tuple[ExportOptions, str], Judgement] = {}
        self.source: Source
        if case.given:
            self.source = FileSource(self, case.given)
        else:
            self.source = HostSource(self, release.host) if release.host else ExporterSource(self, self._as_deployed)

    def close(self) -> None:
        self._others.close()
        super().close()

    @property
    def reference(self) -> EagerReference:
        """There is one only once eager has run the examples."""
        return self.once("reference", self._reference)

    @property
    def examples(self) -> Batch:
        return self.once("examples", lambda: self.reference.examples)

    def variant(self, *, failing: FailingInput | None = None, rule: Rule | None = None, probed: bool = True) -> "Trial":
        """Return a trial of the same graphs, judged by another rule, or with failing inputs as its last examples."""
        twin = Trial(self.session, self.release, self.case, as_deployed=False, probed=probed and failing is None)
        twin.lender = self
        twin.source, twin._streams, twin._calibrated = self.source, self._streams, self._calibrated
        reference = twin.once("reference", lambda: self.reference.held_to(rule or self.reference.rule))
        if failing:
            twin.once("examples", lambda: Batch.joined([reference.examples, failing.batch]))

        def sharing(noise: SharedNoise) -> Trial | None:
            shared = self._sharing(noise)
            return shared and twin._closed_with_it(shared.variant(failing=failing, rule=rule, probed=probed))

        twin._sharing = sharing
        return twin

    def held_to(self, rule: Rule, calibrated: Collection[str]) -> "Trial":
        """Return this trial for graphs of a lower precision, which were calibrated on these real inputs."""
        twin = self._closed_with_it(self.variant(rule=self._with_metrics(self.reference, rule)))
        twin._as_deployed, twin._calibrated = self._as_deployed, calibrated
        return twin

    def start(self, options: ExportOptions) -> None:
        """Prepare for a user's model's cells: build it, and have a large one's probes made while it is exported."""
        self.keep_model()
        source, settings = self.source, self.session.settings
        if settings.bulk or not settings.probes or not isinstance(source, ExporterSource) or source.obstacle(options):
            return
        eager = self.reference.eager
        # Real inputs bound the probes, and a random model is probed on its graph's noise.
        if eager.is_large and not settings.inputs and not any(example.drew for example in eager.examples):
            self.ahead(lambda: source.prober(self.reference, None).derived)

    def exported(self, options: ExportOptions) -> Exported:
        return self.source.exported(options)

    def verified(self, options: ExportOptions, runtime: str, graph: GraphFile | None = None) -> Judgement:
        """A `graph` that was made from the export is judged in its place."""
        if graph is None and (settled := self._settled.get((options, runtime))):
            return settled
        exported = self.exported(options)
        judged_graph, cached = graph or exported.graph, exported.cached
        if judged_graph is None:
            assert exported.finding is not None
            return Judgement(exported.finding, cached=cached)
        # Several export types often give one graph.
        key = (
            judged_graph.identity,
            judged_graph.disabled,
            judged_graph.limits,
            judged_graph.guards,
            judged_graph.host,
        )
        found = self.once(("judged", *key, runtime), lambda: self.verify(judged_graph, runtime))
        return replace(found, cached=cached and found.cached)

    def faults(self, options: ExportOptions, runtime: str) -> Faults | None:
        """Return all of a cell's failures, unless it has no graph, or one that is judged on shared noise."""
        graph = self.exported(options).graph
        if graph is None or any(example.drew for example in self.reference.eager.examples):
            return None
        return Faults(self.session, graph, runtime, self._standard(graph))

    def settle(self, options: ExportOptions, runtime: str, judgement: Judgement) -> None:
        """From now on the cell is about this one of its failures, and so are its explanation and its fixes."""
        self._settled[options, runtime] = judgement

    def verify(self, graph: GraphFile, runtime: str) -> Judgement:
        """Judge any graph that stands for this case."""
        if self.case.sample or not any(example.drew for example in self.reference.eager.examples):
            return self._judged(graph, runtime)

        def sharing(copy: GraphFile, noise: SharedNoise) -> Judgement | None:
            shared = self.once(noise, lambda: self._sharing(noise))
            return shared._judged(copy, runtime) if shared else None

        return RandomModel(self.reference, runtime, lambda plain: self._judged(plain, runtime), sharing).judged(graph)

    def _with_noise(self, noise: SharedNoise) -> "Trial | None":
        def opened() -> Trial | None:
            case = replace(self.case, noise=noise)
            shared = Trial(self.session, self.release, case, as_deployed=self._as_deployed, probed=self._probed)
            shared.lender = self
            return None if self._closed_with_it(shared).source.without_eager() else shared

        return self.once(("with", noise), opened)

    def _closed_with_it(self, other: "Trial") -> "Trial":
        return self._others.enter_context(contextlib.closing(other))

    def _judged(self, graph: GraphFile, runtime: str) -> Judgement:
        return judged(self.session, graph, runtime, self._standard(graph))

    def _standard(self, graph: GraphFile) -> Standard:
        names = self.reference.layout.output_names
        return Standard(
            examples=self.examples,
            checks=self._checks(),
            further=self._further_inputs(graph) if self._probed else (),
            output_names=names,
            # Some of torch's own operators return an empty tensor by design, as a norm does for unused statistics.
            waived=names if self.case.sample else self.session.settings.waived,
        )

    def cell(
        self, options: ExportOptions, runtime: str, *, in_full: bool = True, graph: GraphFile | None = None
    ) -> Cell:
        """Unless it is wanted `in_full`, a failing input is neither reduced nor saved."""
        exported, release = self.exported(options), self.release
        key = CellKey(
            self.case.source.file,
            self.case.name,
            release.version,
            release.variant_for(options.exporter),
            options.exporter,
            options.export_type,
            runtime,
            options.opset,
        )
        judgement = self.verified(options, runtime, graph)
        cell = cell_of(key, graph or exported.graph, judgement, in_full=in_full)
        command = self.case.given.command if self.case.given else self.case.source.command
        notes, places = list(cell.warnings), [release.environment]
        if exported.graph:
            runner = self.session.constant(matrix().runtime_named(runtime).environment)
            if isinstance(runner, Environment):
                places.append(runner)
            if not exported.graph.facts.inputs and not exported.graph.host:
                notes.insert(0, NO_INPUTS)
            notes += about_inputs(cell, judgement.finding.kind, self.reference.eager.lone, Origin.of(command))
        if self._as_deployed and cell.status is Status.PASS:
            notes[:0] = self.source.notes_on_a_pass(options, lambda other: self.verified(other, runtime).finding)
        if not (self.case.has_real_calls and self.source.exports):  # where the harness chose the examples' order
            notes += exported.notes
        cell = replace(
            cell,
            environments=tuple(dict.fromkeys(place.id for place in places)),
            call=exported.call,
            warnings=(*for_command(notes, command), *of_exporter(cell, exported.warnings)),
            sample=self.case.sample,
        )
        return self.source.described(cell, options)

    def failing_input(self, options: ExportOptions, runtime: str) -> FailingInput | None:
        """Return the input beyond the examples on which a cell fails, reduced, if it has one."""
        against = self.verified(options, runtime).against
        return against.reduced if against else None

    def failing_batch(self, options: ExportOptions, runtime: str) -> Batch:
        """Return just the example, or the further input, on which a cell fails."""
        verified = self.verified(options, runtime)
        if verified.finding.on_probe and verified.against and verified.against.failing:
            return verified.against.failing
        return self.examples.only(verified.finding.example)

    def _reference(self) -> EagerReference:
        reference = self.source.reference()
        if not self._as_deployed:
            return reference
        reference = reference.held_to(self._with_metrics(reference, reference.rule))
        return reference.carrying(self._told_state(reference))

    def _with_metrics(self, reference: EagerReference, rule: Rule) -> Rule:
        answers, in_file = reference.examples.answers, self.source.names_in_file()
        outputs = [
            NamedOutput(
                name,
                in_file.get(name, name),
                [answer.outputs[at] for answer in answers if at < len(answer.outputs)],
                rule.of(at).is_quantised,
            )
            for at, name in enumerate(reference.layout.output_names)
        ]
        return with_metrics(self.session, rule, outputs, self.release.environment)

    def _names(self, reference: EagerReference) -> Names:
        return Names(
            [given.name for given in reference.inputs], reference.layout.output_names, self.source.names_in_file()
        )

    def _told_state(self, reference: EagerReference) -> list[Carried]:
        names = self._names(reference)
        told = told_pairs(self.session, names)
        refuse_misfits(told, names, reference.eager.examples)
        return told

    def _recurrence(self, prober: Prober) -> Recurrence:
        reference = self.reference
        return Recurrence(
            session=self.session,
            title=PYTORCH,
            names=self._names(reference),
            examples=self.examples,
            carried=reference.layout.carried,
            told=self._told_state(reference),
            dynamic=prober.axes,
            bounds=resolved(self.bounds, reference.inputs, reference.eager.examples[0]),
            real_inputs=self.source.real_inputs(reference),
            run=lambda plans: self.job(
                call(workers.feedback.eager.run, self.function, reference.layout.outputs, plans)
            ),
            scratch=self.scratch,
        )

    def _further_inputs(self, graph: GraphFile) -> list[Inputs]:
        reference, found = self.reference, list[Inputs]()
        if stream := self.source.real_inputs(reference):
            names, examples = [given.name for given in reference.inputs], len(self.examples.calls)
            whole = DataSet(stream=stream, input_names=names, reference_title=PYTORCH, examples=examples)
            found += whole.apart_from(self._calibrated) if self._calibrated else [whole]
        if self.case.sample or not (prober := self.source.prober(reference, graph)):
            return found
        if self.session.settings.probes:
            found.append(Probing(prober))
        if self._streams:
            recurrence = self.once("recurrence", lambda: self._recurrence(prober))
            found += [Streaming(recurrence), Unstepped(recurrence)]
        return found

    def _checks(self) -> list[Check]:
        reference, checks, settings = self.reference, list(ON_EVERY_INPUT), self.session.settings
        if settings.min_share < 1 and self._probed:
            checks.append(ShareOfExamples(settings.min_share, has_real_inputs=bool(settings.inputs)))
        if review := self.case.reviewer(reference.eager, reference.folder):
            checks.append(OpenOutputs(review))
        checks += [KeptState(reference), SameKeys(reference), SomeNumber(reference), InputsRead(reference)]
        checks += self.source.checks
        if self._as_deployed:
            checks.append(DefaultThreads())
        return checks
