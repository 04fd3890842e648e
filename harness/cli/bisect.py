"""harness bisect"""

import contextlib
import re
import sys
from typing import Any

import click

from harness.cli.options import model_options

# Each package, with the exporters and the runtime that are tried unless others are named.
PACKAGES = {
    "torch": (("torchscript", "dynamo"), "ort"),
    "onnxscript": (("dynamo",), "ort"),
    "onnxruntime": (("torchscript", "dynamo"), "ort"),
    "apache-tvm": (("torchscript", "dynamo"), "tvm"),
}
_OUR_ANSWER = re.compile(r'\A\s*\{\s*"package":\s*"[\w-]+",\s*"before":[^,]+,\s*"after":[^,]+,\s*"change":')


@click.command("bisect")
@click.argument("target", metavar="FILE.py:NAME")
@click.option("--package", required=True, type=click.Choice(list(PACKAGES), case_sensitive=False), help="What varies.")
@click.option("--from", "start", required=True, metavar="VERSION", help="One end of the range.")
@click.option("--to", "end", required=True, metavar="VERSION", help="The other end.")
@model_options("verbose")
def command(target: str, package: str, start: str, end: str, **flags: Any) -> None:
    """Find the two neighbouring releases between which a cell's status or mode changes.

    Of the cells that the flags select, the first that differs between the ends is followed.
    Environments that are built for the search are removed again.
    """
    import msgspec
    from packaging.version import Version

    from harness.bisect.release_runner import ReleaseRunner
    from harness.bisect.releases import named_release
    from harness.bisect.search import search
    from harness.environments.matrix import matrix
    from harness.errors import UsageError
    from harness.files import check_replaceable, is_ours, write_atomically
    from harness.models.catalogue import select_targets
    from harness.report.output import recording
    from harness.settings import check_defaults, read_settings
    from harness.terminal.bisection import print_answer
    from harness.terminal.console import console, line

    ends = named_release(package, "--from", start), named_release(package, "--to", end)
    oldest, newest = sorted(ends, key=Version)
    if Version(oldest) == Version(newest):
        raise UsageError(f"--from and --to both name {package} {oldest}")
    exporters, runtime = PACKAGES[package]
    settings = read_settings(
        flags, msgspec.structs.replace(check_defaults(), exporters=exporters, runtimes=(runtime,), probes=0)
    )
    if package == "torch":
        if flags["torch"] or flags["python"]:
            raise UsageError("with --package torch, --from and --to choose the releases: drop --torch and --python")
        settings = msgspec.structs.replace(settings, python=None)
    elif len(settings.torch) > 1:
        raise UsageError(f"torch stays the same while {package} varies: give --torch one release")
    if hosted := [name for name in settings.exporters if name in matrix().hosted]:
        raise UsageError(f"{hosted[0]} brings its own torch and runtime, so no package can vary under it")
    if settings.shard:
        raise UsageError("a search follows one cell, so it has no shards: drop --shard")
    selection, path = select_targets([target]), settings.out / "bisect.json"
    check_replaceable(path, _OUR_ANSWER)
    with (
        recording(settings) as (_, ledger),
        contextlib.closing(ReleaseRunner(package, settings, selection, ledger)) as runner,
    ):
        try:
            answer = search(runner, oldest, newest)
        except BaseException:
            if ledger.cells and is_ours(
                path, _OUR_ANSWER
            ):  # results.json is replaced, so an earlier answer must go too
                path.unlink(missing_ok=True)
            raise
    check_replaceable(path, _OUR_ANSWER)
    write_atomically(path, msgspec.json.format(msgspec.json.encode(answer)) + b"\n")
    print_answer(console(), answer, oldest, newest)
    line(console(), f"Answer: {path}")
    sys.exit(0 if answer.before else 1)
