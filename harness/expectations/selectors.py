"""Expand a rule's `where` into single cells, and compress cells into a short `where` again."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from harness.expectations.rules import Opset, Point, Where, every_exporter
from harness.results.records import GIVEN_FILE
from harness.results.vocabulary import ExportType

_MERGE_ORDER = ("runtime", "export_type", "torch", "opset", "exporter", "case")


class Space(Struct, frozen=True, kw_only=True):
    """The values that a key which is left out stands for, in the order that they are written."""

    cases: Sequence[str]
    releases: Sequence[str]  # oldest first
    opsets: Sequence[Opset]
    runtimes: Sequence[str]


def expand(selectors: Iterable[Where], space: Space) -> set[Point]:
    return {
        Point(*values)
        for selector in selectors
        for values in itertools.product(
            filter(selector.has_case, space.cases),
            filter(selector.has_release, space.releases),
            selector.exporter or every_exporter(),
            selector.export_type or ExportType,
            selector.opset or space.opsets,
            selector.runtime or space.runtimes,
        )
    }


def compress(points: Iterable[Point], space: Space) -> list[Where]:
    """Return selectors that cover exactly these points of the space."""
    selectors = [tuple(frozenset([value]) for value in point) for point in points]
    for axis in map(Point._fields.index, _MERGE_ORDER):
        merged: dict[tuple[Any, ...], frozenset[Any]] = collections.defaultdict(frozenset)
        for selector in selectors:
            merged[selector[:axis] + selector[axis + 1 :]] |= selector[axis]
        selectors = [(*rest[:axis], values, *rest[axis:]) for rest, values in merged.items()]
    written = [
        Where(
            case=_cases(cases, space.cases),
            torch=releases,
            exporter=tuple(exporter for exporter in (*every_exporter(), GIVEN_FILE) if exporter in exporters),
            export_type=_unless_all(types, list(ExportType)),
            opset=tuple(opset for opset in space.opsets if opset in opsets),
            runtime=_unless_all(runtimes, space.runtimes),
        )
        for cases, versions, exporters, types, opsets, runtimes in selectors
        for releases in _ranges(versions, space.releases)
    ]
    return sorted(written, key=repr)


def _unless_all(chosen: frozenset[Any], every: Sequence[Any]) -> tuple[Any, ...]:
    return () if chosen >= set(every) else tuple(value for value in every if value in chosen)


def _cases(chosen: frozenset[Any], every: Sequence[str]) -> tuple[str, ...]:
    names: list[str] = []
    for function, group in itertools.groupby(every, lambda name: name.partition("[")[0]):
        variants = list(group)
        whole = len(variants) > 1 and chosen >= set(variants)
        names += [f"{function}[*]"] if whole else [name for name in variants if name in chosen]
    return tuple(names)


def _ranges(chosen: frozenset[Any], releases: Sequence[str]) -> list[str]:
    """Write the releases as ranges. Each runs up to the next release that is not chosen, or has no upper end."""
    runs = [(inside, next(group)) for inside, group in itertools.groupby(releases, chosen.__contains__)]
    return [
        f">={first},<{after[1]}" if after else f">={first}"
        for (inside, first), after in itertools.zip_longest(runs, runs[1:])
        if inside
    ]
