"""Running a draw through the engine, as the model function that it is written out as."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from harness.engine import plan
from harness.engine.catalogue import Case, Source, relative
from harness.engine.export_call import Setting, unavailable
from harness.engine.releases import Release
from harness.engine.session import Session
from harness.engine.trial import Trial
from harness.facts import End, ListedCase
from harness.judge.messages import root_cause
from harness.results.records import Cell
from harness.search.draws import IMPORTS, Draw

FOLDER = "found"
Target = tuple[Setting, str]  # and a runtime
# No argument makes torch raise these, so they are mistakes in the source that a strategy gave.
_MISWRITTEN = ("SyntaxError", "IndentationError", "NameError", "ModuleNotFoundError", "WrongModelError")


class Rejection(Struct, frozen=True):
    """Eager does not take the draw, so there is nothing to hold an export to."""

    reason: str


def target_of(cell: Cell) -> Target:
    return Setting(cell.exporter, cell.export_type, cell.opset_requested), cell.runtime


def plain_case(source: Source, function: str, text: str = "") -> Case:
    line = IMPORTS.count("\n") + 1
    return Case(source, ListedCase(name=function, function=function, variant=0, source=text, line=line))


class Bench:
    """One torch release. Safe to use from several threads."""

    def __init__(self, session: Session, release: Release) -> None:
        self.session, self.release = session, release
        asked = plan.export_settings(session.settings, release, plain_case(Source(path=Path(), file=""), ""))
        self.lacking = {setting: why for setting in asked if (why := unavailable(setting, release.abilities))}
        runtimes = plan.runtimes(session.settings, release)
        self.targets = [(setting, runtime) for setting in asked if setting not in self.lacking for runtime in runtimes]

    def place(self, draw: Draw) -> Path:
        """Where the draw is kept if it is a finding."""
        return self.session.settings.out / FOLDER / f"{draw.function}.py"

    @contextlib.contextmanager
    def trial(self, draw: Draw) -> Iterator[Trial]:
        place = self.place(draw)
        path = Path(tempfile.mkdtemp(dir=self.session.store.scratch)) / place.name
        path.write_text(IMPORTS + draw.source, encoding="utf-8")
        case = plain_case(Source(path=path, file=relative(place)), draw.function, draw.source)
        try:
            with contextlib.closing(Trial(self.session, self.release, case)) as trial:
                yield trial
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)

    def cells(self, draw: Draw, targets: Sequence[Target] = ()) -> list[Cell] | Rejection:
        """Of these targets, or else of all."""
        with self.trial(draw) as trial:
            return _rejection(trial) or [trial.cell(*target) for target in targets or self.targets]


def _rejection(trial: Trial) -> Rejection | None:
    """torch does not check every argument, so dying of one is a refusal too."""
    eager = trial.eager()
    failure = eager.value.failure if eager.value else None
    if failure and failure.chain[0].type not in _MISWRITTEN:
        return Rejection(root_cause(failure))
    return Rejection(eager.detail) if eager.end is End.CRASH else None
