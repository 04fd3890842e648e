"""The audit of export types: did each do what it promises?"""

from collections.abc import Callable

from harness.facts import Failure
from harness.facts.graphs import Graph
from harness.judge.messages import missing_operators
from harness.results.vocabulary import ExportType, Mode


def of_failure(export_type: ExportType, failure: Failure) -> Mode | None:
    return Mode.IGNORED if export_type.falls_back and missing_operators(failure) else None


def of_graph(
    exporter: str, export_type: ExportType, graph: Graph, plain_is_standard: Callable[[], bool | None]
) -> Mode | None:
    """`plain_is_standard` says whether type ONNX exports the case to standard nodes; None if that is unknown."""
    if export_type is ExportType.ONNX:
        return Mode.HONOURED if is_standard(graph) else Mode.LEAKED
    if export_type is ExportType.ONNX_ATEN:
        return Mode.HONOURED if graph.aten_ops else Mode.IGNORED
    if graph.aten_ops:
        return {True: Mode.NEEDLESS_ATEN, False: Mode.HONOURED, None: None}[plain_is_standard()]
    return None if exporter == "dynamo" else Mode.HONOURED


def is_standard(graph: Graph) -> bool:
    return not graph.aten_ops and not graph.foreign_ops
