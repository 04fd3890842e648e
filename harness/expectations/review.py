"""Compare cells with their expectations. A cell that no rule covers must pass, with its mode honoured."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from harness.environments.machines import this_machine
from harness.expectations.issues import read_issues
from harness.expectations.rules import SHARED, Expectation, Point, read_rules, rules_of_issues
from harness.models.catalogue import FunctionFile
from harness.results.records import Cell, Known
from harness.results.vocabulary import ExportType, Mode, Status


class Expectations:
    """The rules of some files. Of those that cover a cell, the last with a status and the last with a mode decide."""

    def __init__(self, sources: Iterable[FunctionFile], machine: str | None = None) -> None:
        """`machine` is where the cells were run, if that was not here."""
        self._machine = machine or this_machine()
        sources = list(sources)
        issues = {folder: read_issues(folder) for folder in {source.path.parent for source in sources}}
        self._issues = {
            source.file: [one for one in issues[source.path.parent].values() if one.status] for source in sources
        }
        self._rules = {
            source.file: (*read_rules(source.path.with_name(SHARED)), *read_rules(source.path.with_suffix(".toml")))
            for source in sources
        }

    def review(self, cell: Cell) -> tuple[Cell, str | None]:
        """Return the cell, with its reason if the outcome is known, and how it differs from its expectation, if so."""
        if not cell.status.counts:
            return cell, None
        point = Point.of(cell)
        rules = [rule for rule in self._rules[cell.file] if rule.holds(point, cell.variant, self._machine)]
        status, mode = deciding([*rules_of_issues(self._issues[cell.file], cell), *rules], cell)
        if not status_agrees(status, cell):
            return cell, status_surprise(status, cell)
        if not mode_agrees(mode, cell):
            return (
                cell,
                f"the mode is {cell.mode or 'not judged'}, and {mode.mode if mode else Mode.HONOURED} was expected",
            )
        rule = status if cell.status is not Status.PASS else mode if cell.mode not in (None, Mode.HONOURED) else None
        return replace(cell, known=Known(rule.reason, rule.link, rule.issue)) if rule else cell, None


def explaining(rules: Sequence[Expectation], cell: Cell, point: Point) -> Known | None:
    """Return the reason of the last rule that covers the point and has the cell's failure."""
    for rule in reversed(rules):
        if rule.has_failure_of(cell) and rule.holds(point, cell.variant, this_machine()):
            return Known(rule.reason, rule.link, rule.issue)
    return None


def deciding(rules: Sequence[Expectation], cell: Cell) -> tuple[Expectation | None, Expectation | None]:
    steady = [rule for rule in rules if rule.status and not rule.intermittent]
    shown = [rule for rule in rules if rule.intermittent and status_agrees(rule, cell)]
    return (
        next(reversed(steady + shown), None),
        next((rule for rule in reversed(rules) if rule.mode), None),
    )


def status_agrees(rule: Expectation | None, cell: Cell) -> bool:
    if rule is None:
        return cell.status is Status.PASS
    return rule.status is None or rule.has_failure_of(cell)


def mode_agrees(rule: Expectation | None, cell: Cell) -> bool:
    expected = rule.mode if rule else Mode.HONOURED
    if cell.mode is None:
        # A failed export has no mode, and its status tells the failure. But a fallback that was expected
        # to be ignored, and now has no mode, is a surprise.
        return expected in (None, Mode.HONOURED) or cell.export_type in (ExportType.ONNX, ExportType.ONNX_ATEN)
    return expected in (None, cell.mode)


def status_surprise(rule: Expectation | None, cell: Cell) -> str:
    if rule is None or rule.status is Status.PASS:
        return f"unexpected {cell.status}: {cell.detail}"
    if cell.status is Status.PASS:
        return f"unexpected pass: {rule.status} was expected ({rule.reason})"
    expected = f"{rule.status} was expected ({rule.detail or rule.cause or rule.reason})"
    return f"a different failure: {expected}, got {cell.status}: {cell.detail}"
