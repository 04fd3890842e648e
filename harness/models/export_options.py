"""One way to export a model, and whether a release offers it."""

from msgspec import Struct

from harness.facts.exports import Abilities
from harness.results.records import Cell
from harness.results.vocabulary import ExportType

LOWEST_OPSET = 7  # dynamo converts down from its own lowest, or says that it did


class ExportOptions(Struct, frozen=True):
    """One way to export."""

    exporter: str
    export_type: ExportType = ExportType.ONNX
    opset: int | None = None
    prelude: str = ""  # source that changes `model` first. Eager stays that of the unchanged model
    optimize: bool = True  # of dynamo
    enlarged: bool = False  # the example is repeated along each dynamic axis on which it has size 1
    epilogue: str = ""  # source that then changes the file
    disabled: tuple[str, ...] = ()  # the passes that ONNX Runtime's session goes without

    @classmethod
    def of(cls, cell: Cell) -> "ExportOptions":
        return cls(cell.exporter, cell.export_type, cell.opset_requested)


def unavailable(options: ExportOptions, abilities: Abilities) -> str | None:
    """What this release lacks for the options, if anything."""
    if options.exporter not in abilities.opsets:
        return f"no {options.exporter} exporter"
    if options.export_type.value not in abilities.export_types_of(options.exporter):
        return f"no export type {options.export_type} for {options.exporter}"
    lowest, highest = abilities.opsets[options.exporter]
    lowest = LOWEST_OPSET if options.exporter == "dynamo" else lowest
    if options.opset is not None and not lowest <= options.opset <= highest:
        return f"no opset {options.opset} for {options.exporter}, only {lowest} to {highest}"
    return None
