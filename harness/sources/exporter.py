"""The usual source of graphs: our own export call on a case's model."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from harness.facts import ExporterWarning, Failure, Layout, SizeLimit
from harness.graphs.file import GraphFile, read_graph, surgery_role, written_graph
from harness.judge import status
from harness.judge.finding import Finding, Kind
from harness.judge.messages import root_cause
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerOracle
from harness.results.vocabulary import ExportType, Stage
from harness.runner.calls import call, workers
from harness.sources.export_call import GRAPH, ExportOptions, export_call, small_axis_warnings


class Exported(Struct, frozen=True, kw_only=True):
    """What came of one way to export: a graph, or else the finding that all its cells share."""

    graph: GraphFile | None = None
    finding: Finding | None = None
    failure: Failure | None = None  # of the exporter
    call: str = ""
    notes: tuple[str, ...] = ()  # ours
    warnings: Sequence[ExporterWarning] = ()
    limits: Sequence[SizeLimit] = ()
    cached: bool = False


def export(subject: ModelJobs, oracle: EagerOracle, options: ExportOptions) -> Exported:
    exported = _export(subject, oracle, options, oracle.layout)
    # TorchScript refuses more names than its graph has outputs, which would hide that an output was lost.
    if exported.failure and "number of output names provided" in exported.failure.chain[0].message:
        return _export(subject, oracle, options, dataclasses.replace(oracle.layout, output_names=()))
    return exported


def amended(subject: ModelJobs, exported: Exported, options: ExportOptions) -> Exported:
    """Apply what comes after the export: the change to its file, and the session's options."""
    graph, source = exported.graph, "\n\n\n".join(filter(None, (exported.call, options.epilogue)))
    if graph and options.epilogue:
        editing = call(workers.fixes.graphs.edit, graph.file, list(graph.sidecars), options.epilogue)
        done = subject.session.job(surgery_role(subject.session), editing, subject.scratch)
        graph = written_graph(subject.session, done, GRAPH) if done.value == () else None
        if graph is None:
            said = root_cause(done.value[0]) if done.value else done.detail
            return replace(exported, graph=None, finding=Finding(Kind.OUR_FAILURE, Stage.EXPORT, said))
    return replace(exported, graph=graph and replace(graph, disabled=options.disabled), call=source)


def _export(subject: ModelJobs, oracle: EagerOracle, options: ExportOptions, layout: Layout) -> Exported:
    host, examples = subject.release.host, oracle.eager.examples

    def source_of(export_type: ExportType) -> str:
        wanted = replace(options, export_type=export_type)
        return export_call(wanted, subject.release.abilities, layout, examples, subject.case.listed.auto_axes)

    source = made = host.call_of(options.exporter) if host else source_of(options.export_type)
    if options.export_type is not ExportType.ONNX and subject.release.takes_shortcut(options.exporter):
        made = _call_to_make(subject, source, list(map(source_of, ExportType)), options.exporter)
    done = subject.job(
        call(
            workers.exporters.ortmodule.export if host else workers.exporters.exporting.export, subject.function, made
        ),
        options.exporter,
    )
    notes = small_axis_warnings(layout, examples) if "dynamo" in options.exporter else []
    warnings = done.value.warnings if done.value else ()

    def result(**fields: Any) -> Exported:
        return Exported(call=source, notes=tuple(notes), warnings=warnings, cached=done.cached, **fields)

    if done.value is None:
        return result(finding=status.of_unfinished(done, Stage.EXPORT))
    if failure := done.value.failure:
        return result(finding=status.of_export_failure(failure), failure=failure)
    if GRAPH not in done.files:
        return result(finding=Finding(Kind.NO_FILE, Stage.EXPORT))
    read = read_graph(subject.session, done.folder / GRAPH, done.files[GRAPH])
    if read.value is None:
        return result(finding=status.of_ours(read, Stage.EXPORT))
    sidecars = {name: digest for name, digest in done.files.items() if name != GRAPH}
    return result(graph=GraphFile(done.folder / GRAPH, read.value, sidecars), limits=done.value.limits)


def _call_to_make(subject: ModelJobs, source: str, of_each_type: list[str], exporter: str) -> str:
    """Return the call for export type ONNX in place of `source`, if torch is seen to hand both on as the same work."""
    same = subject.job(call(workers.exporters.same_export.as_first, subject.function, of_each_type), exporter).value
    return of_each_type[0] if same and same[of_each_type.index(source)] else source
