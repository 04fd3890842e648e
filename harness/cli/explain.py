"""harness explain"""

from typing import Any

import click

from harness.cli.options import cell_options


@click.command("explain")
@click.argument("targets", metavar="FILE.py[:NAME]...", nargs=-1, required=True)
@cell_options
def command(targets: tuple[str, ...], **flags: Any) -> None:
    """For each failing cell, say who is at fault and where.

    It runs the cells of `check`. For each fault, DIR/repro/ gets the smallest script that was seen to
    fail in the same way, and a text to file with it. Nothing is sent anywhere.
    """
    from harness.cli.recording import finish, recording
    from harness.engine.catalogue import select_targets
    from harness.engine.run import run
    from harness.explain.explainer import Explainer
    from harness.repro.filing import Filer, check_repro_folder
    from harness.settings import check_defaults, read_settings
    from harness.terminal.console import console
    from harness.terminal.explanation import print_explanations

    settings, selection = read_settings(flags, check_defaults()), select_targets(targets)
    check_repro_folder(settings.out)
    with recording(settings) as (session, ledger):
        run(session, selection, ledger, follow_ups=[Explainer(Filer())])
    results = ledger.results()
    print_explanations(console(), results, settings.out)
    finish(results, settings, finding=False)
