"""harness compare"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import limit_options, model_options, module_option
from harness.settings import ABOUT_MODELS


@click.command("compare", cls=GateCommand)
@click.argument("first", metavar="A", type=click.Path(path_type=Path))
@click.argument("second", metavar="B", type=click.Path(path_type=Path))
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1)
@click.option("--bind", metavar="B_NAME=A_NAME", multiple=True, help="Pair an input or output of B with one of A's.")
@module_option
@limit_options(1000)
@model_options(*ABOUT_MODELS)
def command(
    first: Path,
    second: Path,
    arguments: tuple[str, ...],
    bind: tuple[str, ...],
    module: tuple[str, ...],
    max_calls: int,
    max_size: int,
    **flags: Any,
) -> None:
    """Judge B against A. It needs torch only if a script does.

    Each is an .onnx file, a recording, or a .py script, which is run with ARGS and with your rights.
    Two scripts are told where they first part: before the graph, in it, or after it.
    For two files without --inputs, inputs are drawn that fit A, along its dynamic axes.
    """
    from harness.ci.outcome import of_models
    from harness.cli.finishing import leave
    from harness.comparing.dispatch import compare
    from harness.comparing.programs.program import Following
    from harness.flags import bindings
    from harness.programs.recording import Limits
    from harness.report.output import recording
    from harness.settings import comparison_settings
    from harness.terminal.code import prepared_view
    from harness.terminal.console import console
    from harness.terminal.verdict import print_verdict

    settings = comparison_settings(flags, (first, second))
    with recording(settings) as (session, ledger):
        compare(
            session, (first, second), bindings(bind), Following(arguments, module, Limits(max_calls, max_size)), ledger
        )
    results = ledger.results()
    print_verdict(console(), results, prepared_view(results, settings, searched=False))
    leave(of_models(results))
