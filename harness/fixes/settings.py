"""Other arguments to the export call, the smallest change first."""

from collections.abc import Collection, Iterator, Sequence

from harness.facts.exports import Abilities
from harness.fixes.fix import Failing, Fix, Obstacle, Solution
from harness.models.export_options import ExportOptions
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.results.workaround import Remedy

# Runtimes follow ONNX with some delay. 18 changed the reductions, and 11 is the first that exports most models.
OLDER_OPSETS = (17, 11)


class OtherSettings:
    """Export type ONNX, and another opset."""

    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        if failing.ships:  # a file keeps the opset that the user asked for
            return failing.obstacle is Obstacle.OTHER and not failing.cell.opset_requested
        return failing.obstacle is not Obstacle.STATE

    def solve(self, failing: Failing) -> Sequence[Solution]:
        return _first_that_passes(failing, [failing.cell.exporter])


class OtherExporter:
    """It is offered beside any fix that takes more than other settings."""

    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        if failing.ships or failing.obstacle is Obstacle.STATE:
            return False
        return not any(isinstance(fix, OtherSettings) for fix in helped)

    def solve(self, failing: Failing) -> Sequence[Solution]:
        others = [exporter for exporter in ("dynamo", "torchscript") if exporter != failing.cell.exporter]
        return _first_that_passes(failing, others)


def _first_that_passes(failing: Failing, exporters: Sequence[str]) -> list[Solution]:
    cell, abilities = failing.cell, failing.trial.release.abilities
    for exporter in exporters:
        if exporter not in abilities.opsets:
            continue
        free = [] if failing.ships else _working_opsets(failing, exporter)
        for opset in (cell.opset_requested, *_other_opsets(cell, exporter, abilities, free)):
            options = ExportOptions(exporter, ExportType.ONNX, opset)
            if proven := failing.prove(options, failing.describe(options)):
                return [Solution.of(Remedy.SETTINGS, proven)]
    return []


def _working_opsets(failing: Failing, exporter: str) -> list[int | None]:
    """Return those at which a plain export has already passed, which cost nothing to try."""
    return [
        options.opset
        for (options, runtime), cell in failing.tried.items()
        if runtime == failing.cell.runtime
        and cell.works
        and options == ExportOptions(exporter, ExportType.ONNX, options.opset)
    ]


def _other_opsets(cell: Cell, exporter: str, abilities: Abilities, free: list[int | None]) -> Iterator[int | None]:
    if cell.other_opset:  # the opset is what was wanted
        return
    yield from free
    if cell.status is Status.TIMEOUT:  # each try could take as long
        return
    yield None
    lowest, highest = abilities.opsets[exporter]
    if exporter == "torchscript":
        older = [opset for opset in OLDER_OPSETS if lowest <= opset < (cell.opset or highest)]
        yield from (opset for opset in (highest, *older[:1]) if opset != cell.opset or exporter != cell.exporter)
    elif exporter == cell.exporter == "dynamo" and cell.opset not in (None, lowest):
        yield lowest  # it translates at this opset and then converts, so no other mends a failed export
