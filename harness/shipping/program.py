"""Exporting the modules of an inference script, and writing the files only if the script does its job on them."""

import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.ledger import Ledger
from harness.engine.run import prepare_runtimes, run_cases
from harness.engine.trial import Trial
from harness.errors import UsageError
from harness.expectations.accepting import Acceptances
from harness.facts.programs import Joinable, PassedOver, Piece, Watching
from harness.files import check_replaceable, check_writable, write_atomically
from harness.fixes.fix import Proven
from harness.fixes.precision.records import checked_precision
from harness.fixes.precision.search import NothingSmaller, narrowed
from harness.graphs import feeding, writing
from harness.programs import manifest
from harness.programs.cells import add_proof
from harness.programs.manifest import Manifest, ProgramFile, StagedFile
from harness.programs.pieces import HeldProgram, Program
from harness.programs.proof import Proof, Prover, file_tolerance, with_noise
from harness.programs.rerun import files_kept
from harness.programs.running import show_output
from harness.programs.script import Script
from harness.progress import say
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.runner.session import Session
from harness.shipping.interface import Shapes, interface_of, wishes_of
from harness.shipping.naming import Interface, refuse_unmet
from harness.shipping.run import advised, best, named_and_packed

MOST_ROUNDS = 5  # each a run of the script, with more modules opened or with another call as an example


class ShippedProgram(Struct, frozen=True):
    manifest: Manifest
    pieces: Sequence[StagedFile]
    cells: Sequence[Cell]  # of the whole program
    files: Sequence[Path]

    @property
    def all_cells(self) -> list[Cell]:
        return [*self.cells, *{cell.key: cell for piece in self.pieces for cell in piece.cells}.values()]


def ship_program(
    session: Session,
    script: Script,
    out: Path,
    ledger: Ledger,
    named: Sequence[str],
    *,
    workarounds: bool,
    precision: str | None = None,
) -> ShippedProgram | NothingSmaller | None:
    """Fill the ledger. Return None, and write nothing, unless every piece and the whole program pass."""
    if session.settings.inputs:
        raise UsageError("with --script, the script's own calls are the inputs, so drop --inputs")
    precision = checked_precision(precision, session.settings)
    _check_destination(out, ())
    flags = [f"--module={name}" for name in named] + ([f"--precision={precision}"] if precision else [])
    command = ("export", *flags, f"--out={out}", f"--script={script.name}")
    program = Program.opened(session, script, (*command, "--", *script.arguments) if script.arguments else command)
    prepare_runtimes(session, session.settings.runtimes)
    shipped = _Shipping(program, out, ledger, workarounds, precision).ship(Watching(named))
    ledger.written = shipped.all_cells if isinstance(shipped, ShippedProgram) else []
    return shipped


