"""How cells, counts and lists are named in sentences."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from harness.results.records import Cell
from harness.results.vocabulary import Status


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def by_status(counts: Mapping[Status, int]) -> str:
    """As in "2 mismatch, 5 pass", the gravest first."""
    return ", ".join(f"{counts[status]} {status}" for status in Status if status in counts)


def release_name(torch: str, variant: str | None) -> str:
    return f"{torch} ({variant})" if variant else torch


def settings_name(cell: Cell) -> str:
    return f"{cell.exporter}, {cell.export_type}, opset {cell.opset_requested or 'default'}, {cell.runtime}"


def cell_name(cell: Cell) -> str:
    return f"{cell.case_key} on torch {release_name(cell.torch, cell.variant)}, {settings_name(cell)}"


def common_cause(cells: Sequence[Cell]) -> str:
    """One line for cells that fail alike. A signature with placeholders for numbers and names reads badly."""
    [(detail, count)] = Counter(cell.detail for cell in cells).most_common(1)
    if count == len(cells):
        return detail
    cause, *others = {cell.cause for cell in cells}
    return f"e.g. {detail}" if others or not cause or re.search(r"\bN\b|…", cause) else cause
