"""Bisect one cell: try both ends, halve the range, then confirm that this package caused the change."""

from msgspec import Struct, field
from msgspec.structs import replace
from packaging.version import Version

from harness.bisect.narrowing import narrow
from harness.bisect.release_runner import ReleaseResults, ReleaseRunner
from harness.bisect.releases import releases_between
from harness.errors import HarnessError
from harness.models.catalogue import Selection
from harness.progress import say, working
from harness.results.diff import ChangeKind, judge
from harness.results.records import Cell
from harness.results.vocabulary import Mode, Status


class Bisection(Struct, frozen=True, kw_only=True):
    """The content of bisect.json."""

    package: str
    before: str | None = None  # both are null where there is no answer
    after: str | None = None
    change: ChangeKind | None = None
    cells: tuple[Cell, ...]  # the cell at `before` and at `after`; without an answer, every cell of the first end
    skipped: dict[str, str] = field(default_factory=dict)  # untried releases between the two, and why
    moved: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # other packages
    elsewhere: tuple[str, str] | None = None  # between these two the cell changes, but only if `moved` move too
    last: Cell | None = None  # the cell at the newer end, where that is a third outcome
    others: tuple[Cell, ...] = ()  # further cells that differ between the ends


def outcome(cell: Cell) -> tuple[Status, Mode | None]:
    return cell.status, cell.mode


def outcome_text(cell: Cell) -> str:
    return str(cell.status) + (f", mode {cell.mode}" if cell.mode else "")


def search(runner: ReleaseRunner, oldest: str, newest: str) -> Bisection:
    ends = [_end(runner, version) for version in (oldest, newest)]
    pairs = [(old, new) for old in ends[0].cells for new in ends[1].cells if _identity(old) == _identity(new)]
    if not pairs:
        raise HarnessError(f"no selected cell applies to both {runner.package} {oldest} and {newest}")
    differing = [(old, new) for old, new in pairs if outcome(old) != outcome(new)]
    if not differing:
        return Bisection(package=runner.package, cells=tuple(old for old, _ in pairs))
    first, last = differing[0]
    _focus(runner, first)
    tried = {oldest: _only(ends[0], first), newest: _only(ends[1], last)}
    for end in tried.values():
        _tell(runner, end)

    def changed(version: str) -> bool | None:
        tried[version] = _tell(runner, runner.attempt(version))
        return outcome(tried[version].cells[0]) != outcome(first) if tried[version].cells else None

    with working(f"Listing the releases of {runner.package}"):
        between = releases_between(runner.package, oldest, newest, (runner.spec(end).python for end in tried))
    before, *skipped, after = narrow([oldest, *between, newest], changed)
    answer = _confirmed(runner, tried[before], tried[after])
    return replace(
        answer,
        skipped={version: tried[version].problem for version in skipped},
        last=last if outcome(last) != outcome(tried[after].cells[0]) else None,
        others=tuple(old for old, _ in differing[1:]),
    )


def _end(runner: ReleaseRunner, version: str) -> ReleaseResults:
    tried = runner.attempt(version)
    # A cell that is missing from one end may be the one that changes.
    if not tried.cells or tried.results.problems or any(c.status is Status.HARNESS_ERROR for c in tried.results.cells):
        raise HarnessError(f"cannot try {runner.package} {version}, an end of the range: {tried.problem}")
    return tried


def _confirmed(runner: ReleaseRunner, before: ReleaseResults, after: ReleaseResults) -> Bisection:
    """Check that no other package caused the change, by trying the later release with the earlier one's packages."""
    old, moved = before.cells[0], _moved(runner, before, after)
    were = {name: was for name, (was, now) in moved.items() if was and now}
    if held := runner.holdable(after.version, were, _packages(runner, before)):
        say(f"Trying {runner.package} {after.version} again, with {', '.join(held)} as in {before.version}.")
        again = _tell(runner, runner.attempt(after.version, held))
        if again.cells and outcome(again.cells[0]) == outcome(old):
            versions = before.version, after.version
            moved = _moved(runner, again, after)
            return Bisection(package=runner.package, cells=(old, after.cells[0]), moved=moved, elsewhere=versions)
        if again.cells and outcome(again.cells[0]) == outcome(after.cells[0]):
            after, moved = again, _moved(runner, before, again)
    return Bisection(
        package=runner.package,
        before=before.version,
        after=after.version,
        change=judge(old, after.cells[0]),
        cells=(old, after.cells[0]),
        moved=moved,
    )


def _packages(runner: ReleaseRunner, tried: ReleaseResults) -> dict[str, str]:
    """Return the versions of all that is installed in the environment of the package that varies."""
    records = (tried.results.environments[key] for key in tried.cells[0].environments)
    record = next((found for found in records if runner.package in found.packages), None)
    if record is None:  # the export failed, so no runtime was asked
        return {}
    return {"python": record.python, **{name: Version(version).public for name, version in record.packages.items()}}


def _moved(
    runner: ReleaseRunner, before: ReleaseResults, after: ReleaseResults
) -> dict[str, tuple[str | None, str | None]]:
    old, new = _packages(runner, before), _packages(runner, after)
    names = sorted((old.keys() | new.keys()) - {runner.package})
    return {name: (old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)}


def _focus(runner: ReleaseRunner, cell: Cell) -> None:
    source = next(source for source in runner.selection.sources if source.file == cell.file)
    runner.selection = Selection((replace(source, name=cell.case),))
    runner.settings = replace(
        runner.settings,
        exporters=(cell.exporter,),
        export_types=(cell.export_type,),
        opsets=(cell.opset_requested,),
        runtimes=(cell.runtime,),
    )


def _identity(cell: Cell) -> object:
    return cell.key._replace(torch="", variant=None)


def _only(tried: ReleaseResults, cell: Cell) -> ReleaseResults:
    return ReleaseResults(tried.version, replace(tried.results, cells=[cell]))


def _tell(runner: ReleaseRunner, tried: ReleaseResults) -> ReleaseResults:
    said = outcome_text(tried.cells[0]) if tried.cells else f"skipped: {tried.problem}"
    say(f"{runner.package} {tried.version}: {said}")
    return tried