class _Shipping:
    def __init__(self, program: Program, out: Path, ledger: Ledger, workarounds: bool, precision: str | None) -> None:
        self._program, self._out, self._ledger, self._workarounds = program, out, ledger, workarounds
        self._session, self._precision = program.session, precision
        self._staged: dict[tuple[object, ...], StagedFile | None] = {}
        self._interfaces: dict[Path, Interface] = {}  # of the staged files
        self._opened: dict[str, PassedOver] = {}
        self._acceptances = Acceptances({program.script.name: program.script.path.with_suffix(".toml")})

    def ship(self, watching: Watching) -> ShippedProgram | NothingSmaller | None:
        wanted = self._session.settings.exporters
        exporters = [name for name in self._program.release.abilities.opsets if name in wanted]
        held = self._program.held(watching, exporters)
        show_output(held.ran)
        held.require_calls()
        with files_kept(held.ran, self._session.store.scratch):
            for rounds_left in reversed(range(MOST_ROUNDS)):
                outcome = self._round(held)
                held.close()
                if not isinstance(outcome, Watching):
                    return outcome
                if rounds_left:
                    held = self._program.held(outcome, exporters)
                if not rounds_left or held.ran.trouble or not held.pieces:
                    break
        if not self._ledger.cells:
            why = "; ".join(f"{one.module}, as {one.why}" for one in self._opened.values())
            raise UsageError(f"{self._program.script.name} calls no module that a file could stand for: {why}")
        return None

    def _round(self, held: HeldProgram) -> ShippedProgram | NothingSmaller | Watching | None:
        """Return how to watch the script next, if there is something else to try."""
        _check_destination(self._out, held.pieces)
        failed = list(held.ran.facts.uncarried) or self._export(held)
        if failed:
            can_open = {one.module for one in failed} <= set(held.ran.facts.openable)
            if held.watching.named or not can_open or self._has_errors():
                if not self._ledger.cells:
                    raise UsageError(f"no file can stand for {failed[0].module}, as {failed[0].why}")
                return None
            for one in failed:
                say(f"No file can stand for {one.module}, as {one.why}. Trying the modules that it calls.")
                self._opened[one.module] = one
            return dataclasses.replace(held.watching, opened=list(self._opened), wanted_examples=())
        pieces = [found for piece in held.pieces if (found := self._staged[_key(piece)])]
        if all(piece.stays_wide for piece in pieces):
            return NothingSmaller(
                "\n".join(dict.fromkeys(f"{one.graph.path.name}: {one.stays_wide}" for one in pieces))
            )
        refuse_unmet([self._interfaces[piece.graph.path] for piece in pieces], wishes_of(self._session.settings))
        files = manifest.program_files(held.ran.facts, pieces)
        stand_ins = [
            with_noise(self._session, file.stand_in(piece, found.graph.path.parent), found.graph, found.noise)
            for piece, found, file in zip(held.pieces, pieces, files, strict=True)
        ]
        prover = Prover(held, stand_ins, {file.file: file.tolerance for file in files})
        cells = []
        for runtime in self._session.settings.runtimes:
            proof = prover.prove(runtime)
            cells.append(add_proof(self._ledger, self._program, runtime, proof))
            if proof.finding.status is not Status.PASS:
                return _with_wanted_example(held, proof)
        return self._write(held, pieces, files, cells)

    def _export(self, held: HeldProgram) -> list[PassedOver]:
        """Return the modules of the pieces for which no graph passes."""
        for joinable in held.ran.facts.joinable:
            self._export_jointly(held, joinable)
        by_name = {piece.name: piece for piece in held.pieces if _key(piece) not in self._staged}

        def follow_up(trial: Trial, cells: list[Cell]) -> list[Cell]:
            piece, proven = by_name[trial.case.name], best(trial, cells, workarounds=self._workarounds)
            self._staged[_key(piece)] = self._stage(held, piece.name, piece, proven) if proven else None
            cells = self._acceptances.with_accepted_assumptions(cells)
            return advised(trial, cells) if self._workarounds and not proven else cells

        cases = list(map(held.case, by_name.values()))
        run_cases(self._session, self._program.release, cases, self._ledger, [follow_up], until_best=True)
        modules = dict.fromkeys(piece.module for piece in held.pieces if not self._staged[_key(piece)])
        return [PassedOver(module, "no export of it passes") for module in modules]

    def _export_jointly(self, held: HeldProgram, joinable: Joinable) -> None:
        """Nothing is lost if this fails, so its cells only count if it does not."""
        first, later, attempt = held.pieces[joinable.first], held.pieces[joinable.later], Ledger()
        if {_key(first), _key(later)} & self._staged.keys() or (case := held.joint_case(joinable)) is None:
            return

        def follow_up(trial: Trial, cells: list[Cell]) -> list[Cell]:
            if proven := best(trial, cells, workarounds=False):
                staged = self._staged[_key(later)] = self._stage(held, first.name, later, proven)
                self._staged[_key(first)] = replace(staged, zeros=joinable.zeros)
            return cells

        run_cases(self._session, self._program.release, [case], attempt, [follow_up])
        if _key(first) in self._staged:
            self._ledger.absorb(attempt.results())

    def _stage(self, held: HeldProgram, stem: str, piece: Piece, proven: Proven) -> StagedFile:
        """A module of which no smaller file passes keeps its float32 one."""
        name, found = f"{stem}.onnx", narrowed(proven, self._precision) if self._precision else proven
        proven = found if isinstance(found, Proven) else proven
        interface = interface_of(proven, name, _shapes_of_calls(held, piece, proven))
        proven, graph = named_and_packed(proven, interface, writing.sidecar_name(self._out / name))
        staged = writing.write(graph, Path(tempfile.mkdtemp(dir=self._session.store.scratch), name), [])[0]
        self._interfaces[staged] = interface
        inputs = proven.trial.reference.layout.inputs
        own = {name.replace(".", "_"): name for name in piece.inputs}
        state = iter(proven.state)
        takes = [own.get(given.variable) or next(state) for given in inputs]
        places = feeding.positions(graph.facts, inputs) or ()
        takes = [takes[at] for at in places]
        noise = proven.trial.verified(proven.options, proven.cells[0].runtime, proven.graph).noise
        return StagedFile(
            graph=replace(graph, path=staged),
            takes=takes,
            state=proven.state,
            noise=noise,
            cells=self._acceptances.with_accepted_assumptions(proven.cells),
            summary=proven.summary,
            narrowing=proven.narrowed.lines if proven.narrowed else (),
            stays_wide=found.why if isinstance(found, NothingSmaller) else "",
            tolerance=proven.narrowed.tolerance if proven.narrowed else file_tolerance(graph),
        )

    def _has_errors(self) -> bool:
        return any(cell.status is Status.HARNESS_ERROR for cell in self._ledger.cells.values())

    def _write(
        self, held: HeldProgram, pieces: Sequence[StagedFile], files: Sequence[ProgramFile], cells: Sequence[Cell]
    ) -> ShippedProgram:
        facts, script = held.ran.facts, self._program.script
        made = Manifest(
            script=script.path.name,
            named=tuple(held.watching.named),
            opened=tuple(self._opened.values()),
            passed_over=tuple(facts.passed_over),
            loose_weights=tuple(facts.loose_weights),
            files=tuple(files),
            caveats=tuple(dict.fromkeys(note for cell in cells for note in cell.warnings)),
        )
        _check_destination(self._out, held.pieces)
        written = writing.write_all({self._out / piece.graph.path.name: piece.graph for piece in pieces}, [script.path])
        for name, content in manifest.encoded(made).items():
            write_atomically(self._out / name, content)
        return ShippedProgram(made, pieces, cells, written)


