"""A whole sweep: each release in turn, through the engine's own loop."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness.engine import plan
from harness.engine.catalogue import Case
from harness.engine.ledger import Ledger
from harness.engine.releases import Release, wanted_releases
from harness.engine.run import each_opened, nothing_applicable, prepare_runtimes, run_cases
from harness.engine.session import Session
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError, UsageError
from harness.progress import say, working
from harness.results.wording import counted
from harness.sweep.cases import Wanted
from harness.sweep.database import entry_names, open_database, read_entries


def sweep(session: Session, wanted: Wanted, ledger: Ledger) -> None:
    """Fill the ledger, which holds every finished cell even if this raises."""
    settings, versions = session.settings, []
    known: set[str] = set()
    if hosted := [name for name in settings.exporters if name in matrix().hosted]:
        raise UsageError(f"a sweep is of torch's own exporters, and {hosted[0]} is not one")
    opened = each_opened(wanted_releases(settings), lambda spelling: _listed(session, spelling, wanted), ledger)
    for release, names, cases in opened:
        versions.append(release.version)
        known.update(names)
        if len(settings.torch) <= 1:  # of several releases, one may lack an operator that another has
            wanted.refuse_misspellings(names)
        say(f"torch {release.version}: {counted(len(cases), 'case')} from OpInfo's {len(names)} entries.")
        prepare_runtimes(session)
        run_cases(session, release, cases, ledger)
        session.pool.release(release.environment)
    ledger.shards = plan.shards(settings, wanted.selection, versions)
    if not ledger.problems:
        wanted.refuse_misspellings(sorted(known))
    ledger.problems += nothing_applicable(settings, ledger)


def _listed(session: Session, spelling: str | Path, wanted: Wanted) -> tuple[Release, list[str], list[Case]]:
    """The release, the names of all its entries, and this shard's cases."""
    release = open_database(session, spelling)
    with _released_if_broken(session, release.environment), working(f"torch {release.version}: listing samples"):
        names = list(entry_names(session, release))
        cases: list[Case] = [
            case
            for dtype, operators in wanted.operators(names).items()
            for entry in read_entries(session, release, operators, dtype)
            for case in wanted.cases(entry, dtype)
            if plan.in_shard(session.settings, case)
        ]
    return release, names, cases


@contextlib.contextmanager
def _released_if_broken(session: Session, environment: Environment) -> Iterator[None]:
    """The sweep goes on to the next release, and this one's workers would hold their memory to its end."""
    try:
        yield
    except BrokenEnvironmentError:
        session.pool.release(environment)
        raise
