"""The `harness` command. Each subcommand is a module here that imports the engine only when it runs."""

import contextlib
import errno
import gc
import importlib
import io
import os
import signal
import sys
from types import FrameType

import click

from harness.errors import HarnessError, unknown
from harness.signals import stop_signals
from harness.workflow import defusing

# In the order of --help.
COMMANDS = (
    "run",
    "check",
    "audit",
    "export",
    "record",
    "compare",
    "report",
    "diff",
    "repair",
    "explain",
    "bisect",
    "search",
    "sweep",
    "env",
)
_REMEDIES = {
    errno.ENOSPC: " The disk is full: make room, or move HARNESS_HOME or --out.",
    errno.EFBIG: " Raise `ulimit -f`.",
    errno.EMFILE: " Raise `ulimit -n`, or lower -j.",
    errno.EAGAIN: " Raise `ulimit -u`, or lower -j.",
}


class SignalledError(BaseException):
    """Ctrl-C, SIGTERM or SIGHUP."""

    def __init__(self, number: int) -> None:
        self.number = number


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"harness.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="torch-onnx-harness")
def harness() -> None:
    """Does PyTorch's ONNX export give PyTorch's answer?

    Exit status: 0 if all is well, 1 for a finding, 2 for a wrong call or a failure of the harness.
    """


def main() -> None:
    gc.set_threshold(50_000)  # imports and results leave little garbage, and looking for it slows a short run
    for number in stop_signals():
        signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has a code page, not all of Unicode
    with defusing():
        _run()


def _run() -> None:
    try:
        harness(prog_name="harness")
    except SignalledError as stop:
        click.echo("Stopped.", err=True)
        sys.exit(128 + stop.number)
    except HarnessError as error:
        _fail(str(error))
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "")
        _fail(f"{error.filename}: {error.strerror}.{remedy}" if error.filename else f"{error}.{remedy}")
    except Exception as error:
        if isinstance(error, MemoryError) or str(error) == "can't start new thread":
            _fail("this machine has no room for more threads or memory: lower -j, or raise `ulimit -u` or `ulimit -v`")
        # Python's own status would be 1, which scripts take for a finding.
        sys.excepthook(*sys.exc_info())
        _fail("the harness itself failed, which says nothing about your model. Please report the text above")


def _fail(message: str) -> None:
    with contextlib.suppress(OSError):  # it may go to the very disk that is full
        click.echo(f"error: {message}", err=True)
    sys.exit(2)


def _stop(number: int, frame: FrameType | None) -> None:
    for stopping in stop_signals():  # saving the finished cells must not be cut short
        signal.signal(stopping, signal.SIG_IGN)
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:  # the terminal is gone, and printing to it must not get in the way
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise SignalledError(number)
