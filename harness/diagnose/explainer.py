"""The follow-up that gives each failing cell its blame, its places and a script."""

import contextlib
import re
from typing import Any

from msgspec.structs import replace

from harness.diagnose.blame import Attribution
from harness.diagnose.diagnosis import Diagnosis, Located, attempted
from harness.diagnose.repro.filing import Filer
from harness.diagnose.repro.markdown import Filing
from harness.engine.trial import Trial
from harness.files import digest
from harness.judge.finding import Finding
from harness.models.export_options import ExportOptions
from harness.progress import working
from harness.results.explanation import Explanation, Repro
from harness.results.records import Blame, Cell
from harness.results.vocabulary import ExportType, Party


class Explainer:
    def __init__(self, filer: Filer) -> None:
        self._filer = filer

    def __call__(self, whole: Trial, cells: list[Cell]) -> list[Cell]:
        diagnoses: dict[object, Diagnosis] = {}
        filed: dict[int, tuple[Located, Repro | None]] = {}  # by the located fault, which cells may share
        on_probes: dict[object, Trial] = {None: whole}

        def explained(cell: Cell) -> Cell:
            options, notes = ExportOptions.of(cell), list[str]()
            probe = whole.failing_input(options, cell.runtime)
            failing = probe and id(probe)
            if probe and failing not in on_probes:
                on_probes[failing] = closing.enter_context(contextlib.closing(whole.variant(failing=probe)))
            trial = on_probes[failing]
            diagnosis = diagnoses.setdefault(
                (options, failing), Diagnosis(trial, options, probe.finding.probe if probe else None)
            )
            finding = trial.verified(options, cell.runtime).finding
            if not trial.source.gives_files:
                return _with(
                    cell, finding, Attribution(Party.UNKNOWN, "it runs its own graph, so no witness can be asked")
                )
            judged = attempted(lambda: diagnosis.judge(cell.runtime), notes)
            if judged is None:
                return _with(
                    cell, finding, Attribution(Party.UNKNOWN, "the witnesses could not be asked"), notes=tuple(notes)
                )
            verdict, evidence, located = judged
            if located is None:
                return _with(cell, finding, verdict, evidence=evidence)
            cell = _with(cell, finding, verdict, evidence=evidence, places=tuple(located.places))
            if id(located) not in filed:
                filed[id(located)] = located, attempted(lambda: self._file(trial, cell, located), located.notes)
            assert cell.explanation is not None
            notes = list(dict.fromkeys(located.notes))
            return replace(cell, explanation=replace(cell.explanation, repro=filed[id(located)][1], notes=tuple(notes)))

        with working(f"Explaining {whole.case.name}"), contextlib.ExitStack() as closing:
            return [explained(cell) if cell.status.failed or cell.losses else cell for cell in cells]

    def _file(self, trial: Trial, cell: Cell, located: Located) -> Repro | None:
        assert cell.blame is not None
        assert cell.explanation is not None
        explanation, problem = cell.explanation, "no smaller model fails in this way, and the whole one has no script"
        places = [
            f"{' + '.join(place.operations)} at {place.source or 'an unknown line'}" for place in explanation.places
        ]
        filing = Filing(
            stem=_stem(cell),
            party=cell.blame.party,
            about=" + ".join(explanation.places[0].operations) if explanation.places else "",
            findings=(explanation.reason, *explanation.evidence, *(f"it enters with {place}" for place in places[:10])),
        )
        for script in located.scripts():
            outcome = self._filer.file(trial, script, filing)
            if outcome.repro:
                return outcome.repro
            problem = outcome.problem
        if cell.blame.party in (Party.RUNTIME, Party.OPTIMIZER) or not (cell.onnx or cell.blame.party is Party.MODEL):
            located.notes.append(f"no script is offered: {problem}")
        return None


def _with(cell: Cell, finding: Finding, verdict: Attribution, **found: Any) -> Cell:
    explanation = Explanation(reason=verdict.reason, **found)
    first = next(iter(explanation.places), None)
    # A runtime that refuses a graph names the node, which a place among torch calls does not.
    node = (first and first.node) or (next(iter(finding.operators), None) if finding.runtime else None)
    return replace(
        cell, blame=Blame(verdict.party, node, first.source if first else None, verdict.passes), explanation=explanation
    )


def _stem(cell: Cell) -> str:
    """Readable, and made unique by a digest of all that identifies the cell."""
    assert cell.blame is not None
    words = [cell.case[:60], cell.torch, cell.exporter]
    words += [] if cell.export_type is ExportType.ONNX else [str(cell.export_type)]
    words += [] if cell.blame.party is Party.EXPORTER else [cell.runtime]
    return re.sub(r"[^\w.]+", "-", "-".join([*words, digest(cell.key)[:6]]), flags=re.ASCII).strip("-.")
