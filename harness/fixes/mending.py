"""Mending one way to export, one fault after another, until its graph passes in every runtime that is asked for.

The failure of the moment suggests some changes. One is kept if the failure is then gone, or has moved on: to a later
stage, another operator, fewer outputs or a later place in the model. If that leads nowhere, the next is tried instead.
A later change may make an earlier one needless, so in the end each is taken back that the graph passes without.
"""

from collections.abc import Collection, Sequence

from harness.fixes.candidates import Candidates
from harness.fixes.changes import Changes
from harness.fixes.fix import Failing, Fix, Obstacle, Solution
from harness.fixes.suggestions import Suggestions

MOST_FAULTS = 8


class Mending:
    """Where an option of the runtime's session is the solution, one that needs no such option is offered too."""

    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return not helped and failing.obstacle is Obstacle.OTHER

    def solve(self, failing: Failing) -> Sequence[Solution]:
        found = []
        for by_session in (False,) if failing.ships else (True, False):
            candidates = Candidates(failing)
            mender = _Mender(candidates, Suggestions(failing, candidates, by_session=by_session))
            changes = mender.mend(Changes(failing.plain))
            failing.stuck = mender.stuck
            if changes is None:
                break
            changes = changes.pruned(candidates.passes)
            if proven := failing.prove(changes.options, failing.describe(changes.base, changes.summary)):
                found.append(Solution.of(changes.kind, proven, changes.session))
            if not changes.disabled:
                break
        return found


class _Mender:
    def __init__(self, candidates: Candidates, suggestions: Suggestions) -> None:
        self._candidates, self._suggestions = candidates, suggestions
        self._faults = 0
        self.stuck: Changes | None = None  # the first dead end

    def mend(self, changes: Changes) -> Changes | None:
        if (fault := self._candidates.fault(changes)) is None:
            return changes
        self._faults += 1
        for better in self._suggestions.suggested(fault):
            if self._faults > MOST_FAULTS:
                break
            if self._candidates.improves(fault, better) and (mended := self.mend(better)):
                return mended
        self.stuck = self.stuck or changes
        return None
