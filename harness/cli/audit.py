"""harness audit"""

from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import bind_option, model_options, update_option


@click.command("audit", cls=GateCommand)
@click.argument("words", metavar="SCRIPT.py [-- ARGS]", nargs=-1)
@click.option("-m", "module", metavar="MODULE", help="Run this module in place of a script, as `python -m` does.")
@update_option
@bind_option
@model_options("exporter", "export-type", "opset", "shard", "pristine")
def command(
    words: tuple[str, ...], module: str | None, update: bool | None, bind: tuple[str, ...], **flags: Any
) -> None:
    """Run an export script unchanged, and judge every file that it exports.

    Each call of torch.onnx.export is checked against the model as it stood then, and so is the file that
    the script leaves behind. The script runs once for each torch, with your rights.
    """
    from harness.auditing.cases import script_of
    from harness.auditing.run import audit
    from harness.ci.outcome import of_models
    from harness.cli.finishing import leave, update_own_expectations
    from harness.flags import bindings
    from harness.report.output import recording
    from harness.settings import file_defaults, read_settings
    from harness.terminal.code import prepared_view
    from harness.terminal.console import console
    from harness.terminal.verdict import print_verdict

    settings, script = read_settings(flags, file_defaults()), script_of(words, module, bindings(bind))
    with recording(settings) as (session, ledger):
        audit(session, script, ledger)
    results = ledger.results()
    if update:
        update_own_expectations({script.name: script.known_file}, results.cells)
    print_verdict(console(), results, prepared_view(results, settings, searched=False))
    leave(of_models(results))
