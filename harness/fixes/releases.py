"""The last resort: another torch release that the run covered."""

import collections
from collections.abc import Iterable

from msgspec.structs import replace
from packaging.version import Version

from harness.fixes.fix import differences
from harness.fixes.search import needs_workaround
from harness.models.export_options import ExportOptions
from harness.results.records import Cell, CellKey
from harness.results.vocabulary import ExportType
from harness.results.workaround import Remedy, Workaround


def other_releases(cells: Iterable[Cell]) -> dict[CellKey, Cell]:
    """The failing cells that had no workaround, and now have this one."""
    groups: dict[object, list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        groups[cell.case_key, cell.variant, cell.runtime].append(cell)
    found = {}
    for group in groups.values():
        working = [cell for cell in group if cell.works and cell.export_type is ExportType.ONNX]
        for cell in group:
            others = [other for other in working if other.torch != cell.torch]
            if others and needs_workaround(cell) and not cell.workarounds:
                found[cell.key] = replace(cell, workarounds=(_nearest(cell, others),))
    return found


def _nearest(cell: Cell, others: list[Cell]) -> Workaround:
    """With the same settings if it can. Then the next newer release, or else the next older."""
    others = sorted(others, key=lambda each: Version(each.torch))
    newer = [other for other in others if Version(other.torch) > Version(cell.torch)]
    in_order = [*newer, *reversed(others[: len(others) - len(newer)])]
    best = min(
        in_order, key=lambda each: (each.exporter != cell.exporter, each.opset_requested != cell.opset_requested)
    )
    also = differences(cell, ExportOptions.of(best))
    return Workaround(
        kind=Remedy.RELEASE, summary=f"use torch {best.torch}" + (also and f" with {also}"), call=best.call
    )
