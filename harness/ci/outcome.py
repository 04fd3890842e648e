"""How a command ended, as tests that agree with its exit status. Every format for CI is written from this."""

import enum
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from harness.fixes.precision.search import NothingSmaller
from harness.judge.gate import blocks, is_accepted
from harness.judge.summary import Model, models, result_line, why_not_clean, with_unjudged
from harness.results.errors import errors
from harness.results.quoting import shareable, without_excerpt
from harness.results.records import NO_TORCH, Cell, CellKey, Results
from harness.results.vocabulary import Status
from harness.results.wording import by_status, counted, listed, release_name, settings_name
from harness.shipping.program import ShippedProgram
from harness.shipping.run import Shipped

THE_COMMAND = "the command"  # the name of a test that is about no cell


class State(enum.Enum):
    PASSED = enum.auto()
    SKIPPED = enum.auto()  # no pass, and yet it stops nothing
    FAILED = enum.auto()
    ERROR = enum.auto()

    @property
    def is_red(self) -> bool:
        return self in (State.FAILED, State.ERROR)


class Entry(Struct, frozen=True):
    """One test of the report."""

    name: str
    state: State
    message: str = ""
    cell: Cell | None = None


class Outcome(Struct, frozen=True, kw_only=True):
    """Some entry is red if and only if the status is not 0."""

    status: int
    headline: str
    entries: Sequence[Entry]
    results: Results = Results(cells=[])
    models: Sequence[Model] = ()  # those of the user's own that the result rests on
    takes_entries: bool = False  # whether a `[[known]]` entry can accept a failure of this command


def unfinished(why: str, status: int = 2) -> Outcome:
    why, state = without_excerpt(why), State.FAILED if status == 1 else State.ERROR
    headline = f"{'FAIL' if status == 1 else 'NO VERDICT'}: {why}"
    return Outcome(status=status, headline=headline, entries=[Entry(THE_COMMAND, state, why)])


def succeeded(what: str) -> Outcome:
    return Outcome(status=0, headline=f"PASS. {what}", entries=[Entry(THE_COMMAND, State.PASSED, what)])


def of_models(results: Results) -> Outcome:
    """For `check`, `audit` and `compare`."""
    against = {cell.key: cell.surprise for cell in results.cells if blocks(cell)}
    entries = [*(_entry(cell, against) for cell in results.cells), *_problems(results)]
    return Outcome(
        status=_status(results, against),
        headline=result_line(results),
        entries=entries,
        results=results,
        models=models(results.cells),
        takes_entries=all(cell.torch != NO_TORCH for cell in results.cells),
    )


def of_catalogue(results: Results, against: Mapping[CellKey, str]) -> Outcome:
    """For a command that many cells may fail in. `against` has those that fail it, each with the reason."""
    status, statuses = _status(results, against), [cell.status for cell in results.cells]
    counts = by_status({one: statuses.count(one) for one in set(statuses)}) or "No cell was kept"
    entries = [*(_entry(cell, against) for cell in results.cells), *_problems(results)]
    headline = (
        f"{counts}. None of them fails this command.",
        f"FAIL, because of {counted(len(against), 'cell')}. {counts}.",
        f"NO VERDICT, because of {counted(len(errors(results)), 'error')}. {counts}.",
    )[status]
    if status == 1 and not any(entry.state.is_red for entry in entries):
        entries.append(Entry(THE_COMMAND, State.FAILED, headline))
    return Outcome(status=status, headline=headline, entries=entries, results=results)


def of_export(results: Results, shipped: Shipped | ShippedProgram | NothingSmaller | None) -> Outcome:
    if shipped is None:
        return _of_unwritten(results, "No export passed in every runtime, so nothing was written.")
    if isinstance(shipped, NothingSmaller):
        return _of_unwritten(results, f"Nothing smaller passed, so nothing was written: {shipped.why}")
    passed = shipped.all_cells if isinstance(shipped, ShippedProgram) else shipped.cells
    return _of_written(results, passed, f"Wrote {listed(list(map(str, shipped.files)))}.")


def _of_written(results: Results, passed: Iterable[Cell], headline: str) -> Outcome:
    """Only the cells that the written files `passed` count."""
    own = [shareable(cell, ()) for cell in passed]
    entries = [Entry(f"the written file: {_name(cell)}", State.PASSED, cell.detail, cell) for cell in own]
    used = {cell.key for cell in own}
    for cell in results.cells:
        if not (cell.works and cell.key in used):
            entries.append(Entry(_name(cell), State.SKIPPED, f"not the file that was written. {_said(cell)}", cell))
    return Outcome(status=0, headline=f"PASS. {headline}", entries=entries, results=results, models=models(own))


def _of_unwritten(results: Results, why: str) -> Outcome:
    """Nothing may be written though every cell passed, so the command has a test of its own."""
    plain, status = of_models(results), 2 if errors(results) else 1
    return Outcome(
        status=status,
        headline=f"{'NO VERDICT' if status == 2 else 'FAIL'}. {why}",
        entries=[*plain.entries, Entry(THE_COMMAND, State.ERROR if status == 2 else State.FAILED, why)],
        results=results,
        models=plain.models,
    )


def _status(results: Results, against: Mapping[CellKey, str]) -> int:
    return 2 if errors(results) else 1 if against else 0


def _problems(results: Results) -> list[Entry]:
    return [Entry(f"problem {number}", State.ERROR, text) for number, text in enumerate(results.problems, 1)]


def _entry(cell: Cell, against: Mapping[CellKey, str]) -> Entry:
    name = _name(cell)
    if cell.status is Status.HARNESS_ERROR:
        return Entry(name, State.ERROR, _said(cell), cell)
    if cell.key in against:
        return Entry(name, State.FAILED, against[cell.key] or _said(cell), cell)
    if cell.works:
        return Entry(name, State.PASSED, cell.detail, cell)
    if cell.known and is_accepted(cell):
        return Entry(name, State.SKIPPED, with_unjudged(f"known: {cell.known.reason} ({_said(cell)})", cell), cell)
    return Entry(name, State.SKIPPED, _said(cell), cell)


def _name(cell: Cell) -> str:
    if cell.torch == NO_TORCH:
        return f"{cell.case} in {cell.runtime}"
    return f"{cell.case} on torch {release_name(cell.torch, cell.variant)}, {settings_name(cell)}"


def _said(cell: Cell) -> str:
    status = "not as asked" if cell.status is Status.PASS and not cell.works else str(cell.status)
    return ": ".join(filter(None, (status, why_not_clean(cell))))
