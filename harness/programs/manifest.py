"""What stands beside a program's files: which file is for which call, and what feeds what."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.errors import UsageError
from harness.facts import File
from harness.facts.draws import PairedNoise
from harness.facts.programs import PassedOver, Piece, ProgramRun, Sketch, StandIn, Zeros
from harness.graphs.file import GraphFile
from harness.results.records import Cell
from harness.results.wording import counted, few, listed

MANIFEST, NOTE = "program.json", "PROGRAM.md"
FORMAT = 1
TITLE = "# The files that stand for"
SIGNATURES = {MANIFEST: re.compile(r'\A\{\s*"program": \d+,'), NOTE: re.compile(rf"\A{TITLE} ")}
THE_SCRIPT = "the script"
MOST_NAMED = 6


class FileInput(Struct, frozen=True, kw_only=True):
    name: str
    dtype: str | None
    shape: tuple[int | None, ...] | None  # None for a dynamic axis
    takes: str  # an input of the module's call, or one of its attributes as "self.NAME"
    fed_by: tuple[str, ...]  # "the script", or an output as "FILE:NAME", in the order in which they first did


class ProgramFile(Struct, frozen=True, kw_only=True):
    file: str
    module: str
    kind: str
    form: str
    calls: int
    inputs: tuple[FileInput, ...]
    outputs: tuple[str, ...]
    state: tuple[str, ...]  # the module's attributes, whose next values are the last outputs
    zeros: tuple[Zeros, ...] = ()  # for the inputs that these calls lack, where the file serves later calls too
    tolerance: float = 0  # to which its calls were held, as a share of a tensor's size

    def places(self, piece: Piece) -> list[str]:
        """Return all that the file's inputs may take."""
        return [*piece.inputs, *(one.name for one in self.zeros), *self.state]

    def stand_in(self, piece: Piece, folder: Path) -> StandIn:
        places = self.places(piece)
        inputs = [(one.name, places.index(one.takes), one.dtype) for one in self.inputs]
        return StandIn(piece, self.file, File(str((folder / self.file).absolute())), inputs, self.zeros, self.state)


class Manifest(Struct, frozen=True, kw_only=True):
    """The content of program.json."""

    program: int = FORMAT
    script: str
    named: tuple[str, ...]  # by --module
    opened: tuple[PassedOver, ...]  # the modules that gave way to those that they call
    passed_over: tuple[PassedOver, ...]
    loose_weights: tuple[str, ...]
    files: tuple[ProgramFile, ...]
    caveats: tuple[str, ...] = ()  # of the run on the files


class StagedFile(Struct, frozen=True, kw_only=True):
    """A graph that passed, and how a piece's call is given to it."""

    graph: GraphFile  # packed, under its final name, in a folder of its own
    takes: Sequence[str]  # for each of its inputs
    zeros: Sequence[Zeros] = ()
    state: Sequence[str]
    noise: PairedNoise | None
    cells: Sequence[Cell]
    summary: str
    narrowing: Sequence[str] = ()  # what there is to say of a lower precision
    stays_wide: str = ""  # why it is in float32, though a lower precision was asked for
    tolerance: float = 0  # how far that precision may take a program's tensors


def program_files(run: ProgramRun, staged: Sequence[StagedFile]) -> list[ProgramFile]:
    """`staged` has one entry for each piece."""
    feeders = _feeders(run, staged)
    return [_program_file(*three) for three in zip(run.pieces, staged, feeders, strict=True)]


def _program_file(piece: Piece, staged: StagedFile, feeders: dict[str, dict[str, None]]) -> ProgramFile:
    graph, name, state = staged.graph.facts, staged.graph.path.name, staged.state
    for attribute, output in zip(reversed(state), reversed(graph.outputs), strict=False):
        feeders[attribute] = dict.fromkeys([f"the module's {attribute}", f"{name}:{output}"])
    for zeros in staged.zeros:
        feeders[zeros.name] = {"an empty tensor" if 0 in zeros.shape else "zeros": None}
    inputs = [
        FileInput(name=wanted.name, dtype=wanted.dtype, shape=wanted.shape, takes=taken, fed_by=tuple(feeders[taken]))
        for wanted, taken in zip(graph.inputs, staged.takes, strict=True)
    ]
    return ProgramFile(
        file=name,
        module=piece.module,
        kind=piece.kind,
        form=piece.form,
        calls=piece.calls,
        inputs=tuple(inputs),
        outputs=tuple(graph.outputs),
        state=tuple(state),
        zeros=tuple(staged.zeros),
        tolerance=staged.tolerance,
    )


