"""Other arguments to the export call, the smallest change first."""

from collections.abc import Iterator, Sequence

from harness.facts import Abilities
from harness.models.export_options import ExportOptions
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.results.wording import listed

# Runtimes follow ONNX with some delay. 18 changed the reductions, and 11 is the first that exports most models.
OLDER_OPSETS = (17, 11)


def alternatives(cell: Cell, abilities: Abilities, working: Sequence[ExportOptions]) -> list[ExportOptions]:
    """With export type ONNX. `working` are those that the run itself found to pass, which cost nothing."""
    found = []
    for exporter in dict.fromkeys([cell.exporter, "dynamo", "torchscript"]):
        if exporter in abilities.opsets:
            free = [each.opset for each in working if each.exporter == exporter]
            opsets = [cell.opset_requested, *_other_opsets(cell, exporter, abilities, free)]
            found += [ExportOptions(exporter, ExportType.ONNX, opset) for opset in opsets]
    return [each for each in dict.fromkeys(found) if each != ExportOptions.of(cell)]


def differences(cell: Cell, options: ExportOptions) -> str:
    """Say how the options differ from the cell's, as in "the torchscript exporter and opset 17"."""
    parts = [
        (options.exporter != cell.exporter, f"the {options.exporter} exporter"),
        (options.export_type is not cell.export_type, f"export type {options.export_type}"),
        (options.opset != cell.opset_requested, f"opset {options.opset}" if options.opset else "the default opset"),
    ]
    return listed([text for differs, text in parts if differs])


def _other_opsets(cell: Cell, exporter: str, abilities: Abilities, free: list[int | None]) -> Iterator[int | None]:
    if cell.other_opset:  # the opset is what was wanted
        return
    yield from free
    if cell.status is Status.TIMEOUT:  # each try could take as long
        return
    yield None
    lowest, highest = abilities.opsets[exporter]
    if exporter == "torchscript":
        older = [each for each in OLDER_OPSETS if lowest <= each < (cell.opset or highest)]
        yield from (each for each in (highest, *older[:1]) if each != cell.opset or exporter != cell.exporter)
    elif exporter == cell.exporter == "dynamo" and cell.opset not in (None, lowest):
        yield lowest  # it translates at this opset and then converts, so no other mends a failed export
