"""Trying fixes on the failing cells of one case. Its Trial shares exports and runs between them."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.fixes.fix import Failing, Fix, Obstacle, Proven, Solution
from harness.fixes.float32 import InFloat32
from harness.fixes.frozen import likely_frozen, surely_frozen
from harness.fixes.mending import Mending
from harness.fixes.modules import OtherModules
from harness.fixes.precision.given import with_smaller_file
from harness.fixes.repair.fix import Repairing
from harness.fixes.settings import OtherExporter, OtherSettings
from harness.fixes.state import ThreadedState
from harness.judge.advice import safe_ways
from harness.models.export_options import ExportOptions
from harness.results.records import Cell
from harness.results.vocabulary import Mode, Stage, Status
from harness.runner.once import Once

# The least that is asked of the user comes first. Not everyone is free to change exporter.
FIXES: Sequence[Fix] = (
    ThreadedState(),
    OtherSettings(),
    OtherModules(),
    Mending(),
    InFloat32(),
    OtherExporter(),
    Repairing(),
)


def needs_workaround(cell: Cell) -> bool:
    failed = cell.status.failed or (cell.status is Status.PASS and (cell.other_opset or cell.mode is Mode.LEAKED))
    return failed and cell.stage is not Stage.EAGER and not cell.onnx


def with_workarounds(trial: Trial, cells: list[Cell]) -> list[Cell]:
    """A follow-up for engine.run.run."""
    return list(map(FixSearch(trial, cells).advise, cells))


class FixSearch:
    def __init__(self, trial: Trial, cells: Sequence[Cell]) -> None:
        """`cells` are those of the trial that have already run."""
        self._trial, self._once = trial, Once()
        self._tried = {(ExportOptions.of(cell), cell.runtime): cell for cell in cells}

    def advise(self, cell: Cell) -> Cell:
        if cell.onnx:
            return with_smaller_file(self._trial, cell)
        if not needs_workaround(cell) or not self._trial.source.exports:
            return cell
        failing = self._failing(cell, [cell.runtime], ships=False)
        found = _search(failing)
        workarounds = tuple(solution.workaround for solutions in found.values() for solution in solutions)
        export_is_mended = any(not isinstance(fix, OtherExporter | Repairing) for fix in found)
        if export_is_mended or failing.obstacle is Obstacle.STATE:
            return replace(cell, workarounds=workarounds)
        suggestion = surely_frozen(self._trial, cell) or likely_frozen(self._trial, cell)
        notes = [f"the search for a fix {undone}" for undone in dict.fromkeys(failing.unsearched)]
        return replace(cell, workarounds=workarounds, suggestion=suggestion or "", warnings=(*notes, *cell.warnings))

    def best(self, runtimes: Sequence[str], *, mends: bool) -> Proven | None:
        """Return the graph to ship. Unless it `mends`, only the cells that have run are considered."""
        cells = list(self._tried.values())
        if ways := safe_ways(cells):
            return Proven(self._trial, ExportOptions.of(ways[0].cells[0]), ways[0].cells)
        if not mends:
            return None
        failed = sorted(filter(needs_workaround, cells), key=lambda cell: cell.exporter != "dynamo")
        for cell in {(cell.exporter, cell.opset_requested): cell for cell in failed}.values():
            for solutions in _search(self._failing(cell, runtimes, ships=True)).values():
                return solutions[0].proven
        return None

    def _failing(self, cell: Cell, runtimes: Sequence[str], *, ships: bool) -> Failing:
        return Failing(self._trial, cell, runtimes, ships, self._tried, self._once)


def _search(failing: Failing) -> dict[Fix, Sequence[Solution]]:
    found: dict[Fix, Sequence[Solution]] = {}
    for number, fix in enumerate(FIXES, 1):
        with failing.trial.session.stage(f"{failing.trial.case.name}: trying fixes of kind {number}/{len(FIXES)}"):
            if fix.applies(failing, found) and (solutions := fix.solve(failing)):
                found[fix] = solutions
    return found
