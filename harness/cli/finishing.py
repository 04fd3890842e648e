"""The last words and the exit status of a command that writes a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from harness.ci.outcome import Outcome
from harness.cli.gating import Finished
from harness.expectations.proposing import add_proposed
from harness.models.catalogue import relative
from harness.progress import say
from harness.results.errors import errors
from harness.results.records import Cell
from harness.settings import Settings
from harness.terminal.console import console, line


def finish(outcome: Outcome, settings: Settings) -> NoReturn:
    line(console(), f"Report: {settings.out / 'index.html'}")
    leave(outcome)


def leave(outcome: Outcome) -> NoReturn:
    """For a command whose verdict has named the report."""
    for error in errors(outcome.results):
        say(f"error: {error}")
    raise Finished(outcome)


def update_own_expectations(files: Mapping[str, Path], cells: Sequence[Cell]) -> None:
    for path in add_proposed(files, cells):
        say(f"Added entries to {relative(path)}. Each accepts nothing until you have written its reason.")
