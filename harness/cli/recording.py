"""Saving whatever a command finished, however it ends."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NoReturn

from harness.engine.ledger import Ledger
from harness.engine.session import Session
from harness.errors import UsageError
from harness.files import check_writable
from harness.progress import say
from harness.report.page import write_page
from harness.results.errors import errors
from harness.results.records import Results
from harness.results.storage import save
from harness.settings import Settings
from harness.terminal.console import console, line


@contextlib.contextmanager
def recording(settings: Settings) -> Iterator[tuple[Session, Ledger]]:
    """On the way out, the ledger is written to --out. A wrong call leaves earlier results as they are."""
    check_writable(settings.out)
    ledger = Ledger()
    try:
        with Session(settings) as session:
            yield session, ledger
    except BaseException as error:
        if ledger.cells or not isinstance(error, UsageError):
            ledger.problems.append("the run stopped early, so it lacks cells")
            with contextlib.suppress(OSError):
                _write(ledger.results(), settings)
                say(f"The {len(ledger.cells)} finished cells are in {settings.out}.")
        raise
    _write(ledger.results(), settings)


def finish(results: Results, settings: Settings, *, finding: bool) -> NoReturn:
    line(console(), f"Report: {settings.out / 'index.html'}")
    found = errors(results)
    for error in found:
        say(f"error: {error}")
    sys.exit(2 if found else 1 if finding else 0)


def _write(results: Results, settings: Settings) -> None:
    save(results, settings.out)
    write_page(results, settings.out)
