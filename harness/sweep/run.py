"""Run a whole sweep, one release after another."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.engine import plan
from harness.engine.ledger import Ledger
from harness.engine.run import FollowUp, each_release, nothing_applicable, run_cases
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError, UsageError
from harness.fixes.run import Advice, for_wrong_answers
from harness.fixes.search import with_workarounds
from harness.models.catalogue import Case
from harness.progress import say, working
from harness.results.wording import counted
from harness.runner.releases import Release
from harness.runner.session import Session
from harness.sweep.cases import Wanted
from harness.sweep.causes import Causes
from harness.sweep.database import entry_names, open_database, read_entries


def sweep(session: Session, wanted: Wanted, ledger: Ledger, advice: Advice) -> None:
    """Fill the ledger, which holds every finished cell even if this raises."""
    settings, known = session.settings, set[str]()
    if hosted := [name for name in settings.exporters if name in matrix().hosted]:
        raise UsageError(f"a sweep is of torch's own exporters, and {hosted[0]} is not one")

    def listed(spelling: str | Path) -> tuple[Release, list[Case]]:
        release = open_database(session, spelling)
        with _released_if_broken(session, release.environment), working(f"torch {release.version}: listing samples"):
            names = entry_names(session, release)
            cases = _cases(session, release, wanted, names)
        known.update(names)
        if len(settings.torch) <= 1:  # of several releases, one may lack an operator that another has
            wanted.refuse_misspellings(names)
        say(f"torch {release.version}: {counted(len(cases), 'case')} from OpInfo's {len(names)} entries.")
        return release, cases

    # Most failures here are of operators that nobody has translated, for which there is little to try.
    mending = [for_wrong_answers(with_workarounds)] if advice.workarounds else []
    follow_ups: list[FollowUp] = [*Advice(blame=True, explain=advice.explain).follow_ups(), *mending, Causes()]
    for release, cases in each_release(session, wanted.selection, ledger, listed):
        run_cases(session, release, cases, ledger, follow_ups)
    if not ledger.problems:
        wanted.refuse_misspellings(sorted(known))
    ledger.problems += nothing_applicable(settings, ledger)


def _cases(session: Session, release: Release, wanted: Wanted, names: Sequence[str]) -> list[Case]:
    """Return this shard's cases among the entries with these names."""
    return [
        case
        for dtype, operators in wanted.operators(names).items()
        for entry in read_entries(session, release, operators, dtype)
        for case in wanted.cases(entry, dtype)
        if plan.in_shard(session.settings, case)
    ]


@contextlib.contextmanager
def _released_if_broken(session: Session, environment: Environment) -> Iterator[None]:
    """End a broken release's workers, which would otherwise hold their memory until the sweep ends."""
    try:
        yield
    except BrokenEnvironmentError:
        session.pool.release(environment)
        raise
