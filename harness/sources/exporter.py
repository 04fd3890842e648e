"""The usual source of graphs: our own export call on a case's model."""

import dataclasses
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from harness.facts import Layout
from harness.facts.eager import Eager, WithoutGradients
from harness.facts.exports import ExportAttempt
from harness.facts.probes import Axis
from harness.graphs.file import GRAPH, GraphFile, read_graph, surgery_role, written_graph
from harness.inputs.probes.prober import Prober
from harness.judge import mode, status, wording
from harness.judge.finding import Finding, Kind
from harness.judge.messages import root_cause
from harness.judge.outcome import Outcome
from harness.models.export_options import ExportOptions
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerReference
from harness.references.reference import UnjudgedError
from harness.results.probes import Assumption
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.sources.export_call import dynamic_axes, export_call, small_axis_warnings
from harness.sources.source import Exported, Source

WITHOUT_GRADIENTS = "torch.set_grad_enabled(False)\n"


class ExporterSource(Source):
    exports = True

    def __init__(self, model: ModelJobs, is_users: bool) -> None:
        """A user's own model is also tried without gradients, and its exports are held against each other."""
        self.model, self._is_users = model, is_users

    def eager(self) -> Outcome[Eager]:
        model = self.model
        observing = call(workers.model.eager.observe, model.function, self._is_users, model.bounds)
        return model.once("eager", lambda: model.job(observing, stage="running the examples in PyTorch"))

    def exported(self, options: ExportOptions) -> Exported:
        if (plain := replace(options, epilogue="", disabled=())) != options:
            return self.model.once(options, lambda: self._amended(self.exported(plain), options))
        return self.model.once(options, lambda: self.obstacle(options) or self._export(options))

    def prober(self, reference: EagerReference, graph: GraphFile | None) -> Prober:
        return self.model.once(
            ("prober", reference.rule),
            lambda: Prober(reference, self.real_inputs(reference), _axes_of_examples(reference)),
        )

    def dynamic_axes(self, reference: EagerReference) -> Sequence[Axis] | None:
        return None if self.model.case.listed.auto_axes else _axes_of_examples(reference)

    def mode(self, options: ExportOptions) -> Mode | None:
        exported = self.exported(options)
        if exported.failure:
            return mode.of_failure(options.export_type, exported.failure)
        if exported.graph is None:
            return None
        facts = exported.graph.facts
        return mode.of_graph(options.exporter, options.export_type, facts, lambda: self._plain_is_standard(options))

    def notes_on_a_pass(self, options: ExportOptions, judged: Callable[[ExportOptions], Finding]) -> list[str]:
        """The export is only repeated under torch.no_grad() where eager gave a sign of taking another path there."""
        notes: list[str] = []
        if self.reference().eager.without_gradients == WithoutGradients():
            return notes
        try:
            if change := self._change_without_gradients():
                notes.append(f"under torch.no_grad() the model {change}. The graph gives the answer with gradients on")
        except UnjudgedError as error:
            notes.append(f"the model's answer under torch.no_grad() could not be judged: {error}")
        found = judged(replace(options, prelude=options.prelude + WITHOUT_GRADIENTS))
        if found.status.failed:
            ending = f"{found.status}: {wording.detail(found)}"
            notes.append(f"keep the export call out of torch.no_grad(), where it ends as {ending}")
        return notes

    def described(self, cell: Cell, options: ExportOptions) -> Cell:
        shortcut = bool(cell.call) and self.model.release.takes_shortcut(options.exporter)
        cell = replace(cell, mode=self.mode(options), shortcut=shortcut)
        is_traced = cell.status is Status.PASS and cell.probes and options.exporter == "torchscript"
        return self._with_dynamos_refusal(cell, options) if is_traced and self._is_users else cell

    def _with_dynamos_refusal(self, cell: Cell, options: ExportOptions) -> Cell:
        """Where dynamo refuses to freeze a dynamic axis, the tracer may have frozen it without a word."""
        if "dynamo" not in self.model.session.settings.exporters:
            return cell
        other = self.exported(ExportOptions("dynamo", ExportType.ONNX, options.opset))
        if not (other.failure and status.refuses_a_static_axis(other.failure)):
            return cell
        said = "dynamo refuses the model, since a dynamic axis became static"
        assumed = {one.source for one in cell.assumptions}
        found = [
            Assumption(text=f"{said} here. This graph may hold that size too", source=guard.source, code=guard.code)
            for guard in other.guards
            if guard.fixes_a_size and guard.source not in assumed
        ]
        if any(guard.fixes_a_size for guard in other.guards):
            return replace(cell, assumptions=(*cell.assumptions, *found))
        note = f"{said} inside torch. This graph is only known to be right on the sizes listed"
        return replace(cell, warnings=(note, *cell.warnings))

    def _export(self, options: ExportOptions) -> Exported:
        layout = self.reference().layout
        exported = self._export_as(options, layout)
        # TorchScript refuses more names than its graph has outputs, which would hide that an output was lost.
        if exported.failure and "number of output names provided" in exported.failure.chain[0].message:
            return self._export_as(options, dataclasses.replace(layout, output_names=()))
        return exported

    def _export_as(self, options: ExportOptions, layout: Layout) -> Exported:
        model, examples, exporter = self.model, self.reference().eager.examples, options.exporter

        def source_of(export_type: ExportType) -> str:
            wanted = replace(options, export_type=export_type)
            return export_call(wanted, model.release.abilities, layout, examples, model.case.listed.auto_axes)

        source = made = source_of(options.export_type)
        if options.export_type is not ExportType.ONNX and model.release.takes_shortcut(exporter):
            # The call for export type ONNX stands in, if torch is seen to hand both on as the same work.
            calls = list(map(source_of, ExportType))
            same = model.job(call(workers.exporters.same_export.as_first, model.function, calls), exporter).value
            made = calls[0] if same and same[calls.index(source)] else source
        exporting = call(workers.exporters.exporting.export, model.function, made)
        done = model.job(exporting, exporter, stage=f"exporting with {exporter}")
        notes = small_axis_warnings(layout, examples) if "dynamo" in exporter else []
        exported = replace(read_export(model.session, done, source, cached=self.eager().cached), notes=tuple(notes))
        if exported.graph and exporter == "dynamo":
            return replace(exported, graph=replace(exported.graph, guards=exported.guards))
        return exported

    def _amended(self, exported: Exported, options: ExportOptions) -> Exported:
        """Apply what comes after the export: the change to its file, and the session's options."""
        session, graph = self.model.session, exported.graph
        source = "\n\n\n".join(filter(None, (exported.call, options.epilogue)))
        if graph is None:
            return replace(exported, call=source)
        if options.epilogue:
            editing = call(workers.fixes.graphs.edit, graph.file, list(graph.sidecars), options.epilogue)
            done = session.job(surgery_role(session), editing, self.model.scratch)
            edited = written_graph(session, done, GRAPH) if done.value == () else None
            if edited is None:
                said = root_cause(done.value[0]) if done.value else done.detail
                return replace(exported, graph=None, finding=Finding(Kind.OUR_FAILURE, Stage.EXPORT, said))
            graph = replace(edited, limits=graph.limits, guards=graph.guards)
        return replace(exported, graph=replace(graph, disabled=options.disabled), call=source)

    def _plain_is_standard(self, options: ExportOptions) -> bool | None:
        plain = self.exported(ExportOptions(options.exporter, ExportType.ONNX, options.opset))
        if plain.graph:
            return mode.is_standard(plain.graph.facts)
        return False if plain.finding and plain.finding.status in (Status.EXPORT_ERROR, Status.CRASH) else None

    def _change_without_gradients(self) -> str | None:
        reference = self.reference()
        if death := reference.eager.without_gradients.death:
            return f"ends its process ({death})"
        for other in reference.eager.without_gradients.calls:
            if other.failure:
                return f"raises {root_cause(other.failure)}"
            if (found := reference.departure(other)).status is Status.MISMATCH:
                return f"answers otherwise (example {other.example + 1}, {wording.differing(found, 'with gradients')})"
        return None


