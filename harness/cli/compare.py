"""harness compare"""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import model_options
from harness.settings import ABOUT_MODELS


@click.command("compare")
@click.argument("first", metavar="A", type=click.Path(path_type=Path))
@click.argument("second", metavar="B", type=click.Path(path_type=Path))
@click.option("--bind", metavar="B_NAME=A_NAME", multiple=True, help="Pair an input or output of B with one of A's.")
@model_options(*ABOUT_MODELS)
def command(first: Path, second: Path, bind: tuple[str, ...], **flags: Any) -> None:
    """Judge B against A, with no model and no torch.

    Each is an .onnx file, or a recording: a folder of test_data_set_N/input_K.pb and output_K.pb.
    Without --inputs or a recording, inputs are drawn that fit A, along its dynamic axes.
    """
    from harness.cli.finishing import finish
    from harness.comparing.run import compare
    from harness.flags import bindings
    from harness.judge.advice import is_clean
    from harness.report.output import recording
    from harness.settings import comparison_settings
    from harness.terminal.console import console
    from harness.terminal.verdict import print_verdict

    settings = comparison_settings(flags, (first, second))
    with recording(settings) as (session, ledger):
        compare(session, (first, second), bindings(bind), ledger)
    results = ledger.results()
    print_verdict(console(), results)
    finish(results, settings, finding=not all(map(is_clean, results.cells)))
