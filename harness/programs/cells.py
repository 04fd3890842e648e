"""The cell that stands for a whole program, beside those of its pieces."""

from harness.engine.judgement import Judgement, cell_of
from harness.engine.ledger import Ledger
from harness.programs.pieces import Program
from harness.programs.proof import Proof
from harness.results.records import GIVEN_FILE, WHOLE_PROGRAM, Cell, CellKey
from harness.results.vocabulary import ExportType


def add_proof(ledger: Ledger, program: Program, runtime: str, proof: Proof) -> Cell:
    release = program.release
    key = CellKey(
        program.script.name, WHOLE_PROGRAM, release.version, release.variant, GIVEN_FILE, ExportType.ONNX, runtime, None
    )
    cell = cell_of(key, None, Judgement(proof.finding, notes=proof.notes))
    return ledger.add_program(program.session, release, cell, program.command)
