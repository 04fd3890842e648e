"""A run whose failing cells also get their party, their place and their workarounds."""

import functools
from collections.abc import Callable

from msgspec import Struct

from harness.diagnose.cross_check import with_parties
from harness.diagnose.explainer import Explainer
from harness.diagnose.repro.filing import Filer
from harness.engine.ledger import Ledger
from harness.engine.run import FollowUp, run
from harness.engine.trial import Trial
from harness.expectations.accepting import Acceptances
from harness.fixes.releases import other_releases
from harness.fixes.search import with_workarounds
from harness.models.catalogue import Selection
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Status
from harness.runner.session import Session


class Advice(Struct, frozen=True, kw_only=True):
    """What is found out about failing cells. Each field is a flag."""

    blame: bool = False
    explain: bool = False
    workarounds: bool = False

    def follow_ups(self) -> list[FollowUp]:
        return [
            *([with_parties] if self.blame or self.explain else []),
            *([for_wrong_answers(Explainer(Filer()))] if self.explain else []),
            *([with_workarounds] if self.workarounds else []),
        ]


def for_wrong_answers(follow_up: FollowUp) -> FollowUp:
    """Keep a costly follow-up to the mismatches under export type ONNX."""
    return functools.partial(_on_some, follow_up, _is_wrong_answer)


def _is_wrong_answer(cell: Cell) -> bool:
    return cell.status is Status.MISMATCH and cell.export_type is ExportType.ONNX


def _on_some(follow_up: FollowUp, wanted: Callable[[Cell], bool], trial: Trial, cells: list[Cell]) -> list[Cell]:
    chosen = list(filter(wanted, cells))
    changed = {cell.key: cell for cell in follow_up(trial, chosen)} if chosen else {}
    return [changed.get(cell.key, cell) for cell in cells]


def run_and_advise(session: Session, selection: Selection, ledger: Ledger, advice: Advice) -> None:
    acceptances = Acceptances.of_sources(selection.sources, is_sharded=session.settings.shard is not None)
    run(session, selection, ledger, [acceptances.judge_the_rest, *advice.follow_ups()])
    if advice.workarounds:
        ledger.cells.update(other_releases(ledger.cells.values()))
    acceptances.review(ledger)
