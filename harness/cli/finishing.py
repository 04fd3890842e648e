"""The last words and the exit status of a command that writes a report."""

import sys
from typing import NoReturn

from harness.progress import say
from harness.results.errors import errors
from harness.results.records import Results
from harness.settings import Settings
from harness.terminal.console import console, line


def finish(results: Results, settings: Settings, *, finding: bool) -> NoReturn:
    line(console(), f"Report: {settings.out / 'index.html'}")
    leave(results, finding=finding)


def leave(results: Results, *, finding: bool) -> NoReturn:
    """For a command whose verdict has named the report."""
    found = errors(results)
    for error in found:
        say(f"error: {error}")
    sys.exit(2 if found else 1 if finding else 0)
