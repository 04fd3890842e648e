"""Exporting one model in every way, and writing the best file that passes in all runtimes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.ledger import Ledger
from harness.engine.run import run
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.errors import HarnessError, UsageError
from harness.expectations.accepting import Acceptances
from harness.facts import File
from harness.facts.graphs import Renaming
from harness.fixes.fix import Proven
from harness.fixes.precision.records import checked_precision
from harness.fixes.precision.search import NothingSmaller, narrowed
from harness.fixes.search import FixSearch, with_workarounds
from harness.graphs import writing
from harness.graphs.file import GRAPH, GraphFile, surgery_role, written_graph
from harness.judge import wording
from harness.models.catalogue import select_targets
from harness.progress import say
from harness.references.metrics import unknown_outputs
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.releases import wanted_releases
from harness.runner.session import Session
from harness.settings import Settings, file_defaults, read_settings
from harness.shipping import metadata
from harness.shipping.broadcasts import broken_by_names
from harness.shipping.interface import interface_of, renamed, wishes_of, with_more_seen
from harness.shipping.naming import Interface, chosen_names, refuse_unmet


class Shipped(Struct, frozen=True):
    files: Sequence[Path]  # the graph, and then any weights
    proven: Proven

    @property
    def cells(self) -> Sequence[Cell]:
        return self.proven.cells


def shipping_settings(flags: Mapping[str, Any], near: Path | None = None) -> Settings:
    """Only a plain ONNX graph is shipped. The key `out` is the folder of a report, and without it none is written."""
    settings = read_settings(flags, file_defaults(), near)
    return replace(settings, export_types=(ExportType.ONNX,), shard=None, writes=flags.get("out") is not None)


def ship(
    session: Session, target: str, out: Path, ledger: Ledger, *, workarounds: bool, precision: str | None = None
) -> Shipped | NothingSmaller | None:
    """Fill the ledger with the plain exports' cells. Return None, and write nothing, if no graph passes."""
    precision = checked_precision(precision, session.settings)
    selection, shipped = replace(select_targets([target]), only_one=True), list[Shipped | NothingSmaller]()
    if len(wanted := wanted_releases(session.settings)) > 1 or wanted[0] in matrix().host:
        raise UsageError("`harness export` writes one file, so give one torch, and an exporter that makes files")
    writing.check_destination(out, [source.path for source in selection.sources])
    accepted = Acceptances.of_sources(selection.sources).with_accepted_assumptions

    def follow_up(trial: Trial, cells: list[Cell]) -> list[Cell]:
        if (proven := best(trial, cells, workarounds=workarounds)) is None:
            return advised(trial, cells) if workarounds else cells
        found = narrowed(proven, precision) if precision else proven
        if isinstance(found, NothingSmaller):
            shipped.append(found)
        else:
            interface = interface_of(found, out.name)
            refuse_unmet([interface], wishes_of(session.settings))
            found, graph = named_and_packed(found, interface, writing.sidecar_name(out))
            found = replace(found, cells=accepted(found.cells))
            shipped.append(Shipped(writing.write(graph, out, [trial.case.source.path]), found))
        return accepted(cells)

    if session.settings.jobs > 1 and isinstance(packer := surgery_role(session), Role):
        session.pool.start_early(packer)
    run(session, selection, ledger, [follow_up], until_best=True)
    ledger.written = [cell for one in shipped if isinstance(one, Shipped) for cell in one.cells]
    return shipped[0] if shipped else None


def best(trial: Trial, cells: Sequence[Cell], *, workarounds: bool) -> Proven | None:
    if _is_spoilt(trial, cells):
        return None
    return FixSearch(trial, cells).best(trial.session.settings.runtimes, mends=workarounds)


def advised(trial: Trial, cells: list[Cell]) -> list[Cell]:
    return cells if _is_spoilt(trial, cells) else with_workarounds(trial, cells)


def _is_spoilt(trial: Trial, cells: Sequence[Cell]) -> bool:
    return any(cell.status is Status.HARNESS_ERROR for cell in cells) or bool(unknown_outputs(trial.session))


def named_and_packed(proven: Proven, interface: Interface, sidecar: str) -> tuple[Proven, GraphFile]:
    """A runtime acts on shared names, so a graph may fail with them. It then keeps the exporter's."""
    wishes = wishes_of(proven.trial.session.settings)
    names = chosen_names(interface, wishes)
    try:
        named = renamed(proven, names)
        graph = packed(named, sidecar)
    except HarnessError:
        if wishes.axes or not names.axes:
            raise
    else:
        if not (broken := broken_by_names(proven, names, graph)):
            return named, graph
        wider = with_more_seen(interface, interface_of(proven, interface.file, broken))
        if chosen_names(wider, wishes) != names:
            return named_and_packed(proven, wider, sidecar)
    named = renamed(proven, Renaming({}, names.outputs))
    graph = packed(named, sidecar)
    say(f"{interface.file} keeps the exporter's names for its axes, since it does not pass with plainer ones.")
    return named, graph


def packed(proven: Proven, sidecar: str) -> GraphFile:
    """Packing changes the bytes, so the packed file is judged once more."""
    trial, passed = proven.trial, proven.graph
    packing = call(
        workers.onnx.shipping.pack,
        File(str(passed.path)),
        sidecar,
        {metadata.KEY: metadata.record(proven)},
        proven.names,
    )
    outcome = trial.session.job(surgery_role(trial.session), packing, trial.scratch)
    graph = written_graph(trial.session, outcome, GRAPH) if outcome.value is not None else None
    if graph is None:
        raise HarnessError(f"the harness could not pack the graph, so nothing was written: {outcome.detail}")
    for cell in proven.cells:
        finding = trial.verify(replace(graph, limits=passed.limits), cell.runtime).finding
        if finding.status is not Status.PASS:
            raise HarnessError(
                f"the graph passed, but not once it was packed, so nothing was written: {wording.detail(finding)}"
            )
    return graph
