"""Whether a script still does its job when files stand in for its modules.

The run on the files must make the calls of the first run, and print what it printed. Only if it does not are there more
runs. A second plain one shows what no two runs share. A steered one gives the deciding elements of each output the
first run's values, so that it goes the first run's way only if a near tie was all that parted them.

A file of a lower precision moves the inputs of all later calls, so the run on all the files can only be held to the
loosest tolerance. Before it there is therefore a run for each stricter one, in which the modules of the looser files
answer for themselves. So each file is held to its own tolerance, on inputs that no looser file has touched.
"""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from harness.draws.copies import noisy_copy
from harness.errors import HarnessError
from harness.facts import File
from harness.facts.draws import PairedNoise
from harness.facts.programs import RUN, StandIn, Watching
from harness.graphs.file import GraphFile
from harness.judge.closeness import program_tolerance
from harness.judge.finding import Finding, Kind
from harness.programs import calls, wording
from harness.programs.calls import Agreement, Parting, Where
from harness.programs.pieces import HeldProgram
from harness.programs.rerun import run_on_files
from harness.programs.running import Ran
from harness.programs.written import Products
from harness.references.reference import UnjudgedError
from harness.results.vocabulary import Stage
from harness.results.wording import counted, listed
from harness.runner.session import Session

GRADUAL = 30  # a difference that is at most this many times the largest before it has grown, and has not jumped


class Proof(Struct, frozen=True):
    finding: Finding
    notes: Sequence[str] = ()  # what a pass leaves out
    wanted_example: int | None = None  # a call on which a file is wrong, and that was none of its examples


class _Level(Struct, frozen=True):
    """One tolerance, and the pieces whose files are less exact than that."""

    tolerance: float
    in_pytorch: Sequence[str]


class _Compared(Struct, frozen=True, kw_only=True):
    """A run beside the first."""

    ran: Ran
    level: _Level
    agreement: Agreement
    parting: Parting | None  # unless two plain runs part no later
    products: Products
    notes: Sequence[str]

    @property
    def is_same(self) -> bool:
        return not (self.parting or self.products.differences or self.ran.trouble)


def file_tolerance(graph: GraphFile) -> float:
    """Return the tolerance of a file that is not quantised."""
    return program_tolerance("float16" if graph.facts.has_float16 else None)


def with_noise(session: Session, stand_in: StandIn, graph: GraphFile, noise: PairedNoise | None) -> StandIn:
    """Put a random file's copy in its place, so that both runs can have the same noise."""
    try:
        copy = noisy_copy(session, graph) if noise else None
    except UnjudgedError as error:
        raise HarnessError(f"{graph.path.name} could not be given shared noise: {error}") from error
    return dataclasses.replace(stand_in, graph=File(str(copy.graph.path)), noise=noise) if copy else stand_in


