"""How cells, counts and lists are named in sentences."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.results.records import Cell


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def release_name(torch: str, variant: str | None) -> str:
    return f"{torch} ({variant})" if variant else torch


def cell_name(cell: Cell) -> str:
    settings = f"{cell.exporter}, {cell.export_type}, opset {cell.opset_requested or 'default'}, {cell.runtime}"
    return f"{cell.case_key} on torch {release_name(cell.torch, cell.variant)}, {settings}"


def common_cause(cells: Sequence[Cell]) -> str:
    """One line for cells with one cause. A signature with placeholders for numbers and names reads badly."""
    [(detail, count)] = Counter(cell.detail for cell in cells).most_common(1)
    if count == len(cells):
        return detail
    return cells[0].cause if cells[0].cause and not re.search(r"\bN\b|…", cells[0].cause) else f"e.g. {detail}"
