"""Order the report's columns, and write ranges of them that claim nothing for a release that was not run."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct
from packaging.version import Version

from harness.environments.matrix import matrix
from harness.results.gaps import missing_releases
from harness.results.records import NO_TORCH, Cell, Results
from harness.results.wording import listed, release_name

DYNAMO_BY_DEFAULT = (2, 9)  # the release from which torch.onnx.export has dynamo=True


class Column(Struct, frozen=True, kw_only=True):
    """One torch environment."""

    torch: str
    variant: str | None
    name: str
    follows: int | None  # the column of the release just before, if that one is here too
    newest: bool  # neither the matrix nor this variant has a later release
    missing: bool  # it was expected, and no results arrived
    exporters: tuple[str, ...]  # empty where the results do not say
    default_exporter: str


class Timeline:
    def __init__(self, results: Results) -> None:
        environments: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for cell in results.cells:
            environments[cell.torch, cell.variant].update(cell.environments[:1])
        missing = [(release, None) for release in missing_releases(results)]
        keys = sorted({*environments, *missing}, key=lambda key: (key[1] or "", Version(key[0])))
        self._index = {key: index for index, key in enumerate(keys)}
        known = sorted({*matrix().versions, *(torch for torch, _ in keys)}, key=Version)
        previous = {later: earlier for earlier, later in pairwise(known) if _are_neighbours(earlier, later)}
        last = {variant: torch for torch, variant in keys}
        self.columns = [
            Column(
                torch=torch,
                variant=variant,
                name=release_name(torch, variant),
                follows=self._index.get((previous.get(torch, ""), variant)),
                newest=torch == max(last[variant], matrix().versions[-1], key=Version),
                missing=(torch, variant) in missing,
                exporters=_exporters(results, environments[torch, variant]),
                default_exporter=default_exporter(torch),
            )
            for torch, variant in keys
        ]

    @property
    def newest_release(self) -> str:
        """The newest release that has cells."""
        return max((column.torch for column in self.columns if not column.missing), key=Version, default=NO_TORCH)

    def index(self, cell: Cell) -> int:
        return self._index[cell.torch, cell.variant]

    def release_before(self, cell: Cell) -> str | None:
        """Return the release just before the cell's, if that one is here too."""
        before = self.columns[self.index(cell)].follows
        return None if before is None else self.columns[before].torch

    def ranges(self, indices: Iterable[int]) -> str:
        """Write the columns as ranges, such as "1.12.0 to 1.13.1 and 2.16.0"."""
        runs: list[list[int]] = []
        for index in sorted(set(indices)):
            if runs and self.columns[index].follows == runs[-1][-1]:
                runs[-1].append(index)
            else:
                runs.append([index])
        starts = [f"{self.columns[run[0]].torch} to " if len(run) > 1 else "" for run in runs]
        return listed([start + self.columns[run[-1]].name for start, run in zip(starts, runs, strict=True)])


def default_exporter(torch: str) -> str:
    """Return the exporter that a release uses unless it is told otherwise."""
    return "dynamo" if Version(torch).release >= DYNAMO_BY_DEFAULT else "torchscript"


def _are_neighbours(earlier: str, later: str) -> bool:
    """Say whether no minor release lies between these two, which are next to each other among the known ones."""
    first, second = Version(earlier), Version(later)
    if first.major == second.major:
        return second.minor - first.minor <= 1
    return second.major == first.major + 1 and second.minor == 0


def _exporters(results: Results, keys: set[str]) -> tuple[str, ...]:
    records = [results.environments[key] for key in keys if key in results.environments]
    return tuple(sorted({exporter for record in records for exporter in record.exporters}))
