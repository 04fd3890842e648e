"""Write a finding to --out: its cells, its case and its script."""

import re
import threading
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from harness.diagnose.cross_check import with_party
from harness.diagnose.repro import filing
from harness.diagnose.repro.export_script import export_script
from harness.diagnose.repro.filing import Filer
from harness.diagnose.repro.markdown import Filing
from harness.engine.ledger import Ledger
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.files import check_replaceable, check_writable, digest, is_ours, write_atomically
from harness.results.explanation import Explanation
from harness.results.records import Cell, Known
from harness.results.vocabulary import Party, Stage
from harness.results.wording import listed
from harness.search.discoveries import Discovery
from harness.search.draw_runner import FOLDER, DrawRunner, target_of
from harness.search.draws import IMPORTS
from harness.search.seen import Seen

_OUR_CASE = re.compile(r"\Aimport torch\s+def \w+_[0-9a-f]{8}\(\):")


class Keeper:
    """Writes findings to the ledger and to --out. It is safe to use from several threads."""

    def __init__(self, ledger: Ledger, seen: Seen | None) -> None:
        self._ledger, self._seen, self._filer, self._lock = ledger, seen, Filer(), threading.Lock()

    def admit(self, runner: DrawRunner, finding: Discovery) -> None:
        """Record a finding for the first time."""
        if self._seen and finding.is_new and self._seen.recalls(finding):
            finding.seen = True
            finding.cells = [replace(cell, known=Known("An earlier search found it.")) for cell in finding.cells]
        self._record(runner, finding)

    def _record(self, runner: DrawRunner, finding: Discovery) -> None:
        """Save the finding's case and cells. This runs no job, so it works while a search is being stopped."""
        check_replaceable(runner.place(finding.draw), _OUR_CASE)
        write_atomically(runner.place(finding.draw), (IMPORTS + finding.draw.source).encode())
        with runner.trial(finding.draw) as trial, self._lock:
            self._ledger.add(trial, [*finding.passing, *finding.cells])

    def add_script(self, runner: DrawRunner, finding: Discovery) -> None:
        """Write a script for the finding's first cell, and link it from the cells that share its failed export."""
        with runner.trial(finding.draw) as trial:
            if finding.draw.program and trial.source.gives_files:
                finding.cells = [with_party(trial, cell) for cell in finding.cells]
            first = finding.cells[0]
            filed = self._file(trial, finding, first)
        explanation = replace(first.explanation or Explanation(), repro=filed.repro, notes=filed.notes)
        finding.cells = [
            replace(cell, explanation=explanation)
            if cell is first or (cell.stage is Stage.EXPORT and target_of(cell)[0] == target_of(first)[0])
            else cell
            for cell in finding.cells
        ]
        self._record(runner, finding)

    def _file(self, trial: Trial, finding: Discovery, cell: Cell) -> Explanation:
        draw, (options, runtime) = finding.draw, target_of(cell)
        if not trial.source.exports:
            return _no_script(f"none can be written for {cell.exporter}")
        again = trial.verified(options, runtime).finding
        if (again.status, again.stage) != (cell.status, cell.stage):
            return _no_script("it does not end the same way twice")
        try:
            script = export_script(trial, options, runtime, again, IMPORTS + draw.source, draw.function)
        except HarnessError as error:
            return Explanation(notes=(str(error),))
        party = Party.EXPORTER if cell.stage is Stage.EXPORT else cell.blame.party if cell.blame else Party.UNKNOWN
        words = [cell.case, cell.torch, cell.exporter]
        if party is not Party.EXPORTER:
            words.append(runtime)
        stem = "-".join([*words, digest(cell.key._replace(file=""))[:4]])
        about = " + ".join(draw.program.operators) if draw.program else draw.name
        passes = finding.symptom.passes
        found = (f"the answer is right once the optimizer goes without {listed(passes)}",) if passes else ()
        filed = self._filer.file(trial, script, Filing(stem=stem, party=party, about=about, findings=found))
        return Explanation(repro=filed.repro) if filed.path else _no_script(filed.problem)


def _no_script(problem: str) -> Explanation:
    return Explanation(notes=(f"no script is offered: {problem}",))


def check_folders(out: Path) -> None:
    """Before any work, refuse a file of the user's that has a name which a finding could get."""
    filing.check_repro_folder(out)
    check_writable(out / FOLDER)
    for case in _case_files(out):
        check_replaceable(case, _OUR_CASE)


def forget_earlier(out: Path, cells: Collection[Cell]) -> None:
    """Remove the files of an earlier search, whose results these cells replace."""
    scripts = [cell.explanation.repro.path for cell in cells if cell.explanation and cell.explanation.repro]
    kept = {*(cell.case for cell in cells), *(Path(script).stem for script in scripts)}
    for case in _case_files(out):
        for path in (case, *(out / filing.FOLDER).glob(f"{case.stem}-*")):
            if path.stem not in kept and is_ours(path, _OUR_CASE if path == case else filing.OUR_FILE):
                path.unlink()


def _case_files(out: Path) -> list[Path]:
    return [path for path in (out / FOLDER).glob("*.py") if re.fullmatch(r"\w+_[0-9a-f]{8}", path.stem)]