def _axes_of_examples(reference: EagerReference) -> tuple[Axis, ...]:
    """Our own exports make an axis dynamic where it differs between the examples."""
    dynamic = dynamic_axes(reference.layout, reference.eager.examples)
    return tuple(Axis(at, axis) for at, given in enumerate(reference.inputs) for axis in dynamic.get(given.name, ()))


def read_export(session: Session, done: Outcome[ExportAttempt], source: str, *, cached: bool) -> Exported:
    """Read what an export's job left. `cached` says whether eager's answers came from the store."""
    exported = Exported(call=source, warnings=done.value.warnings if done.value else (), cached=cached and done.cached)
    if done.value is None:
        return replace(exported, finding=status.of_unfinished(done, Stage.EXPORT))
    exported = replace(exported, guards=tuple(done.value.guards))
    if failure := done.value.failure:
        return replace(exported, finding=status.of_export_failure(failure), failure=failure)
    if GRAPH not in done.files:
        return replace(exported, finding=Finding(Kind.NO_FILE, Stage.EXPORT))
    read = read_graph(session, done.folder / GRAPH, done.files[GRAPH])
    if read.value is None:
        return replace(exported, finding=status.of_ours(read, Stage.EXPORT))
    sidecars = {name: digest for name, digest in done.files.items() if name != GRAPH}
    return replace(
        exported, graph=GraphFile(done.folder / GRAPH, read.value, sidecars, limits=tuple(done.value.limits))
    )
