"""Find what broke, was fixed, changed or is no longer covered between two sets of cells."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from packaging.version import Version

from harness.environments.matrix import matrix
from harness.errors import UsageError
from harness.results.gaps import all_problems
from harness.results.records import Cell, CellKey, Results
from harness.results.vocabulary import ExportType, Mode, Status, Word
from harness.results.wording import listed, release_name


class ChangeKind(Word):
    BROKEN = "broken"
    LOST = "no longer covered"
    FIXED = "fixed"
    CHANGED = "changed"
    ADDED = "newly covered"


class CellChange(Struct, frozen=True, gc=False):
    verdict: ChangeKind
    cell: Cell  # the new cell, or the old where there is none
    old: Cell | None
    new: Cell | None


class Diff(Struct, frozen=True, kw_only=True):
    changes: list[CellChange]
    unchanged: int
    resampled: int = 0  # cells of a sweep that are not compared, since the new side has other samples in their place
    releases: tuple[str, str] | None  # set where one torch environment was compared with another
    problems: list[str]  # why the new side lacks cells
    ran: frozenset[tuple[str, str | None]] = frozenset()  # each torch and variant of the new side

    @property
    def is_worse(self) -> bool:
        return any(change.verdict in (ChangeKind.BROKEN, ChangeKind.LOST) for change in self.changes)


def diff(old: Results, new: Results) -> Diff:
    """Compare equal cells. Two results of one torch environment each are compared across those."""
    before, after = _environments(old.cells), _environments(new.cells)
    if len(before) == len(after) == 1 and before != after:
        names = release_name(*before.pop()), release_name(*after.pop())
        return _compare(old.cells, new.cells, _without_environment, names, all_problems(new))
    return _compare(old.cells, new.cells, _identity, None, all_problems(new))


def diff_releases(old: Results, new: Results, old_torch: str, new_torch: str) -> Diff:
    """Compare one release in `old` with one in `new`, each spelt as for --torch."""
    names = _release(old, old_torch), _release(new, new_torch)
    if old is new and names[0] == names[1]:
        raise UsageError(f"--torch names {names[0]} twice: give two releases to compare")
    before = [cell for cell in old.cells if cell.torch == names[0]]
    after = [cell for cell in new.cells if cell.torch == names[1]]
    # A sweep or a catalogue that only one of the two met says nothing about the step between them.
    if kinds := {cell.swept for cell in before} & {cell.swept for cell in after}:
        before, after = ([cell for cell in side if cell.swept in kinds] for side in (before, after))
    if shared := {cell.variant for cell in before} & {cell.variant for cell in after}:
        before, after = ([cell for cell in side if cell.variant in shared] for side in (before, after))
        return _compare(before, after, lambda cell: _identity(cell)._replace(torch=""), names, all_problems(new))
    environments = [release_name(*environment) for side in (before, after) for environment in _environments(side)]
    if len(environments) > 2:
        raise UsageError(f"cannot tell which two to compare among torch {listed(sorted(environments))}")
    return _compare(before, after, _without_environment, (environments[0], environments[1]), all_problems(new))


def judge(old: Cell | None, new: Cell | None) -> ChangeKind | None:
    """Say how a cell changed, or return None if nothing that matters differs."""
    if old is None or not old.status.counts:
        return ChangeKind.ADDED if new is not None and new.status.counts else None
    if new is None or not new.status.counts:
        return ChangeKind.LOST
    if old.mode is Mode.HONOURED and new.mode is not Mode.HONOURED:
        return ChangeKind.BROKEN
    if _mode_restored(old, new):
        return ChangeKind.FIXED
    if new.status is Status.MISMATCH and old.status is not Status.MISMATCH:
        return ChangeKind.BROKEN  # even from a loud failure: this one is silent
    if new.status.failed and not old.status.failed:
        return ChangeKind.BROKEN
    if old.status is Status.PASS and new.status is Status.INCONCLUSIVE:
        return ChangeKind.LOST
    if old.works != new.works:
        return ChangeKind.FIXED if new.works else ChangeKind.BROKEN
    return ChangeKind.CHANGED if _outcome(old) != _outcome(new) else None


def _mode_restored(old: Cell, new: Cell) -> bool:
    """Say whether the export type is now honoured.

    The ATen nodes that it promises are `unsupported` in most runtimes, and that does not count as a break.
    """
    if new.mode is not Mode.HONOURED or old.mode is Mode.HONOURED or new.export_type is ExportType.ONNX:
        return False
    gained = old.mode is not None or bool(new.aten_ops)
    return gained and new.status is Status.UNSUPPORTED and not old.works and not new.other_opset


def _outcome(cell: Cell) -> tuple[object, ...]:
    cause = (cell.cause or cell.detail) if cell.status.failed else ""
    return cell.status, cell.stage, cell.mode, cell.aten_ops, cell.other_opset and cell.opset, cause


def _compare(
    old: Iterable[Cell],
    new: Iterable[Cell],
    key: Callable[[Cell], CellKey],
    releases: tuple[str, str] | None,
    problems: list[str],
) -> Diff:
    before, after = {key(cell): cell for cell in old}, {key(cell): cell for cell in new}
    changes, unchanged, resampled = [], 0, 0
    renewed = {
        _entry(identity)
        for identity, cell in after.items()
        if cell.sample and identity not in before and cell.status.counts
    }
    for identity, cell in (before | after).items():
        pair = before.get(identity), after.get(identity)
        if identity not in after and cell.sample and _entry(identity) in renewed:
            resampled += cell.status.counts
        elif verdict := judge(*pair):
            changes.append(CellChange(verdict, cell, *pair))
        elif cell.status.counts:
            unchanged += 1
    ran = frozenset(_environments(after.values()))
    return Diff(
        changes=changes, unchanged=unchanged, resampled=resampled, releases=releases, problems=problems, ran=ran
    )


def _environments(cells: Iterable[Cell]) -> set[tuple[str, str | None]]:
    return {(cell.torch, cell.variant) for cell in cells}


def _identity(cell: Cell) -> CellKey:
    return cell.key._replace(case=cell.subject) if cell.sample else cell.key


def _without_environment(cell: Cell) -> CellKey:
    return _identity(cell)._replace(torch="", variant=None)


def _entry(identity: CellKey) -> CellKey:
    """Return the key that the cells of all samples of one operator and dtype share."""
    return identity._replace(case=identity.case.rpartition(",")[0])


def _release(results: Results, spelling: str) -> str:
    """Return the matrix's release of that name, or else the newest patch of it that the results hold."""
    present = sorted({cell.torch for cell in results.cells}, key=Version)
    if spelling in present:
        return spelling
    named = matrix().releases([spelling])
    if len(named) > 1:
        raise UsageError(f"--torch {spelling} names {len(named)} releases: give the two to compare, as 1.11,1.12")
    if named[0] in present:
        return named[0]
    if patches := [release for release in present if release.startswith(f"{spelling}.")]:
        return patches[-1]
    raise UsageError(f"the results have no cell for torch {named[0]}. They hold: {', '.join(present) or 'no cells'}")
