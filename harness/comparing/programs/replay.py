"""A whole program's calls against one file, or against a folder with a file for each piece."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.comparing.programs.judging import against_file, as_dtype
from harness.comparing.programs.program import Program, RecordedCall
from harness.comparing.programs.values import values
from harness.comparing.run import cell_for, comparison_key
from harness.comparing.sides import Compared, PairedGraphs, paired_graphs
from harness.engine.judgement import Judgement, cell_of
from harness.errors import UsageError
from harness.facts import Feed
from harness.facts.graphs import Graph, GraphInput
from harness.graphs.opening import open_file
from harness.judge.finding import Finding, Kind
from harness.programs.recording import RecordedPiece, Tensors
from harness.results.records import Cell
from harness.results.vocabulary import Stage
from harness.results.wording import listed
from harness.runner.session import Session


def replayed(session: Session, program: Program, target: Path, told: Mapping[str, str]) -> Iterator[Cell]:
    if not target.is_dir():
        file = Compared.at(target)
        yield from _cells(session, program, _fitting(session, program, file, told), file, told)
        return
    names = [f"{piece.folder}.onnx" for piece in program.index.pieces]
    if missing := [name for name in names if not (target / name).is_file()]:
        raise UsageError(f"{target} lacks {listed(missing)}: it needs a file for each piece of {program.shown}")
    files = [Compared.at(target / name) for name in names]
    known = [_names(open_file(session, file.path, file.shown).facts) for file in files]
    for name in told.keys() - set().union(*known):
        raise UsageError(f"--bind: no file in {target} has an input or output {name!r}")
    for piece, file, its in zip(program.index.pieces, files, known, strict=True):
        yield from _cells(session, program, piece, file, {name: told[name] for name in its & told.keys()})


def _cells(
    session: Session, program: Program, piece: RecordedPiece, file: Compared, told: Mapping[str, str]
) -> Iterator[Cell]:
    keys = [comparison_key(program.shown, file.shown, runtime) for runtime in session.settings.runtimes]
    if not (calls := _calls(program, piece)):
        unjudged = Finding(Kind.FILE_UNJUDGED, Stage.COMPARE, f"no call of {piece.folder} was recorded")
        yield from (replace(cell_of(key, None, Judgement(unjudged)), onnx=file.shown) for key in keys)
        return
    graph = open_file(session, file.path, file.shown).facts
    paired = _paired(session, piece, graph, told)
    if not paired.outputs:
        raise UsageError(f"{file.shown} has no output that {piece.folder} has: give --bind")
    comparison = against_file(session, [_renamed(session, made, graph, paired) for made in calls], file, piece.folder)
    assert comparison.graph.wiring is not None
    wiring = replace(comparison.graph.wiring, unpaired=paired.wiring.unpaired)
    comparison = replace(comparison, paired=paired, graph=replace(comparison.graph, wiring=wiring))
    notes = []
    if left_out := piece.calls - len(calls):
        notes.append(
            f"{left_out:,} of the {piece.calls:,} calls of {piece.folder} were not recorded, and so not replayed"
        )
    for key in keys:
        cell = cell_for(session, comparison, key, piece.module)
        yield replace(cell, warnings=(*cell.warnings, *notes))


def _fitting(session: Session, program: Program, file: Compared, told: Mapping[str, str]) -> RecordedPiece:
    """A piece that has just the file's inputs, by name, comes before one that merely could feed it."""
    pieces = [piece for piece in program.index.pieces if piece.recorded]
    if len(pieces) == 1:
        return pieces[0]
    graph, fitting = open_file(session, file.path, file.shown).facts, []
    for piece in pieces:
        with contextlib.suppress(UsageError):
            feeds = list(_calls(program, piece)[0].inputs.values())
            places = _paired(session, piece, graph, told).wiring.inputs
            if all(
                isinstance(at, int) and _fits(wanted, feeds[at])
                for wanted, at in zip(graph.inputs, places, strict=True)
            ):
                fitting.append(piece)
    exact = [piece for piece in fitting if set(piece.inputs) == {wanted.name for wanted in graph.inputs}]
    if len(found := exact or fitting) == 1:
        return found[0]
    names = listed([piece.folder for piece in found or pieces])
    how = f"{names} all fit" if found else f"none of {names} fits"
    choose = "Choose one with --module" if program.ran else f"Give one of those folders in {program.shown}"
    raise UsageError(f"{program.shown} has several pieces, and {how} the inputs of {file.shown}. {choose}")


def _paired(session: Session, piece: RecordedPiece, graph: Graph, told: Mapping[str, str]) -> PairedGraphs:
    inputs = [GraphInput(name, None, None) for name in piece.inputs]
    recorded = Graph(None, inputs, {}, (), (), (), "", piece.outputs)
    return paired_graphs(recorded, graph, piece.folder, told, session.settings.waived)


def _fits(wanted: GraphInput, feed: Feed) -> bool:
    shape = feed.shape if wanted.shape is None else wanted.shape
    if len(shape) != len(feed.shape) or ("float" in feed.dtype) != ("float" in (wanted.dtype or feed.dtype)):
        return False
    return all(fixed in (None, size) for fixed, size in zip(shape, feed.shape, strict=True))


def _renamed(session: Session, made: RecordedCall, graph: Graph, paired: PairedGraphs) -> Tensors:
    feeds, inputs = list(made.inputs.values()), {}
    for wanted, at in zip(graph.inputs, paired.wiring.inputs, strict=True):
        assert isinstance(at, int)
        inputs[wanted.name] = feed = feeds[at]
        if wanted.dtype in ("float16", "float32", "float64") and "float" in feed.dtype:
            inputs[wanted.name] = feed if feed.dtype == wanted.dtype else as_dtype(session, values(feed), wanted.dtype)
    return Tensors(inputs, {paired.wiring.names[name]: made.outputs[name] for name in paired.outputs})


def _calls(program: Program, piece: RecordedPiece) -> Sequence[RecordedCall]:
    return [made for made in program.calls if made.piece == piece.folder]


def _names(graph: Graph) -> set[str]:
    return {*(wanted.name for wanted in graph.inputs), *graph.outputs}
