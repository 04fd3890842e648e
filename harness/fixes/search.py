"""Trying workarounds for the failing cells of one case. Its Trial shares exports and runs between them."""

import contextlib
import itertools
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.environments.build import is_built
from harness.environments.specs import newest_torch
from harness.errors import HarnessError
from harness.fixes import state
from harness.fixes.fix import IN_FLOAT32, Fix
from harness.fixes.frozen import likely_frozen, surely_frozen
from harness.fixes.mending import Mender
from harness.fixes.modules import Swap, swaps
from harness.fixes.repair.errors import NoRepairError
from harness.fixes.repair.jobs import RepairJobs
from harness.fixes.repair.pipeline import REPAIRED, RepairRequest, repair
from harness.fixes.settings import alternatives, differences
from harness.graphs.file import GRAPH, GraphFile
from harness.judge.advice import safe_ways
from harness.judge.closeness import largest_gap
from harness.judge.finding import Finding
from harness.judge.mode import is_standard
from harness.judge.tolerance import Rule
from harness.models.export_options import ExportOptions
from harness.progress import say
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status
from harness.results.wording import listed
from harness.results.workaround import Remedy, Workaround
from harness.runner.calls import call, workers
from harness.runner.once import Once

_REWRITTEN = ("Loop", "MaxPool", "Constant")  # what `repair` mends in a standard graph, besides functions
# Where the exporter is at fault, it can leave the operators to `repair` and the newest torch.
_HANDING_OVER = {Status.EXPORT_ERROR: ExportType.ONNX_ATEN_FALLBACK, Status.MISMATCH: ExportType.ONNX_ATEN}


def needs_workaround(cell: Cell) -> bool:
    failed = cell.status.failed or (cell.status is Status.PASS and (cell.other_opset or cell.mode is Mode.LEAKED))
    return failed and cell.stage is not Stage.EAGER and not cell.onnx


def with_workarounds(trial: Trial, cells: list[Cell]) -> list[Cell]:
    """A follow-up for engine.run.run."""
    return list(map(FixSearch(trial, cells).advise, cells))


class Proven(Struct, frozen=True):
    """One graph that passed in each of some runtimes."""

    trial: Trial
    options: ExportOptions
    cells: Sequence[Cell]
    summary: str = ""  # what it took, beyond a plain export


