"""A team's `[[known]]` entries for its own model: the failures and the assumptions that it accepts, with reasons.

An entry never makes a pass. It sets `known`, `surprise` and an assumption's `accepted`, which `judge/gate.py` reads.
A cell whose failure is accepted is judged further, and takes the first failure that no entry accepts.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.engine.faults import NOTHING_MORE
from harness.engine.ledger import Ledger
from harness.engine.trial import Trial
from harness.environments.machines import this_machine
from harness.expectations.issues import read_issues
from harness.expectations.review import deciding, mode_agrees, status_agrees, status_surprise
from harness.expectations.rules import SHARED, UNEXPLAINED, Expectation, Point, read_own_rules, rules_of_issues
from harness.judge.advice import is_clean
from harness.judge.gate import NEEDS_REASON
from harness.models.catalogue import FunctionFile, relative
from harness.models.export_options import ExportOptions
from harness.results.probes import Assumption
from harness.results.quoting import without_comments
from harness.results.records import Cell, CellKey, Known
from harness.results.vocabulary import Mode, Status


class _Entry(NamedTuple):
    rule: Expectation
    path: Path
    number: int  # in its file, from 1

    @property
    def place(self) -> str:
        return f"entry {self.number} of {relative(self.path)}"

    def covers(self, cell: Cell) -> bool:
        return self.rule.holds(Point.of(cell), cell.variant, this_machine())


class _Further(NamedTuple):
    """What came of judging a cell past its accepted failure."""

    reasons: Sequence[str] = ()  # of the entries that accept its failures
    unjudged: str = NOTHING_MORE
    has_another: bool = False  # failure, which no entry accepts


class Acceptances:
    def __init__(self, files: Mapping[str, Path], whole: Collection[str] = ()) -> None:
        """Read the entries now, so that a malformed file is refused before any work.

        `files` has the TOML file for each `file` of the cells. Those in `whole` are run with all their cases.
        """
        self.files, self._whole = dict(files), whole
        self._further: dict[CellKey, _Further] = {}
        self._entries = {file: [*_entries(path.with_name(SHARED)), *_entries(path)] for file, path in files.items()}
        self._issues = {
            file: [issue for issue in read_issues(path.parent).values() if issue.status] for file, path in files.items()
        }

    @classmethod
    def of_sources(cls, sources: Iterable[FunctionFile], *, is_sharded: bool = False) -> "Acceptances":
        """The entries of a catalogue that the user did not name by its file accept nothing."""
        own = [source for source in sources if source.catalogue is None]
        whole = [source.file for source in own if source.name is None and not is_sharded]
        return cls({source.file: source.path.with_suffix(".toml") for source in own}, whole)

    def judge_the_rest(self, trial: Trial, cells: list[Cell]) -> list[Cell]:
        """The first follow-up of a trial, so that the others are about the failure that is not accepted."""
        return [self._past_accepted(trial, cell) if self._accepting(cell) else cell for cell in cells]

    def _accepting(self, cell: Cell) -> Known | None:
        is_failure = cell.file in self.files and cell.status.counts and cell.status is not Status.PASS
        return self._with_outcome(cell).known if is_failure else None

    def _past_accepted(self, trial: Trial, cell: Cell) -> Cell:
        options, runtime = ExportOptions.of(cell), cell.runtime
        first, faults = trial.verified(options, runtime), trial.faults(options, runtime)
        if faults is None:
            return cell
        reasons = []
        for fault in faults:
            trial.settle(options, runtime, replace(fault, device=first.device))
            other = trial.cell(options, runtime)
            if not (known := self._accepting(other)):
                self._further[cell.key] = _Further(has_another=True)
                note = "this cell also has a failure that an entry accepts, and this is another"
                return replace(other, warnings=(note, *other.warnings))
            reasons.append(known.reason)
        trial.settle(options, runtime, first)
        self._further[cell.key] = _Further(reasons, faults.unjudged)
        return cell

    def review(self, ledger: Ledger) -> None:
        for key, cell in ledger.cells.items():
            if cell.file in self.files and cell.status.counts:
                ledger.cells[key] = self._with_assumptions(self._with_outcome(cell))
        if not ledger.problems:  # or else the cells that an entry is about may just be missing
            for file in self.files:
                ledger.stale += self._stale(file, [cell for cell in ledger.cells.values() if cell.file == file])

    def with_accepted_assumptions(self, cells: Iterable[Cell]) -> list[Cell]:
        """All that entries mean to `export`, which never writes a file that failed."""
        return list(map(self._with_assumptions, cells))

    def _with_assumptions(self, cell: Cell) -> Cell:
        """Return the cell with the reason for each assumption that is accepted."""
        rules = [entry.rule for entry in self._entries.get(cell.file, ()) if entry.covers(cell)]
        reasoned = [rule for rule in reversed(rules) if not rule.reason.startswith(UNEXPLAINED)]
        assumptions = tuple(
            replace(one, accepted=next((rule.reason for rule in reasoned if _names(rule, one)), ""))
            for one in cell.assumptions
        )
        return replace(cell, assumptions=assumptions)

    def _with_outcome(self, cell: Cell) -> Cell:
        entries = [entry for entry in self._entries[cell.file] if entry.covers(cell)]
        rules = [*rules_of_issues(self._issues[cell.file], cell), *(entry.rule for entry in entries)]
        status, mode = deciding(rules, cell)
        status = _accepting_rule(rules, cell) or status
        further = self._further.get(cell.key, _Further())

        def surprised(rule: Expectation, text: str) -> Cell:
            place = next((entry.place for entry in entries if entry.rule is rule), f"the issue {rule.issue}")
            return replace(cell, surprise=f"{place}: {text}")

        if not status_agrees(status, cell):
            if status is None or status.status is Status.PASS or further.has_another:
                return cell
            cure = ". Remove the entry, or narrow its `where`" if cell.status is Status.PASS else ""
            return surprised(status, status_surprise(status, cell) + cure)
        if not mode_agrees(mode, cell):
            if mode is None:
                return cell
            return surprised(mode, f"the mode is {cell.mode or 'not judged'}, and {mode.mode} was expected")
        if is_clean(cell):
            return cell
        if cell.status is Status.PASS and cell.other_opset and not (status and status.detail):
            return cell
        rule = mode if cell.status is Status.PASS and cell.mode not in (None, Mode.HONOURED) else status
        assert rule is not None
        if rule.reason.startswith(UNEXPLAINED):
            return surprised(rule, NEEDS_REASON)
        if cell.status is Status.INCONCLUSIVE and rule.cause is None:
            return surprised(rule, f'what was not judged is only accepted by name, so add cause = "{cell.cause}"')
        reason = "; ".join(dict.fromkeys([rule.reason, *further.reasons]))
        unjudged = "" if cell.status is Status.PASS else further.unjudged
        return replace(cell, known=Known(reason, rule.link, rule.issue), unjudged=unjudged)

    def _stale(self, file: str, cells: Sequence[Cell]) -> Iterator[str]:
        """An entry for another release or runtime, or for a case that was not asked for, is not stale."""
        for entry in self._entries[file]:
            if entry.path.name == SHARED:
                continue
            rule = entry.rule
            has_case = any(where.has_case(cell.case) for where in rule.where for cell in cells)
            covered = [cell for cell in cells if entry.covers(cell) and cell.status is not Status.NOT_APPLICABLE]
            if file in self._whole and cells and not has_case:
                yield f"{entry.place} is stale: its `where` names no case of {file}"
            elif rule.assumption and covered and all(_lacks_assumption(rule, cell) for cell in covered):
                yield f"{entry.place} is stale: no pass that it covers assumes `{rule.assumption}`"


def _accepting_rule(rules: Sequence[Expectation], cell: Cell) -> Expectation | None:
    """Each entry is about one fault of the cell. One that expects a pass overrules those before it."""
    standing = itertools.takewhile(lambda rule: rule.status is not Status.PASS, reversed(rules))
    fitting = [rule for rule in standing if rule.has_failure_of(cell)]
    return min(fitting, key=lambda rule: rule.reason.startswith(UNEXPLAINED), default=None)


def _entries(path: Path) -> list[_Entry]:
    return [_Entry(rule, path, number) for number, rule in enumerate(read_own_rules(path), 1)]


def _names(rule: Expectation, assumption: Assumption) -> bool:
    if rule.assumption is None:
        return False
    return rule.assumption == assumption.source or _bare(rule.assumption) == _bare(assumption.code) != ""


def _bare(code: str) -> str:
    return without_comments(code).strip().rstrip(":")


def _lacks_assumption(rule: Expectation, cell: Cell) -> bool:
    """Only a pass that was probed has had its assumptions looked for."""
    is_probed = cell.status is Status.PASS and cell.probes is not None
    return is_probed and not any(_names(rule, one) for one in cell.assumptions)
