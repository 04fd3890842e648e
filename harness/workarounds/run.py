"""A run whose failing cells get their workarounds."""

from harness.engine.catalogue import Selection
from harness.engine.ledger import Ledger
from harness.engine.run import run
from harness.engine.session import Session
from harness.workarounds.finding import with_workarounds
from harness.workarounds.releases import other_releases


def run_and_advise(session: Session, selection: Selection, ledger: Ledger, *, workarounds: bool) -> None:
    run(session, selection, ledger, [with_workarounds] if workarounds else [])
    if workarounds:
        ledger.cells.update(other_releases(ledger.cells.values()))
