"""harness explain"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import file_options, model_options


@click.command("explain", cls=GateCommand)
@click.argument("targets", metavar="FILE.py[:NAME]...", nargs=-1, required=True)
@file_options
@model_options("verbose", also=("build-for-scripts",))
def command(targets: tuple[str, ...], onnx: Path | None, bind: tuple[str, ...], **flags: Any) -> None:
    """For each failing cell, say who is at fault and where.

    It runs the cells of `check`. For each fault, DIR/repro/ gets the smallest script that was seen to
    fail in the same way, and a text to file with it. Nothing is sent anywhere.
    """
    from harness.ci.outcome import of_catalogue
    from harness.cli.finishing import finish
    from harness.diagnose.explainer import Explainer
    from harness.diagnose.repro.filing import Filer, check_repro_folder
    from harness.engine.run import run
    from harness.expectations.accepting import Acceptances
    from harness.flags import bindings
    from harness.models.catalogue import select_file
    from harness.report.output import recording
    from harness.settings import check_defaults, file_defaults, read_settings, refuse_export_flags
    from harness.terminal.console import console
    from harness.terminal.explanation import print_explanations

    refuse_export_flags(flags, "--onnx" if onnx else None)
    settings = read_settings(flags, file_defaults() if onnx else check_defaults())
    selection = select_file(targets, onnx, bindings(bind))
    check_repro_folder(settings.out)
    acceptances = Acceptances.of_sources(selection.sources)
    with recording(settings) as (session, ledger):
        run(session, selection, ledger, follow_ups=[acceptances.judge_the_rest, Explainer(Filer())])
    results = ledger.results()
    print_explanations(console(), results, settings.out)
    finish(of_catalogue(results, {}), settings)
