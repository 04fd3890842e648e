"""Merge the results of shards and environments into one. The order of the parts does not matter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace
from packaging.version import Version

from harness.errors import UsageError
from harness.files import digest
from harness.results.gaps import gaps
from harness.results.records import CaseRecord, Cell, CellKey, EnvironmentRecord, Results, cell_order
from harness.results.vocabulary import Status
from harness.results.wording import cell_name, counted


def merge(parts: Sequence[Results], names: Sequence[str] = ()) -> Results:
    """Join `parts`, and raise if two disagree about a cell. That error calls the parts by their `names`."""
    names = names or [f"part {number}" for number in range(1, len(parts) + 1)]
    environments, renamings = _environments(parts)
    cases, edited = _cases(parts)
    # A gap in one part may be filled by another, so recorded gaps are not carried over.
    problems = {problem for part in parts for problem in set(part.problems).difference(gaps(part))}
    return Results(
        created=max((part.created for part in parts), default=""),
        environments=environments,
        cases=cases,
        shards=tuple(sorted({shard for part in parts for shard in part.shards})),
        expected=tuple(sorted({release for part in parts for release in part.expected}, key=Version)),
        problems=tuple(sorted(problems.union(edited))),
        cells=_cells(parts, names, renamings),
    )


def _environments(parts: Sequence[Results]) -> tuple[dict[str, EnvironmentRecord], list[dict[str, str]]]:
    """Return all environments, and for each part the new keys of those whose key clashed with another part's."""
    contents: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        for key, record in part.environments.items():
            contents[key].add(digest(record))
    renamings = [
        {key: f"{key}-{digest(record)[:8]}" for key, record in part.environments.items() if len(contents[key]) > 1}
        for part in parts
    ]
    merged = {
        renaming.get(key, key): record
        for part, renaming in zip(parts, renamings, strict=True)
        for key, record in part.environments.items()
    }
    return dict(sorted(merged.items())), renamings


def _cases(parts: Sequence[Results]) -> tuple[dict[str, CaseRecord], set[str]]:
    """Return the newest record of each case, and a warning for each function that was edited between the runs."""
    cases: dict[str, CaseRecord] = {}
    edited = set()
    for part in sorted(parts, key=lambda part: part.created):
        for key, record in part.cases.items():
            earlier = cases.get(key, record)
            if (earlier.digest or digest(earlier.source)) != (record.digest or digest(record.source)):
                function = key[: key.find("[", key.rfind(".py:"))] if key.endswith("]") else key
                edited.add(f"{function} was edited between the merged runs, so its cells may not be comparable")
            cases[key] = record
    return dict(sorted(cases.items())), edited


def _cells(parts: Sequence[Results], names: Sequence[str], renamings: Sequence[dict[str, str]]) -> list[Cell]:
    cells: dict[CellKey, tuple[Cell, str]] = {}
    disputes: dict[CellKey, str] = {}
    for part, name, renaming in zip(parts, names, renamings, strict=True):
        for cell in part.cells:
            if renaming:
                cell = replace(cell, environments=tuple(renaming.get(key, key) for key in cell.environments))
            key = cell.key
            other, other_name = cells.setdefault(key, (cell, name))
            if other is cell:
                continue
            if dispute := next(_disputes(other, cell), None):
                field, first, second = dispute
                disputes[key] = (
                    f"{other_name} and {name} disagree about {cell_name(cell)}: "
                    f"its {field} is {first} in the first and {second} in the second"
                )
            else:
                cells[key] = _joined(other, cell), name if other.status is Status.HARNESS_ERROR else other_name
    if disputes:
        others = f" ({counted(len(disputes), 'cell')} in dispute)" if len(disputes) > 1 else ""
        raise UsageError(f"{next(iter(disputes.values()))}{others}. To compare two runs, use `harness diff`")
    return sorted((cell for cell, _ in cells.values()), key=cell_order)


def _disputes(first: Cell, second: Cell) -> Iterator[tuple[str, str, str]]:
    if Status.HARNESS_ERROR in (first.status, second.status):
        return  # such a cell claims nothing, so a rerun that did finish may replace it
    signature = "cause" if first.cause and second.cause else "detail"
    for field in ("sample", "status", "mode", "stage", "opset", "aten_ops", signature):
        one, other = getattr(first, field), getattr(second, field)
        if one != other:
            yield field, msgspec.json.encode(one).decode(), msgspec.json.encode(other).decode()


def _joined(first: Cell, second: Cell) -> Cell:
    """Join two cells that agree. The fresh one is kept, and gains what only the other has, such as its blame."""
    kept, other = sorted(
        (first, second), key=lambda cell: (cell.status is Status.HARNESS_ERROR, cell.cached, msgspec.json.encode(cell))
    )
    if other.status is Status.HARNESS_ERROR:
        return kept
    empty = (name for name in Cell.__struct_fields__ if getattr(kept, name) in (None, "", (), {}))
    return replace(kept, **{name: getattr(other, name) for name in empty})
