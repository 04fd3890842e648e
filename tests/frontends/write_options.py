"""Writes the API's keywords out for type checkers: python -m tests.frontends.write_options"""

from pathlib import Path
from typing import get_args, get_type_hints

from harness.settings import FLAGS, Settings

PATH = Path(__file__).parents[2] / "harness" / "options.py"
HEAD = '''\
# Generated from Settings, for type checkers, by: python -m tests.frontends.write_options
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """The flags of `harness check`. Those left out come from [tool.harness]. Without `out`, nothing is written."""

    no_workarounds: bool
'''


def accepted(flag, parsed):
    """The type of a keyword, given the type that its value is parsed into."""
    if flag.metavar is None:
        return "bool"
    if flag.parse is Path:
        return "str | os.PathLike[str]"
    if flag.name == "bound":
        return "str | Sequence[str] | Mapping[str, tuple[float | None, float | None]]"
    if flag.name in ("state", "axis-name", "output-name"):
        return "str | Sequence[str] | Mapping[str, str]"
    if flag.name in ("inputs", "metric"):
        return "str | os.PathLike[str] | Callable[..., Any]"
    if flag.metavar.startswith("[NAME=]"):
        return "float | str | Sequence[float | str] | Mapping[str, float]"
    if flag.repeats:
        item = "int | str" if int in get_args(get_args(parsed)[0]) else "str"
        return f"{item} | Sequence[{item}]"
    is_number = get_type_hints(flag.parse).get("return") is float
    return (get_args(parsed) or [parsed])[0].__name__ if is_number else "str"


def source():
    types = get_type_hints(Settings)
    return HEAD + "".join(f"    {flag.keyword}: {accepted(flag, types[flag.field])}\n" for flag in FLAGS.values())


if __name__ == "__main__":
    PATH.write_text(source())
