"""Write a draw out as a model function, and run that through the engine."""

import contextlib
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from harness.diagnose.blame import OPTIMIZED, STRICT
from harness.diagnose.optimizer import faulty_passes
from harness.engine import plan
from harness.engine.trial import Trial
from harness.environments.build import ensure, is_built
from harness.environments.matrix import matrix
from harness.environments.specs import newest_torch
from harness.errors import BrokenEnvironmentError
from harness.facts import Failure
from harness.facts.cases import ListedCase
from harness.judge.messages import root_cause
from harness.judge.outcome import End
from harness.models.catalogue import Case, FunctionFile, relative
from harness.models.export_options import ExportOptions, unavailable
from harness.progress import say
from harness.results.records import Blame, Cell
from harness.results.vocabulary import Party, Status
from harness.runner.releases import Release, release_in
from harness.runner.session import Session
from harness.search.draws import IMPORTS, Draw

FOLDER = "found"
Target = tuple[ExportOptions, str]  # a way to export, and a runtime
# No argument makes torch raise these, so they are mistakes in the source that a strategy gave.
_MISWRITTEN = ("SyntaxError", "IndentationError", "NameError", "ModuleNotFoundError", "WrongModelError")
_ABSENT = re.compile(r"(?:module 'torch[\w.]*'|'Tensor' object|'_OpNamespace' .*) has no attribute '(\w+)'")


class Rejection(Struct, frozen=True):
    """Eager rejects the draw, so there is no right answer to compare an export with."""

    reason: str


def target_of(cell: Cell) -> Target:
    return ExportOptions.of(cell), cell.runtime


def plain_case(source: FunctionFile, function: str, text: str = "") -> Case:
    line = IMPORTS.count("\n") + 1
    return Case(source, ListedCase(name=function, function=function, variant=0, source=text, line=line))


class DrawRunner:
    """Runs draws in one torch release. It is safe to use from several threads."""

    def __init__(self, session: Session, release: Release) -> None:
        self.session, self.release = session, release
        asked = plan.export_settings(session.settings, release, plain_case(FunctionFile(path=Path(), file=""), ""))
        self.lacking = {options: why for options in asked if (why := unavailable(options, release.abilities))}
        runtimes = plan.runtimes(session.settings, release)
        self.targets = [(options, runtime) for options in asked if options not in self.lacking for runtime in runtimes]
        self._lock, self._misspelt = threading.Lock(), dict[str, bool]()

    def place(self, draw: Draw) -> Path:
        """Return the file that the draw is written to if it becomes a finding."""
        return self.session.settings.out / FOLDER / f"{draw.function}.py"

    @contextlib.contextmanager
    def trial(self, draw: Draw) -> Iterator[Trial]:
        place = self.place(draw)
        path = Path(tempfile.mkdtemp(dir=self.session.store.scratch)) / place.name
        path.write_text(IMPORTS + draw.source, encoding="utf-8")
        case = plain_case(FunctionFile(path=path, file=relative(place)), draw.function, draw.source)
        try:
            with contextlib.closing(Trial(self.session, self.release, case)) as trial:
                yield trial
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)

    def cells(self, draw: Draw, targets: Sequence[Target] = (), suspects: Sequence[str] = ()) -> list[Cell] | Rejection:
        """Run the draw for these targets, or for all if none is given.

        Where ORT's optimizer breaks a program, the cell names the passes. The `suspects` are tried first.
        """
        with self.trial(draw) as trial:
            if rejection := self._rejection(draw, trial):
                return rejection
            cells = [trial.cell(*target) for target in targets or self.targets]
            return [_with_passes(trial, cell, suspects) for cell in cells] if draw.program else cells

    def _rejection(self, draw: Draw, trial: Trial) -> Rejection | None:
        """Return eager's rejection, if any. A crash counts as one, since torch does not check every argument."""
        if (failure := _eager_failure(trial)) and not self._is_miswritten(draw, failure):
            return Rejection(root_cause(failure))
        return Rejection(trial.source.eager().detail) if trial.source.eager().end is End.CRASH else None

    def _is_miswritten(self, draw: Draw, failure: Failure) -> bool:
        """Say whether the strategy wrote wrong source.

        A name that this release lacks may come from a later one, so it counts as misspelt only if the newest lacks it
        too.
        """
        if (name := _absent_name(failure)) is None:
            return failure.chain[0].type in _MISWRITTEN
        if Version(self.release.version) >= Version(matrix().versions[-1]):
            return True
        with self._lock:
            if (reason := root_cause(failure)) not in self._misspelt:
                self._misspelt[reason] = self._absent_in_newest(draw) == name
                if not self._misspelt[reason]:
                    say(f"torch {self.release.version} has no {name}, so the draws that use it are rejected.")
            return self._misspelt[reason]

    def _absent_in_newest(self, draw: Draw) -> str | None:
        """Return the name that the newest torch lacks for this draw.

        That torch is asked only if it is already built, since the answer is not worth a download of gigabytes.
        """
        if not is_built(newest_torch()):
            return None
        environment = ensure(newest_torch())
        try:
            with DrawRunner(self.session, release_in(self.session, environment.torch, environment)).trial(
                draw
            ) as trial:
                return _absent_name(_eager_failure(trial))
        except BrokenEnvironmentError:
            return None
        finally:
            self.session.pool.release(environment)


def _with_passes(trial: Trial, cell: Cell, suspects: Sequence[str]) -> Cell:
    options = ExportOptions.of(cell)
    if cell.runtime != OPTIMIZED or not cell.status.failed or trial.exported(options).graph is None:
        return cell
    if trial.verified(options, STRICT).finding.status is not Status.PASS:
        return cell
    return replace(cell, blame=Blame(Party.OPTIMIZER, None, None, faulty_passes(trial, options, suspects)))


def _eager_failure(trial: Trial) -> Failure | None:
    eager = trial.source.eager().value
    return eager.failure if eager else None


def _absent_name(failure: Failure | None) -> str | None:
    """Return the name of the torch function, class or method that the failure says does not exist."""
    match = _ABSENT.match(failure.chain[0].message) if failure else None
    return match[1] if match else None