class FixSearch:
    def __init__(self, trial: Trial, cells: Sequence[Cell] = ()) -> None:
        """`cells` are those of the trial that have already run."""
        self._trial, self._once = trial, Once()
        self._tried = {(ExportOptions.of(cell), cell.runtime): cell for cell in cells}

    def advise(self, cell: Cell) -> Cell:
        if not needs_workaround(cell) or not self._trial.source.exports:
            return cell
        if self._finding(cell).attributes:
            threaded = self._with_state(_plain(cell), [cell.runtime], self._finding(cell).attributes)
            return replace(
                cell, workarounds=(_offered(Remedy.STATE, threaded.summary, threaded.cells[0]),) if threaded else ()
            )
        options, found = self._other_options(cell, keeps_exporter=True), list[Workaround]()
        if not (options or surely_frozen(self._trial, cell)):
            found = list(itertools.islice(self._other_modules(cell), 1)) or self._mended(cell)
        frozen = None if options or found else surely_frozen(self._trial, cell) or likely_frozen(self._trial, cell)
        # Not everyone is free to change exporter, so that comes after a way to keep it.
        if options := options or self._other_options(cell, keeps_exporter=False):
            found.append(
                _offered(Remedy.SETTINGS, f"use {differences(cell, options)}", self._cell(options, cell.runtime))
            )
        if not found:
            found += itertools.islice(self._repairs(cell), 1)
        return replace(cell, workarounds=tuple(found), suggestion=frozen or "")

    def best(self, runtimes: Sequence[str], *, mends: bool) -> Proven | None:
        """Return the graph to ship. Unless it `mends`, only the cells that have run are considered."""
        cells = list(self._tried.values())
        for way in safe_ways(cells)[:1]:
            return Proven(self._trial, ExportOptions.of(way.cells[0]), way.cells)
        failing = sorted(filter(needs_workaround, cells), key=lambda cell: cell.exporter != "dynamo")
        for plain, cell in {_plain(cell): cell for cell in failing}.items() if mends else ():
            if proven := self._mended_everywhere(plain, cell, runtimes):
                return proven
        return None

    def _mended_everywhere(self, plain: ExportOptions, cell: Cell, runtimes: Sequence[str]) -> Proven | None:
        if attributes := self._finding(cell).attributes:
            return self._with_state(plain, runtimes, attributes)
        if surely_frozen(self._trial, cell):
            return None
        # An exporter and an opset that the user asked for are kept.
        others = [] if cell.opset_requested else alternatives(cell, self._trial.release.abilities, [])
        candidates = {
            options: f"use {differences(cell, options)}" for options in others if options.exporter == cell.exporter
        }
        candidates |= {replace(plain, prelude=swap.source): swap.summary for swap in self._once("swaps", self._swaps)}
        for options, summary in candidates.items():
            if proven := self._proven(options, runtimes, summary):
                return proven
        fix = Mender(self._trial, runtimes, by_session=False).mend(plain)
        return self._proven(fix.options, runtimes, _also(fix.summary, cell, fix.base)) if fix else None

    def _proven(self, options: ExportOptions, runtimes: Sequence[str], summary: str) -> Proven | None:
        if not all(self._cell(options, runtime).works for runtime in runtimes):
            return None
        return Proven(self._trial, options, [self._cell(options, runtime) for runtime in runtimes], summary)

    def _mended(self, cell: Cell) -> list[Workaround]:
        """Where a session's option is the fix, one that needs no such option is offered too."""
        found: list[Workaround] = []
        for by_session in (True, False):
            mender = Mender(self._trial, [cell.runtime], by_session=by_session)
            fix = mender.mend(_plain(cell))
            if fix and fix.options != _plain(cell) and (passed := self._cell(fix.options, cell.runtime)).works:
                offered = _offered(fix.kind, _also(fix.summary, cell, fix.base), passed)
                found.append(replace(offered, call=offered.call + fix.session))
            if not (fix and fix.disabled):
                return found or self._in_float32(cell, mender.stuck)
        return found

    def _in_float32(self, cell: Cell, stuck: Fix | None) -> list[Workaround]:
        """Offer float32 in place of float64, judged as float32 is, with the error that it costs."""
        if stuck is None or all(edit.function != IN_FLOAT32 for edit in stuck.edits):
            return []
        with contextlib.closing(self._trial.variant(rule=Rule("float32"))) as trial:
            if not (passed := trial.cell(stuck.options, cell.runtime, in_full=False)).works:
                return []
            results = trial.verified(stuck.options, cell.runtime).results
            pairs = [
                pair
                for answer, result in zip(trial.examples.answers, results, strict=True)
                for pair in zip(answer.outputs, result.outputs or (), strict=True)
            ]
            error = max(largest_gap(*pair) for pair in pairs)
        cost = f"which costs an error of up to {error:.2g} on the examples. Accept that with --atol or --rtol"
        return [_offered(Remedy.GRAPH, f"{_also(stuck.summary, cell, stuck.base)}, {cost}", passed)]

    def _with_state(self, options: ExportOptions, runtimes: Sequence[str], attributes: Sequence[str]) -> Proven | None:
        prelude = state.prelude_of(self._trial, attributes)
        trial = self._once(prelude, lambda: state.threaded_trial(self._trial, prelude)) if prelude else None
        cells = [trial.cell(options, runtime, in_full=False) for runtime in runtimes] if trial else []
        if not (trial and prelude and all(cell.works and cell.probes and cell.probes.steps > 1 for cell in cells)):
            return None
        summary = f"export {listed(attributes)} as inputs and outputs, and feed each call the last one's state"
        return Proven(trial, options, [replace(cell, call=prelude + cell.call) for cell in cells], summary)

    def _finding(self, cell: Cell) -> Finding:
        return self._trial.verified(ExportOptions.of(cell), cell.runtime).finding

    def _cell(self, options: ExportOptions, runtime: str) -> Cell:
        if (options, runtime) not in self._tried:
            self._tried[options, runtime] = self._trial.cell(options, runtime, in_full=False)
        return self._tried[options, runtime]

    def _other_options(self, cell: Cell, *, keeps_exporter: bool) -> ExportOptions | None:
        working = [
            options
            for (options, runtime), tried in self._tried.items()
            if runtime == cell.runtime
            and tried.works
            and options == ExportOptions(options.exporter, ExportType.ONNX, options.opset)
        ]
        candidates = alternatives(cell, self._trial.release.abilities, working)
        wanted = [options for options in candidates if (options.exporter == cell.exporter) == keeps_exporter]
        return next((options for options in wanted if self._cell(options, cell.runtime).works), None)

    def _other_modules(self, cell: Cell) -> Iterator[Workaround]:
        for swap in self._once("swaps", self._swaps):
            options = ExportOptions(cell.exporter, ExportType.ONNX, cell.opset_requested, swap.source)
            if (tried := self._cell(options, cell.runtime)).works:
                yield _offered(Remedy.MODULE, _also(swap.summary, cell, options), tried)

    def _swaps(self) -> list[Swap]:
        return swaps(self._trial.job(call(workers.fixes.modules.matching.find, self._trial.function)).value or ())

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


def _plain(cell: Cell) -> ExportOptions:
    return ExportOptions(cell.exporter, ExportType.ONNX, cell.opset_requested)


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
    return ", and ".join(filter(None, (other and f"use {other}", summary)))
