"""Decide which failures of drawn models the expectations already explain."""

from pathlib import Path

from msgspec.structs import replace

from harness.expectations.issues import read_issues
from harness.expectations.review import explaining
from harness.expectations.rules import SHARED, Expectation, Point, read_rules
from harness.results.records import Cell, Known
from harness.results.vocabulary import Status
from harness.search.draws import Draw

# The cause of these, such as "wrong values" or a signal's name, is the same for any bug.
VAGUE = (Status.MISMATCH, Status.CRASH, Status.TIMEOUT)


class Explanations:
    """The expectations that apply to a family's draws.

    These are the ones of its cases, and the ones beside its strategies, whose `case` matches a draw's label.
    """

    def __init__(self, strategies: Path) -> None:
        own = strategies.with_suffix(".toml")
        catalogue = strategies.parent.parent
        of_cases = (*read_rules(catalogue / SHARED), *read_rules(catalogue / own.name))
        self._rules = (*(_for_draws(rule) for rule in of_cases if rule.status not in VAGUE), *read_rules(own))
        self._issues = [issue for issue in read_issues(catalogue).values() if issue.status not in (None, *VAGUE)]

    def of(self, draw: Draw, cell: Cell) -> Known | None:
        point = Point.of(cell)._replace(case=label_of(draw, cell))
        shown = (Known(one.reason, one.link, one.id) for one in self._issues if one.is_shown_by(cell))
        return explaining(self._rules, cell, point) or next(shown, None)


def label_of(draw: Draw, cell: Cell) -> str:
    passes = cell.blame.passes if cell.blame else ()
    return f"{draw.label} in {'+'.join(passes)}" if passes else draw.label


def _for_draws(rule: Expectation) -> Expectation:
    """Adapt a rule about cases to draws.

    A rule with a `cause` holds for any model, since the error's words identify it. A rule without one carries over only
    if it is about every case.
    """
    return replace(rule, where=tuple(replace(where, case=()) for where in rule.where if rule.cause or not where.case))
