"""The pieces of a script's run, held as it left them, as cases like any other."""

import dataclasses
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.environment import Environment
from harness.facts.cases import ListedCase
from harness.facts.programs import Joinable, Piece, Sketch, Watching
from harness.models.catalogue import Case, FunctionFile, GivenGraph
from harness.programs import calls
from harness.programs.running import Ran, require_calls, run_script
from harness.programs.script import Script, environment_of, wanted_release
from harness.runner.calls import call, workers
from harness.runner.releases import Release, open_release
from harness.runner.session import Session


class Program(Struct, frozen=True):
    """A script, and where it runs."""

    session: Session
    script: Script
    release: Release
    environment: Environment  # the release's, with a runtime beside torch if the script imports one
    command: tuple[str, ...]  # that judges it again: the command's name, and its arguments

    @classmethod
    def opened(cls, session: Session, script: Script, command: tuple[str, ...]) -> "Program":
        release = open_release(session, wanted_release(session))
        return cls(session, script, release, environment_of(session, script, needs_torch=True), command)

    def run(self, watching: Watching, title: str) -> Ran:
        return run_script(self.session, self.environment, self.script, watching, title, is_private=True)

    def held(self, watching: Watching, exporters: Sequence[str] = ()) -> "HeldProgram":
        """Run the script, and keep its modules in a process that has warmed these exporters."""
        ran = self.run(dataclasses.replace(watching, holds=True, exporters=exporters), f"running {self.script.name}")
        return HeldProgram(self, watching, ran)


class HeldProgram(Struct, frozen=True):
    program: Program
    watching: Watching  # what says which modules are pieces
    ran: Ran

    @property
    def pieces(self) -> Sequence[Piece]:
        return self.ran.facts.pieces

    def require_calls(self) -> None:
        require_calls(self.ran)

    def case(self, piece: Piece, given: GivenGraph | None = None) -> Case:
        return self._case(piece.name, self.pieces.index(piece), given)

    def joint_case(self, joinable: Joinable) -> Case | None:
        """Return one case for both pieces, if the module answers a first call with zeros as it did without."""
        first, facts = self.pieces[joinable.first], self.ran.facts
        case = self._case(first.name, len(self.pieces) + facts.joinable.index(joinable))
        if first.examples[0] >= len(facts.calls) or self._replayed(case, 0) is None:
            return None
        return case if self._is_as_recorded(self._replayed(case, 1), first.examples[0]) else None

    def replays(self, piece: Piece, number: int) -> bool:
        """Say whether the module, as it is exported, answers the program's call of this number as it did then."""
        return self._is_as_recorded(self._replayed(self.case(piece), piece.examples.index(number)), number)

    def _case(self, name: str, number: int, given: GivenGraph | None = None) -> Case:
        script = self.program.script
        source = FunctionFile(path=script.path.absolute(), file=script.name, given=given, command=self.program.command)
        role = replace(self.ran.role, snapshot=0)
        return Case(source, ListedCase(name, name, number, "", 0), role=role, is_captured=True, has_real_calls=True)

    def _replayed(self, case: Case, example: int) -> Sequence[Sketch] | None:
        assert case.role is not None
        replaying = call(workers.programs.holding.replayed, case.for_worker, example)
        return self.program.session.job(case.role, replaying).value

    def _is_as_recorded(self, outputs: Sequence[Sketch] | None, number: int) -> bool:
        facts = self.ran.facts
        own = facts.calls[number].outputs
        if outputs is None or len(outputs) != len(own):
            return False
        return max(map(calls.distance, own, outputs)) <= calls.tolerance_of(
            facts, facts.pieces[facts.calls[number].piece].name
        )

    def close(self) -> None:
        self.program.session.pool.retire(replace(self.ran.role, snapshot=0))
        self.program.session.pool.retire(self.ran.role)
