"""Write results.json and index.html to --out, without losing a user's file or a finished cell."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.engine.ledger import Ledger
from harness.errors import UsageError
from harness.files import check_replaceable, check_writable, write_atomically
from harness.progress import say
from harness.references.metrics import unknown_outputs
from harness.report.page import PAGE, write_page
from harness.report.summary import TITLE, summary
from harness.results.records import Cell, Results
from harness.results.storage import COMPACT, PLAIN, save
from harness.runner.session import Session
from harness.settings import Settings

STOPPED_EARLY = "the run stopped early, so it lacks cells"
# The files that any release of the harness wrote begin like this.
_OUR_RESULTS = re.compile(r'\A\s*\{\s*"schema":\s*\d+,\s*"created":\s*"[^"]*",\s*"environments":\s*\{')
_OUR_PAGE = re.compile(r"""<meta name="description" content="Does PyTorch's ONNX export give PyTorch's answer\?""")


def check_out(out: Path, *, compact: bool = False) -> None:
    """Raise if `out` cannot be written, or holds a user's file that would be replaced. Call this before any work."""
    check_writable(out)
    check_replaceable(out / (COMPACT if compact else PLAIN), _OUR_RESULTS)
    if not compact:
        check_replaceable(out / PAGE, _OUR_PAGE)


def write_out(results: Results, out: Path, *, compact: bool = False, written: Sequence[Cell] | None = None) -> Path:
    """Write the results, and return the file to show to the user."""
    check_out(out, compact=compact)  # a file may have appeared during the run
    saved = save(results, out, compact=compact)
    return saved if compact else write_page(results, out, written)


def check_summary(path: Path) -> None:
    check_writable(path.parent)
    check_replaceable(path, re.compile(rf"\A{TITLE}\s"))


def write_summary(results: Results, path: Path) -> None:
    write_atomically(path, summary(results).encode())


@contextlib.contextmanager
def recording(settings: Settings) -> Iterator[tuple[Session, Ledger]]:
    """On the way out, the ledger is written to --out, if the command writes at all."""
    ledger = Ledger()
    with saving(ledger, settings.out) if settings.writes else contextlib.nullcontext(), Session(settings) as session:
        yield session, ledger
        ledger.problems += unknown_outputs(session)


@contextlib.contextmanager
def saving(ledger: Ledger, out: Path) -> Iterator[None]:
    """Write the ledger however the block ends. If it raises before any cell is finished, earlier results stay."""
    check_out(out)
    try:
        yield
    except BaseException:
        if ledger.cells:
            ledger.problems.append(STOPPED_EARLY)
            with contextlib.suppress(OSError, UsageError):  # what stopped the run is the error to report
                write_out(ledger.results(), out)
                say(f"The {len(ledger.cells)} finished cells are in {out}.")
        raise
    try:
        write_out(ledger.results(), out, written=ledger.written)
    except BaseException as error:
        if not isinstance(error, Exception):  # a signal, which must not cost a whole run at its last step
            write_out(ledger.results(), out, written=ledger.written)
        raise
