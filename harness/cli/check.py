"""harness check"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import file_options, model_options, update_option


@click.command("check", cls=GateCommand)
@click.argument("targets", metavar="FILE.py[:NAME]...", nargs=-1, required=True)
@click.option("--no-workarounds", is_flag=True, help="Do not look for a change that mends each failing cell.")
@update_option
@file_options
@model_options()
def command(
    targets: tuple[str, ...],
    no_workarounds: bool,
    update: bool | None,
    onnx: Path | None,
    bind: tuple[str, ...],
    **flags: Any,
) -> None:
    """Check your own models, and say how to export them.

    A model function takes no argument and returns `model, example[, example ...]`. The file is code,
    and runs with your rights. torchscript and dynamo export it with type ONNX, unless you say otherwise.
    """
    from harness.ci.outcome import of_models
    from harness.cli.finishing import leave, update_own_expectations
    from harness.expectations.accepting import Acceptances
    from harness.fixes.run import Advice, run_and_advise
    from harness.flags import bindings
    from harness.models.catalogue import select_file
    from harness.report.output import recording
    from harness.settings import check_defaults, file_defaults, read_settings, refuse_export_flags
    from harness.terminal.code import prepared_view
    from harness.terminal.console import console
    from harness.terminal.verdict import print_verdict

    refuse_export_flags(flags, "--onnx" if onnx else None)
    settings = read_settings(flags, file_defaults() if onnx else check_defaults())
    selection = select_file(targets, onnx, bindings(bind))
    with recording(settings) as (session, ledger):
        run_and_advise(session, selection, ledger, Advice(workarounds=not no_workarounds))
    results = ledger.results()
    if update:
        update_own_expectations(Acceptances.of_sources(selection.sources).files, results.cells)
    print_verdict(console(), results, prepared_view(results, settings, searched=not no_workarounds))
    leave(of_models(results))
