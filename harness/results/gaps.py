"""Find the shards and the expected releases that a result lacks."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace
from packaging.version import Version

from harness.results.records import Results

MOST_SHARDS_NAMED = 100


def gaps(results: Results) -> list[str]:
    """Return one line for each release or shard that is missing."""
    releases = [f"no results arrived for torch {release}" for release in missing_releases(results)]
    return releases + _missing_shards(results)


def all_problems(results: Results) -> list[str]:
    """Return every known reason why cells are absent, whether or not it was recorded."""
    return list(dict.fromkeys([*results.problems, *gaps(results)]))


def with_gaps(results: Results, expected: Iterable[str] = ()) -> Results:
    """Return the same results, with their gaps recorded among the problems."""
    results = replace(results, expected=tuple(sorted({*results.expected, *expected}, key=Version)))
    return replace(results, problems=tuple(all_problems(results)))


def missing_releases(results: Results) -> list[str]:
    """Return the expected releases that have no cells.

    A variant does not stand in for the matrix's own environment of a release, and a sweep does not stand in for the
    catalogue.
    """
    if not results.expected:
        return []
    cells = [cell for cell in results.cells if not cell.swept] or results.cells
    arrived = {cell.torch for cell in cells if cell.variant is None}
    return [release for release in results.expected if release not in arrived]


def _missing_shards(results: Results) -> list[str]:
    arrived: dict[tuple[str, int], set[int]] = defaultdict(set)
    for shard in results.shards:
        arrived[shard.selection, shard.count].add(shard.index)
    whole = {selection for (selection, count), indices in arrived.items() if len(indices) == count}
    lines = []
    for (selection, count), indices in sorted(arrived.items()):
        if selection not in whole:
            missing = (index for index in range(1, count + 1) if index not in indices)
            named = list(itertools.islice(missing, MOST_SHARDS_NAMED))
            lines += [f"shard {index}/{count} is missing (selection {selection})" for index in named]
            if others := count - len(indices) - len(named):
                lines.append(f"{others} more of {count} shards are missing (selection {selection})")
    return lines
