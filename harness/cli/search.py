"""harness search"""

import math
import random
from pathlib import Path
from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import cell_options
from harness.errors import UsageError

DEFAULT_BUDGET = 300
DEFAULT_TIMEOUT = 60  # a drawn model is tiny, and one that hangs must not take a whole budget


@click.command("search", cls=GateCommand)
@click.argument("families", metavar="[FAMILY]...", nargs=-1)
@click.option("--cases", metavar="PATH", type=click.Path(path_type=Path), help="Your own catalogue, with _search/.")
@click.option("--seed", metavar="N", type=int, help="Which draws are made. Default: a new one, which is printed.")
@click.option("--examples", metavar="N", type=click.IntRange(min=1), help="Stop after N valid draws of each family.")
@click.option(
    "--budget", metavar="SECONDS", type=float, help=f"Stop by then. Default without --examples: {DEFAULT_BUDGET}."
)
@click.option("--non-finite", is_flag=True, help="Also put NaN and infinities in the inputs.")
@click.option("--seen", metavar="FILE", type=click.Path(path_type=Path), help="Fail only on findings that it lacks.")
@cell_options
def command(
    families: tuple[str, ...],
    cases: Path | None,
    seed: int | None,
    examples: int | None,
    budget: float | None,
    non_finite: bool,
    seen: Path | None,
    **flags: Any,
) -> None:
    """Look for new failures among drawn models, and shrink them.

    Each finding is a cell in the results, a case in DIR/found/ and a standalone script in DIR/repro/.
    It exports with torchscript and dynamo, as ONNX, and with a --timeout of 60, unless you say otherwise.
    """
    from msgspec.structs import replace

    from harness.ci.outcome import of_catalogue
    from harness.cli.finishing import finish
    from harness.progress import say
    from harness.report.output import recording
    from harness.search.families import load_families
    from harness.search.keeping import check_folders
    from harness.search.run import SearchRequest, search
    from harness.search.seen import Seen
    from harness.settings import generated_defaults, read_settings
    from harness.terminal.console import console
    from harness.terminal.search import print_search

    if budget is not None and not 0 < budget < math.inf:
        raise UsageError(f"--budget cannot be {budget:g}: give a number of seconds above 0")
    settings = read_settings(flags, replace(generated_defaults(), timeout=DEFAULT_TIMEOUT))
    request = SearchRequest(
        families=load_families(families, cases),
        seed=random.randrange(10**6) if seed is None else seed,
        examples=examples,
        budget=budget or (None if examples else DEFAULT_BUDGET),
        non_finite=non_finite,
        seen=Seen(seen) if seen else None,
    )
    check_folders(settings.out)
    say(f"Searching with --seed {request.seed}.")
    with recording(settings) as (session, ledger):
        tallies = search(session, request, ledger)
    results = ledger.results()
    print_search(console(), tallies, results, settings.out)
    new = [finding for tally in tallies for finding in tally.findings if finding.is_new]
    finish(of_catalogue(results, {cell.key: "" for finding in new for cell in finding.cells}), settings)