def _key(piece: Piece) -> tuple[object, ...]:
    """A piece is exported again only if it has other examples."""
    return piece.name, piece.module, piece.form, len(piece.examples)


def _shapes_of_calls(held: HeldProgram, piece: Piece, proven: Proven) -> Iterator[Shapes]:
    """Only some of a piece's calls are its examples."""
    own = {name.replace(".", "_"): place for place, name in enumerate(piece.inputs)}
    places = [own.get(given.variable) for given in proven.trial.reference.layout.inputs]
    number = held.pieces.index(piece)
    for made in held.ran.facts.calls:
        if made.piece == number:
            inputs = tuple(None if place is None else tuple(made.inputs[place].shape) for place in places)
            yield Shapes(inputs, tuple(tuple(sketch.shape) for sketch in made.outputs))


def _with_wanted_example(held: HeldProgram, proof: Proof) -> Watching | None:
    known = [number for piece in held.pieces for number in piece.examples]
    if proof.wanted_example is None or proof.wanted_example in (*known, *held.watching.wanted_examples):
        return None
    say(f"A file is wrong on call {proof.wanted_example + 1:,}. Trying again with that call as an example.")
    return dataclasses.replace(held.watching, wanted_examples=[*held.watching.wanted_examples, proof.wanted_example])


def _check_destination(out: Path, pieces: Sequence[Piece]) -> None:
    """Only the files of an earlier export of a program are replaced."""
    if os.path.lexists(out) and not out.is_dir():
        raise UsageError(f"--out {out} is a file, and with --script it is the folder to write")
    check_writable(out)
    for name, signature in manifest.SIGNATURES.items():
        check_replaceable(out / name, signature)
    earlier = manifest.read_manifest(out)
    ours = [file.file for file in earlier.files] if earlier else []
    for name in (f"{piece.name}.onnx" for piece in pieces):
        if os.path.lexists(out / name) and name not in ours:
            raise UsageError(f"{out / name} was not written with --script, so it is not replaced: change --out")
