"""harness run"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import advice_options, cell_options
from harness.flags import ADVICE, split_list


@click.command("run", cls=GateCommand)
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--cases", metavar="PATH", type=click.Path(path_type=Path), help="Your own catalogue: a file or folder.")
@click.option("--tag", "tags", metavar="TAGS", multiple=True, help="Only the cases with one of these tags.")
@click.option("--update-expectations", "update", is_flag=True, help="Rewrite the expectations from this run.")
@advice_options
@cell_options
def command(patterns: tuple[str, ...], cases: Path | None, tags: tuple[str, ...], update: bool, **flags: Any) -> None:
    """Run the catalogue and judge it against its expectations.

    A PATTERN is part of a case's name, in any letter case, with * as its only wildcard. Every exporter
    that a release has and every export type is used, unless you say which.
    """
    from harness.ci.outcome import of_catalogue
    from harness.cli.finishing import finish
    from harness.diagnose.repro.filing import check_repro_folder
    from harness.expectations.review import Expectations
    from harness.expectations.update import update_expectations
    from harness.fixes.run import Advice, run_and_advise
    from harness.models.catalogue import Selection, catalogue_sources, relative
    from harness.report.output import recording
    from harness.settings import bulk_defaults, read_settings
    from harness.terminal.console import console, line
    from harness.terminal.summary import print_surprises, print_totals

    advice = Advice(**{name: flags.pop(name) for name in ADVICE})
    settings, out = read_settings(flags, bulk_defaults()), console()
    if advice.explain:
        check_repro_folder(settings.out)
    sources = catalogue_sources(cases)
    selection = Selection(sources, patterns, tuple(split_list("--tag", tags)))
    expectations, surprises = Expectations(sources), {}
    with recording(settings) as (session, ledger):
        run_and_advise(session, selection, ledger, advice)
        if update:
            for path in update_expectations(session, sources, ledger.results()):
                line(out, f"Rewrote {relative(path)}. Give each new entry its reason.")
            expectations = Expectations(sources)
        for key, cell in ledger.cells.items():
            ledger.cells[key], surprise = expectations.review(cell)
            if surprise:
                surprises[key] = surprise
    results = ledger.results()
    print_totals(out, results)
    print_surprises(out, results, surprises)
    finish(of_catalogue(results, surprises), settings)