def read_manifest(folder: Path) -> Manifest | None:
    """Return None if the folder is not one that `export --script` wrote."""
    if not (folder / MANIFEST).is_file():
        return None
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_text(encoding="utf-8-sig"), type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{folder / MANIFEST} is damaged: {error}") from error
    if manifest.program > FORMAT:
        raise UsageError(f"{folder} was written by a newer harness: upgrade this one")
    return manifest


def encoded(manifest: Manifest) -> Mapping[str, bytes]:
    """Return the content of the two files, by their names."""
    return {NOTE: "\n".join(_note(manifest)).encode(), MANIFEST: msgspec.json.format(msgspec.json.encode(manifest))}


def feeding_lines(file: ProgramFile) -> list[str]:
    """Say where each input comes from. Those of a cache's layers share a line."""
    groups: dict[tuple[str, str], list[FileInput]] = collections.defaultdict(list)
    for one in file.inputs:
        sources = ", then ".join(_spoken(source, file.file) for source in one.fed_by) or THE_SCRIPT
        shape = ", ".join("*" if size is None else str(size) for size in one.shape or ())
        groups[_any_layer(one.name), _any_layer(f"{one.dtype} [{shape}] from {sources}")].append(one)
    return [f"`{name}`: {text}" for name, text in groups]


def in_pytorch(manifest: Manifest) -> Iterator[str]:
    """Say what of the script's models no file stands for."""
    for one in manifest.opened:
        yield f"the code of {one.module} itself, as {one.why}"
    for one in manifest.passed_over:
        yield f"{one.module}, as {one.why}"
    if weights := manifest.loose_weights:
        yield f"weights that are in no file: {few(weights, MOST_NAMED)}"


def _note(manifest: Manifest) -> Iterator[str]:
    yield f"{TITLE} {_code(manifest.script)}"
    yield ""
    yield "The script was run on these files, and did what it does in PyTorch. An axis marked `*` is dynamic."
    if manifest.caveats:
        yield from ("", "With these caveats:", "", *(f"- {_code(text)}" for text in manifest.caveats))
    for file in manifest.files:
        yield from ("", f"## {_code(file.file)}{', on a first call' if file.zeros else ''}", "")
        yield f"It stands for {counted(file.calls, 'call')} of {_code(file.module)}, a {_code(file.kind)}. Its inputs:"
        yield from ("", *(f"- {text}" for text in feeding_lines(file)), "")
        yield f"Its outputs: {listed(list(dict.fromkeys(_code(_any_layer(name)) for name in file.outputs)))}."
    if rest := list(in_pytorch(manifest)):
        yield from ("", "## What stays in PyTorch", "", *(f"- {_code(text)}" for text in rest))
    yield ""


def _feeders(run: ProgramRun, staged: Sequence[StagedFile]) -> list[dict[str, dict[str, None]]]:
    """An input is fed by the latest output that holds the same values."""
    made: dict[tuple[object, ...], str] = {}
    found = [collections.defaultdict[str, dict[str, None]](dict) for _ in run.pieces]
    for one in run.calls:
        graph = staged[one.piece].graph
        for name, sketch in zip(run.pieces[one.piece].inputs, one.inputs, strict=False):
            found[one.piece][name][made.get(_content(sketch), THE_SCRIPT)] = None
        for name, sketch in zip(graph.facts.outputs, one.outputs, strict=False):
            if sketch.norm or not sketch.sums:  # zeros may come from anywhere
                made[_content(sketch)] = f"{graph.path.name}:{name}"
    return [*found]


def _content(sketch: Sketch) -> tuple[object, ...]:
    return sketch.dtype, sketch.shape, sketch.exact, tuple(sketch.sums)


def _spoken(source: str, own: str) -> str:
    file, _, output = source.partition(":")
    if not output:
        return source
    return f"its own `{output}` of the call before" if file == own else f"`{output}` of {file}"


def _any_layer(name: str) -> str:
    return re.sub(r"(?<=\.)\d+(?=\.)", "N", name)


def _code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
