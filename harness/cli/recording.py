"""Saving whatever a command finished, however it ends."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NoReturn

from harness.engine.ledger import Ledger
from harness.engine.session import Session
from harness.progress import say
from harness.report.output import saving
from harness.results.errors import errors
from harness.results.records import Results
from harness.settings import Settings
from harness.terminal.console import console, line


@contextlib.contextmanager
def recording(settings: Settings) -> Iterator[tuple[Session, Ledger]]:
    """On the way out, the ledger is written to --out."""
    ledger = Ledger()
    with saving(ledger, settings.out), Session(settings) as session:
        yield session, ledger


def finish(results: Results, settings: Settings, *, finding: bool) -> NoReturn:
    line(console(), f"Report: {settings.out / 'index.html'}")
    found = errors(results)
    for error in found:
        say(f"error: {error}")
    sys.exit(2 if found else 1 if finding else 0)
