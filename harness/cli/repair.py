"""harness repair"""

import functools
from pathlib import Path
from typing import Any

import click

from harness.cli.gating import Finished, GateCommand
from harness.cli.options import cell_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("repair", cls=GateCommand)
@click.argument("path", metavar="IN.onnx", type=_FILE)
@click.option("--out", metavar="OUT.onnx", required=True, type=click.Path(path_type=Path), help="The file to write.")
@click.option("--runtime", metavar="NAMES", multiple=True, help="The runtimes to prove it in. Default: ort,tvm.")
@click.option(
    "--inputs", metavar="FILE.npz", multiple=True, type=_FILE, help="Arrays by input name, in place of generated ones."
)
@click.option("--with", "with_", metavar="REQUIREMENT", multiple=True, help="Another release or build of a runtime.")
@functools.partial(cell_options, names=("ort-library", "rtol", "atol", "timeout", "memory", "no-cache"))
def command(path: Path, out: Path, inputs: tuple[Path, ...], **flags: Any) -> None:
    """Rewrite a graph that a runtime refuses, and prove it equal.

    ATen nodes become standard ONNX, and what TVM lacks becomes an exact equivalent. Only the file is
    needed, and it is never touched. What cannot be repaired or proven is named, with exit status 1,
    and then nothing is written.
    """
    from harness.ci.outcome import succeeded, unfinished
    from harness.engine.run import prepare_runtimes
    from harness.environments.matrix import matrix
    from harness.errors import UsageError
    from harness.fixes.repair.errors import NoRepairError
    from harness.fixes.repair.jobs import RepairJobs
    from harness.fixes.repair.pipeline import RepairRequest, repair
    from harness.graphs import writing
    from harness.judge.tolerance import UserTolerance
    from harness.progress import working
    from harness.runner.session import Session
    from harness.settings import read_settings
    from harness.terminal.console import console, line
    from harness.terminal.repair import print_repair

    settings, terminal = read_settings(flags), console()
    writing.check_destination(out, [path, *inputs])
    if hosted := [name for name in settings.runtimes if matrix().runtime_named(name).hosted]:
        raise UsageError(f"{hosted[0]} runs a model and takes no file, so nothing can be proven in it")
    given, sidecar = UserTolerance(settings.rtol, settings.atol), writing.sidecar_name(out)
    request = RepairRequest(path=path, runtimes=settings.runtimes, inputs=inputs, given=given, sidecar=sidecar)
    with Session(settings) as session:
        prepare_runtimes(session, settings.runtimes)
        jobs = RepairJobs(session)
        try:
            with working(f"repairing {path.name}") as task:
                repaired = repair(jobs, request, task.update)
        except NoRepairError as error:
            line(terminal, f"{path} was not repaired, and nothing was written:", "bold red")
            for text in "\n".join(error.args).splitlines():
                line(terminal, f"  {text}")
            raise Finished(unfinished(f"{path} was not repaired: {' '.join(error.args)}", 1)) from None
        written = writing.write(repaired.graph, out, repaired.sources)
    print_repair(terminal, request, repaired)
    wrote = f"Wrote {' and '.join(map(str, written))}"
    line(terminal, wrote)
    raise Finished(succeeded(wrote))
