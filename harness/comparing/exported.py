"""A script against the folder that `export --script` wrote for it: each file by itself, and then the whole program."""

from pathlib import Path

from harness.engine.ledger import Ledger
from harness.engine.run import prepare_runtimes, run_cases
from harness.engine.trial import Trial
from harness.errors import UsageError
from harness.facts.programs import Watching
from harness.graphs.file import reader_role
from harness.graphs.opening import open_file
from harness.judge.advice import is_clean
from harness.judge.closeness import quantised_program_tolerance
from harness.models.catalogue import GivenGraph, relative
from harness.models.export_options import ExportOptions
from harness.programs.cells import add_proof
from harness.programs.manifest import MANIFEST, Manifest, ProgramFile
from harness.programs.pieces import Program
from harness.programs.proof import Prover, file_tolerance, with_noise
from harness.programs.rerun import files_kept
from harness.programs.running import show_output
from harness.programs.script import Script
from harness.results.records import Cell
from harness.runner.calls import call, workers
from harness.runner.session import Session


def compare_exported(session: Session, script: Script, folder: Path, manifest: Manifest, ledger: Ledger) -> None:
    for name in (file.file for file in manifest.files):
        if not (folder / name).is_file():
            raise UsageError(f"{folder / MANIFEST} lists {name}, which is not there")
    command = ("compare", script.name, relative(folder), *(["--", *script.arguments] if script.arguments else []))
    program = Program.opened(session, script, command)
    prepare_runtimes(session, session.settings.runtimes)
    held = program.held(Watching(manifest.named, [one.module for one in manifest.opened]))
    show_output(held.ran)
    held.require_calls()
    files, stand_ins, cases = {(file.module, file.form): file for file in manifest.files}, {}, []
    for piece in held.pieces:
        file = files.pop((piece.module, piece.form), None)
        if file is None or not {one.takes for one in file.inputs} <= set(file.places(piece)):
            raise UsageError(f"{script.name} calls {piece.module} in a form that no file of {folder} stands for")
        stand_ins[piece.name] = file.stand_in(piece, folder)
        if not (file.state or file.zeros):  # which the call lacks, so that only the whole program can judge those
            path = (folder / file.file).absolute()
            cases.append(held.case(piece, GivenGraph(path=path, shown=relative(path), command=command)))
    ledger.problems += [f"{script.name} made no call that {file.file} stands for" for file in files.values()]

    tolerances = {file.file: _tolerance(session, folder, file) for file in manifest.files}

    def note_noise(trial: Trial, cells: list[Cell]) -> list[Cell]:
        name, options = trial.case.name, ExportOptions.of(cells[0])
        if graph := trial.exported(options).graph:
            if trial.reference.rule.is_quantised:
                file = stand_ins[name].file
                seen = [quantised_program_tolerance(loss.snr) for cell in cells for loss in cell.losses]
                tolerances[file] = max([tolerances[file], *seen])
            stand_ins[name] = with_noise(
                session, stand_ins[name], graph, trial.verified(options, cells[0].runtime).noise
            )
        return cells

    run_cases(session, program.release, cases, ledger, [note_noise])
    if not all(map(is_clean, ledger.cells.values())):
        return
    prover = Prover(held, list(stand_ins.values()), tolerances)
    with files_kept(held.ran, session.store.scratch):
        for runtime in session.settings.runtimes:
            add_proof(ledger, program, runtime, prover.prove(runtime))


def _tolerance(session: Session, folder: Path, file: ProgramFile) -> float:
    """The loss of a quantised file with state is not measured again, so it is held to what it was exported with."""
    graph = open_file(session, (folder / file.file).absolute(), file.file)
    flow = session.job(reader_role(session), call(workers.onnx.flow.follow, graph.file)).value if file.state else None
    if flow and any(output.is_quantised for output in flow.outputs):
        return max(file.tolerance, file_tolerance(graph))
    return file_tolerance(graph)
