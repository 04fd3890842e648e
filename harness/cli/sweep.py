"""harness sweep"""

from typing import Any

import click

from harness.cli.gating import GateCommand
from harness.cli.options import cell_options


@click.command("sweep", cls=GateCommand)
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--samples", metavar="N", default="3", help="Samples of each operator, or all. Default: 3.")
@click.option("--dtype", "dtypes", metavar="DTYPES", multiple=True, help="Such as int64, or all. Default: float32.")
@click.option("--explain", is_flag=True, help="Also give each wrong answer its place and a script.")
@click.option("--workarounds", is_flag=True, help="Also look for a change that mends each wrong answer.")
@cell_options
def command(
    patterns: tuple[str, ...], samples: str, dtypes: tuple[str, ...], explain: bool, workarounds: bool, **flags: Any
) -> None:
    """Run every operator of torch's own OpInfo database.

    A PATTERN is part of an operator's name, in any letter case, with * as its only wildcard. A case's
    whole name, such as 'add[dtype=float32,sample=4]', runs that sample alone. The exporters are torchscript
    and dynamo, with export type ONNX, unless you say which. Run it again to resume.
    """
    from harness.ci.outcome import of_catalogue
    from harness.cli.finishing import finish
    from harness.diagnose.repro.filing import check_repro_folder
    from harness.fixes.run import Advice
    from harness.report.output import recording
    from harness.settings import generated_defaults, read_settings
    from harness.sweep.cases import Wanted
    from harness.sweep.run import sweep
    from harness.terminal.console import console
    from harness.terminal.sweep import print_sweep

    settings = read_settings(flags, generated_defaults())
    wanted = Wanted.read(patterns, dtypes or ("float32",), samples)
    if explain:
        check_repro_folder(settings.out)
    with recording(settings) as (session, ledger):
        sweep(session, wanted, ledger, Advice(explain=explain, workarounds=workarounds))
    results = ledger.results()
    print_sweep(console(), results)
    finish(of_catalogue(results, {}), settings)
