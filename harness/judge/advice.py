"""Which ways to export one model are safe, from its cells alone."""

import collections
import itertools
from collections.abc import Sequence

from msgspec import Struct
from packaging.version import Version

from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status


class Way(Struct, frozen=True):
    """An exporter and opset with export type ONNX, and the cells in which it passed."""

    exporter: str
    opset: int | None
    cells: tuple[Cell, ...]

    @property
    def has_assumptions(self) -> bool:
        return any(cell.assumptions for cell in self.cells)


def is_clean(cell: Cell) -> bool:
    """Whether `check` has nothing to say against a cell."""
    return cell.works or cell.status is Status.NOT_APPLICABLE


def safe_ways(cells: Sequence[Cell]) -> list[Way]:
    """The ways that passed in every release and runtime among the cells, the one to prefer first."""
    needed = {(cell.torch, cell.runtime) for cell in cells}
    passed: dict[tuple[str, int | None], list[Cell]] = collections.defaultdict(list)
    for cell in sorted(cells, key=lambda cell: Version(cell.torch)):
        if cell.export_type is ExportType.ONNX and cell.works:
            passed[cell.exporter, cell.opset_requested].append(cell)
    ways = [Way(*key, tuple(group)) for key, group in passed.items() if len(group) == len(needed)]
    return sorted(ways, key=lambda way: (way.has_assumptions, preference(way.exporter), way.opset or 0))


def preference(exporter: str) -> int:
    """The lowest comes first: torch maintains dynamo, and has removed dynamo_export."""
    return {"dynamo": 0, "dynamo_export": 2}.get(exporter, 1)


def changes(cells: Sequence[Cell]) -> list[tuple[Cell, Cell]]:
    """Pairs of cells that differ only in neighbouring releases, and came out differently."""
    lines: dict[object, list[Cell]] = collections.defaultdict(list)
    for cell in sorted(cells, key=lambda cell: Version(cell.torch)):
        if cell.status.counts:
            lines[cell.key._replace(torch="")].append(cell)
    return [
        (old, new)
        for line in lines.values()
        for old, new in itertools.pairwise(line)
        if (old.status, old.mode, old.other_opset) != (new.status, new.mode, new.other_opset)
    ]
