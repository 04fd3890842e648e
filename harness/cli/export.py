"""harness export"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gating import Finished, GateCommand
from harness.cli.options import model_options, module_option


@click.command("export", cls=GateCommand)
@click.argument("words", metavar="FILE.py[:NAME] | --script SCRIPT.py [-- ARGS]", nargs=-1)
@click.option("--script", metavar="SCRIPT.py", help="Export the modules that this inference script calls.")
@module_option
@click.option(
    "--out",
    metavar="FILE.onnx",
    required=True,
    type=click.Path(path_type=Path),
    help="The file to write. With --script, the folder.",
)
@click.option(
    "--precision", metavar="float16|int8", help="Write a smaller file, with as few nodes in float32 as let it pass."
)
@click.option("--report", metavar="DIR", help="Also write results.json and index.html there.")
@click.option("--no-workarounds", is_flag=True, help="Only try the plain exports, and mend none.")
@model_options("out", "export-type", "shard", "pristine", also=("axis-name", "output-name"))
def command(
    words: tuple[str, ...],
    script: str | None,
    module: tuple[str, ...],
    out: Path,
    precision: str | None,
    report: str | None,
    no_workarounds: bool,
    **flags: Any,
) -> None:
    """Write the very file that passed, or nothing.

    It tries the exporters as `check` does, and takes the best graph that passes in every runtime that
    you ask for. The exit status is 0 if there is one, and 1 if there is none.

    With --script there is a file for each module that the script calls, and the script must also do
    the same on those files as it does in PyTorch. It runs several times, with your rights.
    """
    from harness.ci.outcome import of_export
    from harness.errors import UsageError
    from harness.programs.script import Script
    from harness.progress import say
    from harness.report.output import recording
    from harness.results.errors import errors
    from harness.shipping.program import ship_program
    from harness.shipping.run import ship, shipping_settings
    from harness.terminal.code import prepared_view
    from harness.terminal.console import console
    from harness.terminal.program import print_shipped_program
    from harness.terminal.shipping import mending, print_shipped

    if script is None and (len(words) != 1 or module):
        raise UsageError("give one FILE.py[:NAME], or --script SCRIPT.py with any --module and -- ARGS")
    settings, mends = shipping_settings({**flags, "out": report}), not no_workarounds
    if script is None:
        with recording(settings) as (session, ledger):
            shipped = ship(session, words[0], out, ledger, workarounds=mends, precision=precision)
        view = prepared_view(ledger.results(), settings, searched=mends, shipped=mending(shipped))
        print_shipped(console(), ledger.results(), shipped, view)
        outcome = of_export(ledger.results(), shipped)
    else:
        with recording(settings) as (session, ledger):
            program = ship_program(
                session, Script.at(script, words), out, ledger, module, workarounds=mends, precision=precision
            )
        view = prepared_view(ledger.results(), settings, searched=mends, shipped=())
        print_shipped_program(console(), ledger.results(), program, view)
        outcome = of_export(ledger.results(), program)
    if outcome.status:
        for problem in errors(outcome.results):
            say(f"error: {problem}")
    raise Finished(outcome)
