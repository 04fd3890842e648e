"""harness export"""

import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.options import model_options


@click.command("export")
@click.argument("target", metavar="FILE.py[:NAME]")
@click.option("--out", metavar="FILE.onnx", required=True, type=click.Path(path_type=Path), help="The file to write.")
@click.option("--report", metavar="DIR", help="Also write results.json and index.html there.")
@click.option("--no-workarounds", is_flag=True, help="Only try the plain exports, and mend none.")
@model_options("out", "export-type", "shard", "pristine")
def command(target: str, out: Path, report: str | None, no_workarounds: bool, **flags: Any) -> None:
    """Write the very file that passed, or nothing.

    It tries the exporters as `check` does, and takes the best graph that passes in every runtime that
    you ask for. The exit status is 0 if there is one, and 1 if there is none.
    """
    from harness.progress import say
    from harness.report.output import recording
    from harness.results.errors import errors
    from harness.shipping.run import ship, shipping_settings
    from harness.terminal.console import console
    from harness.terminal.shipping import print_shipped

    with recording(shipping_settings({**flags, "out": report})) as (session, ledger):
        shipped = ship(session, target, out, ledger, workarounds=not no_workarounds)
    results = ledger.results()
    print_shipped(console(), results, shipped)
    problems = [] if shipped else errors(results)
    for problem in problems:
        say(f"error: {problem}")
    sys.exit(2 if problems else 0 if shipped else 1)
