"""harness record"""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import cell_options, limit_options, module_option


@click.command("record")
@click.argument("script", metavar="SCRIPT.py")
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1)
@click.option("--out", metavar="DIR", required=True, type=click.Path(path_type=Path), help="The folder to write.")
@module_option
@limit_options(100)
@lambda command: cell_options(command, ("torch", "python", "with", "timeout"))
def command(
    script: str,
    arguments: tuple[str, ...],
    out: Path,
    module: tuple[str, ...],
    max_calls: int,
    max_size: int,
    **flags: Any,
) -> None:
    """Save the calls that a script makes of its torch modules or ONNX Runtime sessions.

    The recording gives --inputs real data, and `compare` replays it on a machine that has no torch.
    The script runs once, as it is, with your rights.
    """
    from harness.programs.recording import Limits, record
    from harness.programs.script import Script
    from harness.runner.session import Session
    from harness.settings import file_defaults, read_settings
    from harness.terminal.console import console
    from harness.terminal.program import print_recorded

    found = Script.at(script, arguments)
    with Session(read_settings(flags, file_defaults())) as session:
        index = record(session, found, out, Limits(max_calls, max_size), module)
    print_recorded(console(), index, out)
