"""The settings as flags of a command, which gets them as keyword arguments for settings.read_settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from harness.flags import ADVICE, size
from harness.settings import FLAGS, ON_REQUEST, SHARED_FLAGS

Command = TypeVar("Command", bound=Callable[..., Any])


def cell_options(command: Command, names: tuple[str, ...] = SHARED_FLAGS) -> Command:
    for flag in (FLAGS[name] for name in reversed(names)):
        kind: dict[str, Any] = {"metavar": flag.metavar, "multiple": flag.repeats}
        kind = kind if flag.metavar else {"is_flag": True, "default": None}
        command = click.option(*flag.short, f"--{flag.name}", flag.keyword, help=flag.help, **kind)(command)
    return command


def model_options(*unused: str, also: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Add all flags but these, for a command that judges a user's own model."""
    left_out = {*unused, *ON_REQUEST} - set(also)
    return lambda command: cell_options(command, tuple(name for name in FLAGS if name not in left_out))


def bind_option(command: Command) -> Command:
    pairing = "Pair an input or output of a file with one of the model's, where names and positions do not tell."
    return click.option("--bind", metavar="FILE_NAME=MODEL_NAME", multiple=True, help=pairing)(command)


def update_option(command: Command) -> Command:
    adding = "Add a [[known]] entry for each failure and assumption, for you to give it a reason."
    return click.option("--update-expectations", "update", is_flag=True, default=None, help=adding)(command)


def module_option(command: Command) -> Command:
    taking = "Take only this module of the script's: a name such as model.encoder, the end of one, or a class."
    return click.option("--module", metavar="NAME", multiple=True, help=taking)(command)


def limit_options(calls: int) -> Callable[[Command], Command]:
    """Add --max-calls, with this default, and --max-size."""
    each = f"The calls to record of each module of a script. Default: {calls}."
    most_calls = click.option("--max-calls", metavar="N", type=click.IntRange(1), default=calls, help=each)
    most_size = click.option(
        "--max-size", metavar="SIZE", type=size, default="1G", help="Of their tensors. Default: 1G."
    )
    return lambda command: most_calls(most_size(command))


def file_options(command: Command) -> Command:
    """Add --onnx and --bind."""
    command = bind_option(command)
    judging = "Judge this file against the model, and export nothing."
    return click.option("--onnx", metavar="FILE.onnx", type=click.Path(path_type=Path), help=judging)(command)


def advice_options(command: Command) -> Command:
    for name, text in reversed(ADVICE.items()):
        command = click.option(f"--{name}", is_flag=True, help=text)(command)
    return command
