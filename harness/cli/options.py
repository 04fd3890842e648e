"""The flags that commands which run cells share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from harness.flags import FLAGS

Command = TypeVar("Command", bound=Callable[..., Any])


def cell_options(command: Command) -> Command:
    """The command gets them as keyword arguments, to hand to settings.read_settings."""
    command = click.option("-j", "--jobs", metavar="N", help="Jobs at a time. Default: the cores, up to 8.")(command)
    for flag in reversed(FLAGS):
        kind: dict[str, Any] = {"metavar": flag.metavar, "multiple": flag.repeats}
        kind = kind if flag.metavar else {"is_flag": True, "default": None}
        command = click.option(f"--{flag.name}", flag.name.replace("-", "_"), help=flag.help, **kind)(command)
    return command