class Prover:
    def __init__(self, held: HeldProgram, stand_ins: Sequence[StandIn], tolerances: Mapping[str, float]) -> None:
        """`tolerances` are those that the files' precisions call for, by the files' names."""
        self._held, self._stand_ins, self._program = held, stand_ins, held.program
        draws = any(piece.draws for piece in held.pieces)
        self._plain = dataclasses.replace(held.watching, shares_noise=draws, stand_ins=stand_ins)
        self._of_modules = {piece.name: calls.tolerance_of(held.ran.facts, piece.name) for piece in held.pieces}
        self._of_files = {
            one.piece.name: max(self._of_modules[one.piece.name], tolerances[one.file]) for one in stand_ins
        }
        self._excused: set[int] = set()

    def prove(self, runtime: str) -> Proof:
        notes: list[str] = []
        for tolerance in sorted(set(self._of_files.values())):
            looser = [name for name, own in self._of_files.items() if own > tolerance]
            proof = self._prove(runtime, _Level(tolerance, looser))
            if proof.finding.kind is not Kind.SAME_PROGRAM:
                return proof
            notes += proof.notes
        return Proof(proof.finding, list(dict.fromkeys(notes)))

    def _prove(self, runtime: str, level: _Level) -> Proof:
        watching = dataclasses.replace(self._watching(), in_pytorch=level.in_pytorch)
        ran = run_on_files(self._program, watching, runtime)
        if (found := self._compared(ran, None, level)).is_same:
            return self._of_agreement(found, "")
        if self._again.trouble:
            return _unproven(f"{self._program.script.name}, run once more as it is, {self._again.trouble}")
        found = self._compared(ran, self._again, level)
        if found.is_same:
            return self._of_agreement(found, "")
        if proof := self._of_a_file(found):
            return proof
        steered = run_on_files(self._program, dataclasses.replace(watching, steers=True), runtime)
        reference, what = self._reference.facts, self._what_differs(found)
        if (mended := self._compared(steered, self._again, level)).is_same:
            tie = calls.first_tie(reference, ran.facts, found.agreement.calls)
            return self._of_agreement(mended, wording.near_tie(reference, tie, found.agreement, what))
        if found.parting and found.parting.distance <= GRADUAL * found.agreement.distance:
            return _unproven(wording.drift(what, found.agreement))
        return _differs(wording.beside_the_files(what, found.agreement))

    @functools.cached_property
    def _reference(self) -> Ran:
        if not self._plain.shares_noise:
            return self._held.ran
        return self._program.run(self._plain, f"running {self._program.script.name} with shared noise")

    @functools.cached_property
    def _again(self) -> Ran:
        return self._program.run(self._watching(skews_clocks=True), f"running {self._program.script.name} once more")

    def _watching(self, *, skews_clocks: bool = False) -> Watching:
        reference = str(self._reference.folder / RUN)
        return dataclasses.replace(self._plain, reference=reference, skews_clocks=skews_clocks)

    def _compared(self, ran: Ran, again: Ran | None, level: _Level) -> _Compared:
        reference, notes = self._reference.facts, []
        looser = {name: own for name, own in self._of_modules.items() if own > level.tolerance}
        agreement = functools.partial(calls.agreement, reference, tolerance=level.tolerance, looser=looser)
        found = agreement(ran.facts, excused=self._excused)
        while found.parting and self._is_rounding(ran, found.parting):
            self._excused.add(found.parting.call)
            found = agreement(ran.facts, excused=self._excused)
        parting, unsteady = found.parting, again and agreement(again.facts).parting
        if parting and unsteady and unsteady.call <= parting.call:
            notes.append(
                f"two plain runs part at call {unsteady.call + 1:,}, so the calls from there were not compared"
            )
            parting = None
        if left := reference.count - len(reference.calls):
            notes.append(f"the last {counted(left, 'call')} were only counted, since there are too many to compare")
        loosest = max([level.tolerance, *looser.values()])
        products = Products(found.rounding(loosest), loosest, self._program.session.settings.waived)
        products.compare(reference, ran.facts, again.facts if again else None)
        return _Compared(
            ran=ran, level=level, agreement=found, parting=parting, products=products, notes=notes + products.notes
        )

    def _is_rounding(self, ran: Ran, parting: Parting) -> bool:
        """An output that is mostly rounding can be far off, and yet have passed as this very example."""
        if parting.where is not Where.OUTPUT or parting.call in self._excused or math.isinf(parting.distance):
            return False
        own, stand_in = self._reference.facts.calls[parting.call], self._stand_in(parting)
        piece = stand_in.piece
        is_example = parting.call in piece.examples and own.inputs == ran.facts.calls[parting.call].inputs
        return is_example and not (stand_in.state or piece.draws) and self._held.replays(piece, parting.call)

    def _stand_in(self, parting: Parting) -> StandIn:
        reference = self._reference.facts
        name = reference.pieces[reference.calls[parting.call].piece].name
        return next(one for one in self._stand_ins if one.piece.name == name)

    def _of_a_file(self, found: _Compared) -> Proof | None:
        """Return the proof of a failure that one file or its module is to blame for."""
        facts, parting = found.ran.facts, found.parting
        if parting and parting.where is Where.OUTPUT:
            stand_in = self._stand_in(parting)
            if stand_in.piece.name in found.level.in_pytorch:
                return None
            piece, what = stand_in.piece, wording.parted(self._reference.facts, facts, parting, stand_in.file)
            if parting.distance <= GRADUAL * found.agreement.distance:
                return _unproven(wording.drift(what, found.agreement))
            if self._of_files[piece.name] < found.level.tolerance:
                return _unproven(wording.amplified(stand_in.file, parting.call))
            if parting.call not in piece.examples:
                return Proof(_differs(what).finding, wanted_example=parting.call)
            return _differs(
                what if stand_in.noise or self._held.replays(piece, parting.call) else wording.other_module(what, piece)
            )
        if facts.at_fault and (parting is None or parting.call >= facts.count):
            return Proof(_differs(f"{facts.at_fault}: {facts.obstacle}").finding, wanted_example=facts.count)
        return None

    def _what_differs(self, found: _Compared) -> str:
        facts, parting = found.ran.facts, found.parting
        if found.ran.trouble and (parting is None or parting.call >= facts.count):
            return f"on the files, the script {found.ran.trouble}"
        if parting:
            return wording.parted(self._reference.facts, facts, parting)
        return found.products.differences[0]

    def _of_agreement(self, found: _Compared, tie: str) -> Proof:
        reference = self._reference.facts
        compared = {made.piece for made in reference.calls[: found.agreement.calls]}
        untried = [piece.module for at, piece in enumerate(reference.pieces) if at not in compared]
        if untried and found.agreement.parting:
            return _unproven(
                f"no two runs of the script make the same calls of {listed(untried)}, so there is nothing to hold the "
                "run on the files to. Give the script the same input on every run"
            )
        if found.products.unread:
            return _unproven(wording.unread(found.products.unread))
        return Proof(_passed(wording.same(reference, found.agreement)), [*filter(None, [tie]), *found.notes])


def _passed(said: str) -> Finding:
    return Finding(Kind.SAME_PROGRAM, Stage.COMPARE, said)


def _differs(said: str) -> Proof:
    return Proof(Finding(Kind.PROGRAM_DIFFERS, Stage.COMPARE, said))


def _unproven(said: str) -> Proof:
    return Proof(Finding(Kind.PROGRAM_UNPROVEN, Stage.COMPARE, said))
