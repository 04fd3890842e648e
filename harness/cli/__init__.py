"""The `harness` command. Each subcommand is a module here that imports the engine only when it runs."""

import errno
import importlib
import io
import signal
import sys
from types import FrameType

import click

from harness.errors import HarnessError, unknown

# In the order of --help.
COMMANDS = (
    "run",
    "check",
    "report",
    "diff",
    "repair",
    "explain",
    "bisect",
    "search",
    "sweep",
    "env",
)


class SignalledError(BaseException):
    """Ctrl-C or SIGTERM."""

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
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has a code page, not all of Unicode
    try:
        harness(prog_name="harness")
    except SignalledError as stop:
        click.echo("Stopped.", err=True)
        sys.exit(128 + stop.number)
    except HarnessError as error:
        _fail(str(error))
    except OSError as error:
        full = " The disk is full: make room, or move HARNESS_HOME or --out." if error.errno == errno.ENOSPC else ""
        _fail(f"{error.filename}: {error.strerror}.{full}" if error.filename else f"{error}.{full}")
    except Exception:
        # Python's own status would be 1, which scripts take for a finding.
        sys.excepthook(*sys.exc_info())
        _fail("the harness itself failed, which says nothing about your model. Please report the text above")


def _fail(message: str) -> None:
    click.echo(f"error: {message}", err=True)
    sys.exit(2)


def _stop(number: int, frame: FrameType | None) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # saving the finished cells must not be cut short
        signal.signal(each, signal.SIG_IGN)
    raise SignalledError(number)
