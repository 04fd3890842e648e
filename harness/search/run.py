"""A whole search: each release in turn."""

import math
from collections.abc import Sequence

from msgspec import Struct

from harness.engine import plan
from harness.engine.catalogue import Selection
from harness.engine.ledger import Ledger
from harness.engine.releases import open_release, wanted_releases
from harness.engine.run import each_opened, prepare_runtimes
from harness.engine.session import Session
from harness.errors import UsageError
from harness.search.bench import Bench, plain_case
from harness.search.families import Family
from harness.search.findings import Tally
from harness.search.hunt import Hunt
from harness.search.keeping import Keeper, forget_earlier
from harness.search.sampling import samples
from harness.search.schedule import Schedule


class Request(Struct, frozen=True, kw_only=True):
    families: Sequence[Family]
    seed: int
    examples: int | None  # for each family
    budget: float | None  # in seconds
    non_finite: bool


def search(session: Session, request: Request, ledger: Ledger) -> list[Tally]:
    """The ledger gets the cells of every finding, even if this raises."""
    settings, keeper = session.settings, Keeper(ledger)
    releases, versions, lacking, tallies = wanted_releases(settings), [], [], list[Tally]()
    families = [each for each in request.families if plan.in_shard(settings, plain_case(each.source, each.name))]
    for release in each_opened(releases, lambda wanted: open_release(session, wanted), ledger):
        versions.append(release.version)
        prepare_runtimes(session, plan.runtimes(settings, release))
        bench = Bench(session, release)
        if not bench.targets:
            lacking.append(f"torch {release.version} has {next(iter(bench.lacking.values()))}")
            session.pool.release(release.environment)
            continue
        hunts = [
            Hunt(bench, family, samples(family, request.seed, non_finite=request.non_finite), request.examples)
            for family in families
        ]
        Schedule(bench, hunts, keeper, (request.budget or math.inf) / len(releases)).run()
        tallies += [hunt.tally for hunt in hunts]
        session.pool.release(release.environment)
    ledger.shards = plan.shards(settings, Selection(tuple(each.source for each in request.families)), versions)
    if len(lacking) == len(releases):
        raise UsageError(f"nothing applicable was selected, so nothing ran: {lacking[0]}")
    forget_earlier(settings.out, ledger.cells.values())
    ledger.problems += _unsearched(tallies)
    return tallies


def _unsearched(tallies: list[Tally]) -> list[str]:
    """A search that judged nothing must not look like one that found nothing."""
    judged = {tally.family for tally in tallies if tally.draws}
    rejected = [
        f"eager rejects every draw of {tally.family} in torch {tally.release}. The last: {tally.rejection}"
        for tally in tallies
        if tally.finished and tally.family not in judged
    ]
    return rejected or (["the budget ended before any draw was judged"] if tallies and not judged else [])
