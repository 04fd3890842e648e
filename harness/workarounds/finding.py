"""Trying workarounds for the failing cells of one case. Its Trial shares exports and runs between them."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.calls import call, workers
from harness.engine.export_call import GRAPH, ExportOptions
from harness.engine.graph import GraphFile
from harness.engine.once import Once
from harness.engine.trial import Trial
from harness.environments.build import is_built
from harness.environments.specs import newest_torch
from harness.errors import HarnessError
from harness.facts import SizeLimit
from harness.judge.advice import safe_ways
from harness.judge.finding import Finding
from harness.judge.mode import is_standard
from harness.progress import say
from harness.repair.errors import NoRepairError
from harness.repair.jobs import RepairJobs
from harness.repair.pipeline import REPAIRED, RepairRequest, repair
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status
from harness.results.workaround import Remedy, Workaround
from harness.workarounds.modules import Swap, swaps
from harness.workarounds.settings import alternatives, differences

_REWRITTEN = ("Loop", "MaxPool", "Constant")  # what `repair` mends in a standard graph, besides functions
# Where the exporter is at fault, it can leave the operators to `repair` and the newest torch.
_HANDING_OVER = {Status.EXPORT_ERROR: ExportType.ONNX_ATEN_FALLBACK, Status.MISMATCH: ExportType.ONNX_ATEN}


def needs_workaround(cell: Cell) -> bool:
    failed = cell.status.failed or (cell.status is Status.PASS and (cell.other_opset or cell.mode is Mode.LEAKED))
    return failed and cell.stage is not Stage.EAGER and not cell.onnx


def with_workarounds(trial: Trial, cells: list[Cell]) -> list[Cell]:
    """A follow-up for engine.run.run."""
    return list(map(Finder(trial, cells).advise, cells))


class Proven(Struct, frozen=True):
    """One graph that passed in each of some runtimes."""

    graph: GraphFile
    cells: Sequence[Cell]
    limits: Sequence[SizeLimit] = ()
    summary: str = ""  # what it took, beyond a plain export


class Finder:
    def __init__(self, trial: Trial, cells: Sequence[Cell] = ()) -> None:
        """`cells` are those of the trial that have already run."""
        self._trial, self._once = trial, Once()
        self._tried = {(ExportOptions.of(cell), cell.runtime): cell for cell in cells}

    def advise(self, cell: Cell) -> Cell:
        if not needs_workaround(cell) or self._trial.release.host or self._finding(cell).attributes:
            return cell
        options = self._other_options(cell)
        found: list[Workaround] = []
        # Not everyone is free to change exporter, so a way to keep it is offered too, and first.
        if options is None or options.exporter != cell.exporter:
            found += filter(None, [next(self._other_modules(cell), None)])
        if options:
            found.append(
                _offered(Remedy.SETTINGS, f"use {differences(cell, options)}", self._cell(options, cell.runtime))
            )
        if not found:
            found += filter(None, [next(self._repairs(cell), None)])
        return replace(cell, workarounds=tuple(found))

    def best(self, runtimes: Sequence[str], *, mends: bool) -> Proven | None:
        """Return the graph to ship. Unless it `mends`, only the cells that have run are considered."""
        for way in safe_ways(list(self._tried.values()))[:1]:
            exported = self._trial.exported(ExportOptions.of(way.cells[0]))
            assert exported.graph is not None
            return Proven(exported.graph, way.cells, exported.limits)
        return None

    def _finding(self, cell: Cell) -> Finding:
        return self._trial.verified(ExportOptions.of(cell), cell.runtime).finding

    def _cell(self, options: ExportOptions, runtime: str) -> Cell:
        if (options, runtime) not in self._tried:
            self._tried[options, runtime] = self._trial.cell(options, runtime, in_full=False)
        return self._tried[options, runtime]

    def _other_options(self, cell: Cell) -> ExportOptions | None:
        working = [
            options
            for (options, runtime), tried in self._tried.items()
            if runtime == cell.runtime
            and tried.works
            and options.export_type is ExportType.ONNX
            and not options.prelude
        ]
        candidates = alternatives(cell, self._trial.release.abilities, working)
        return next((each for each in candidates if self._cell(each, cell.runtime).works), None)

    def _other_modules(self, cell: Cell) -> Iterator[Workaround]:
        for swap in self._once("swaps", self._swaps):
            options = ExportOptions(cell.exporter, ExportType.ONNX, cell.opset_requested, swap.source)
            if (tried := self._cell(options, cell.runtime)).works:
                yield _offered(Remedy.MODULE, _also(swap.summary, cell, options), tried)

    def _swaps(self) -> list[Swap]:
        return swaps(self._trial.job(call(workers.workarounds.matching.find, self._trial.function)).value or ())

    def _repairs(self, cell: Cell) -> Iterator[Workaround]:
        own = ExportOptions.of(cell)
        handing_over = _HANDING_OVER.get(cell.status) if cell.exporter == "torchscript" else None
        for options in dict.fromkeys([own, replace(own, export_type=handing_over or own.export_type)]):
            exported = self._trial.exported(options)
            graph = exported.graph
            if graph and options.opset in (None, graph.facts.opset) and _is_repairable(graph, self._finding(cell)):
                repaired = self._repaired(graph, cell.runtime)
                if repaired and self._trial.verify(repaired, cell.runtime).finding.status is Status.PASS:
                    summary = _also("repair the file", cell, options)
                    if repaired.facts.opset != graph.facts.opset:
                        summary += f", which takes it to opset {repaired.facts.opset}"
                    command = shlex.join(["harness", "repair", GRAPH, "--out", REPAIRED, "--runtime", cell.runtime])
                    yield Workaround(kind=Remedy.REPAIR, summary=summary, call=exported.call, command=command)

    def _repaired(self, graph: GraphFile, runtime: str) -> GraphFile | None:
        session = self._trial.session

        def attempt() -> GraphFile | None:
            request = RepairRequest(path=graph.path, runtimes=(runtime,), identity=graph.identity)
            try:
                return repair(RepairJobs(session), request).graph
            except NoRepairError:
                return None
            except HarnessError as error:
                say(f"{self._trial.case.key}: `harness repair` could not be tried: {error}")
                return None

        return (
            session.once(("repaired", graph.identity, runtime), attempt)
            if session.once("can repair", _can_repair)
            else None
        )


def _offered(kind: Remedy, summary: str, passed: Cell) -> Workaround:
    return Workaround(kind=kind, summary=summary, call=passed.call, assumptions=passed.assumptions)


def _can_repair() -> bool:
    """Advice is not worth a download of gigabytes that nobody asked for."""
    ready = is_built(newest_torch())
    if not ready:
        say("`harness repair` is not tried as a workaround until `harness env create latest` has been run.")
    return ready


def _is_repairable(graph: GraphFile, finding: Finding) -> bool:
    lacked = finding.status is Status.UNSUPPORTED and not set(_REWRITTEN).isdisjoint(finding.operators)
    return lacked or not is_standard(graph.facts) or bool(graph.facts.functions)


def _also(summary: str, cell: Cell, options: ExportOptions) -> str:
    other = differences(cell, options)
    return f"use {other}, and {summary}" if other else summary
