"""Run a whole search, one release after another."""

import math
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.engine import plan
from harness.engine.ledger import Ledger
from harness.engine.run import each_release
from harness.errors import UsageError
from harness.models.catalogue import Selection
from harness.runner.releases import Release, open_release, wanted_releases
from harness.runner.session import Session
from harness.search.discoveries import Tally
from harness.search.draw_runner import DrawRunner, plain_case
from harness.search.families import Family
from harness.search.family_search import FamilySearch
from harness.search.keeping import Keeper, forget_earlier
from harness.search.sampling import samples
from harness.search.schedule import Schedule
from harness.search.seen import Seen


class SearchRequest(Struct, frozen=True, kw_only=True):
    families: Sequence[Family]
    seed: int
    examples: int | None  # for each family
    budget: float | None  # in seconds
    non_finite: bool
    seen: Seen | None = None


def search(session: Session, request: SearchRequest, ledger: Ledger) -> list[Tally]:
    """Search each release. The ledger gets the cells of every finding, even if this raises."""
    settings, keeper = session.settings, Keeper(ledger, request.seen)
    releases, lacking, tallies = wanted_releases(settings), [], list[Tally]()
    families = [
        family for family in request.families if plan.in_shard(settings, plain_case(family.source, family.name))
    ]
    selection = Selection(tuple(family.source for family in request.families))

    def opened(wanted: str | Path) -> tuple[Release, DrawRunner]:
        release = open_release(session, wanted)
        return release, DrawRunner(session, release)

    for release, runner in each_release(session, selection, ledger, opened):
        if not runner.targets:
            lacking.append(f"torch {release.version} has {next(iter(runner.lacking.values()))}")
            continue
        searches = [
            FamilySearch(runner, family, samples(family, request.seed, non_finite=request.non_finite), request.examples)
            for family in families
        ]
        Schedule(runner, searches, keeper, (request.budget or math.inf) / len(releases)).run()
        tallies += [search.tally for search in searches]
    if len(lacking) == len(releases):
        raise UsageError(f"nothing applicable was selected, so nothing ran: {lacking[0]}")
    forget_earlier(settings.out, ledger.cells.values())
    ledger.problems += _unsearched(tallies)
    return tallies


def _unsearched(tallies: list[Tally]) -> list[str]:
    """Return a problem for a search that judged nothing, so that it does not look like one that found nothing."""
    judged = {tally.family for tally in tallies if tally.draws}
    rejected = [
        f"eager rejects every draw of {tally.family} in torch {tally.release}. The last: {tally.rejection}"
        for tally in tallies
        if tally.finished and tally.family not in judged
    ]
    return rejected or (["the budget ended before any draw was judged"] if tallies and not judged else [])
