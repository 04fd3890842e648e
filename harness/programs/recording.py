"""A program's recording: a folder of ONNX's own test data for each piece, and an index of the calls."""

import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from harness.errors import HarnessError, UsageError
from harness.facts import Feed, File
from harness.facts.programs import INDEX, PassedOver, ProgramRun, Watching
from harness.files import check_writable, is_ours
from harness.graphs.file import reader_role
from harness.programs.captions import captions
from harness.programs.running import Ran, require_calls, run_script, show_output
from harness.programs.script import Script, environment_of
from harness.runner.calls import call, workers
from harness.runner.session import Session

FORMAT = 1
_CLOCKS = {"time", "timeit", "datetime"}
_SIGNATURE = re.compile(r'\A\{\s*"recording": \d+,')


class Limits(Struct, frozen=True):
    calls: int = 100  # of each piece
    size: int = 1 << 30  # of all tensors, in bytes


class RecordedPiece(Struct, frozen=True, kw_only=True):
    folder: str
    module: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    calls: int  # that the program made
    recorded: tuple[int, ...]  # for each test_data_set_N, the number of its call among all the program's, from 0


class Index(Struct, frozen=True, kw_only=True):
    """The content of recording.json."""

    recording: int = FORMAT
    script: str
    pieces: tuple[RecordedPiece, ...]
    passed_over: tuple[PassedOver, ...]
    printed: str
    captions: tuple[str, ...] = ()  # the fixed texts of the script's that it printed
    reads_clock: bool = False


class Tensors(NamedTuple):
    """Those of one call, by name."""

    inputs: Mapping[str, Feed]
    outputs: Mapping[str, Feed]


def watched_whole(session: Session, script: Script, limits: Limits, named: Sequence[str] = ()) -> Ran:
    """Run the script once, as it is, and save the tensors of its calls."""
    watching = Watching(
        module_names(named), sees_sessions=True, most_saved_calls=limits.calls, most_saved_bytes=limits.size
    )
    environment = environment_of(session, script)
    ran = run_script(session, environment, script, watching, f"running {script.name}", is_private=False)
    show_output(ran)
    require_calls(ran, "torch module or ONNX Runtime session")
    return ran


def record(session: Session, script: Script, out: Path, limits: Limits, named: Sequence[str] = ()) -> Index:
    """An earlier recording at `out` is replaced whole, and only once the new one is."""
    _check_destination(out)
    ran = watched_whole(session, script, limits, named)
    _check_destination(out)  # the script may have written there
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".harness-", dir=out.absolute().parent) as staging:
        index = index_of(ran, named)
        if not any(piece.recorded for piece in index.pieces):
            raise UsageError(f"no call of {script.name} could be recorded: {'; '.join(left_out(index))}")
        _write(session, ran, index, Path(staging, "new"))
        out.mkdir(exist_ok=True)
        for old in list(out.iterdir()):
            shutil.move(old, Path(staging, f"old-{old.name}"))
        for new in sorted(Path(staging, "new").iterdir(), key=lambda path: path.name == INDEX):
            shutil.move(new, out / new.name)
    return index


def module_names(named: Sequence[str]) -> list[str]:
    """The others of --module are the files of sessions."""
    return [name for name in named if not name.endswith((".onnx", ".ort"))]


def index_of(ran: Ran, named: Sequence[str]) -> Index:
    facts, files, pieces = ran.facts, set(named) - set(module_names(named)), []
    passed_over = [*(dataclasses.replace(one, is_unseen=True) for one in facts.uncarried), *facts.passed_over]
    for number, piece in enumerate(facts.pieces):
        if piece.graph and files and piece.module not in files:
            passed_over.append(PassedOver(piece.module, "--module does not name it"))
            continue
        pieces.append(
            RecordedPiece(
                folder=piece.name,
                module=piece.module,
                kind=piece.kind,
                inputs=tuple(name for at, name in enumerate(piece.inputs) if at not in piece.constants),
                outputs=tuple(piece.outputs),
                calls=piece.calls,
                recorded=tuple(saved_calls(facts, number)),
            )
        )
    return Index(
        script=ran.script.path.name,
        pieces=tuple(pieces),
        passed_over=tuple(passed_over),
        printed=facts.printed,
        captions=captions(ran.script, facts.printed),
        reads_clock=bool(_CLOCKS & ran.script.imports()),
    )


def tensors_of(ran: Ran, number: int) -> Tensors:
    made = ran.facts.calls[number]
    piece = ran.facts.pieces[made.piece]
    inputs = enumerate(zip(piece.inputs, made.saved_inputs or (), strict=True))
    outputs = zip(piece.outputs, made.saved_outputs or (), strict=False)
    return Tensors(
        {name: Feed.of(tensor, ran.tensors) for at, (name, tensor) in inputs if at not in piece.constants},
        {name: Feed.of(tensor, ran.tensors) for name, tensor in outputs},
    )


def write_calls(session: Session, calls: Sequence[Tensors], folder: Path) -> None:
    """Write a test_data_set_N for each."""
    files = {
        f"test_data_set_{number}/{side}_{at}.pb": named
        for number, made in enumerate(calls)
        for side, tensors in (("input", made.inputs), ("output", made.outputs))
        for at, named in enumerate(tensors.items())
    }
    writing = call(workers.programs.recording.write, File(str(folder.absolute())), files)
    if not (written := session.job(reader_role(session), writing)).value:
        raise HarnessError(f"the recording could not be written: {written.detail}")


def _write(session: Session, ran: Ran, index: Index, folder: Path) -> None:
    folder.mkdir()
    for piece in index.pieces:
        write_calls(session, [tensors_of(ran, number) for number in piece.recorded], folder / piece.folder)
    (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))


def saved_calls(facts: ProgramRun, piece: int) -> list[int]:
    if facts.pieces[piece].module in (one.module for one in facts.uncarried):
        return []
    return [at for at, made in enumerate(facts.calls) if made.piece == piece and made.saved_outputs]


def read_index(folder: Path) -> Index | None:
    """Return None if the folder is not a whole program's recording."""
    if not (folder / INDEX).is_file():
        return None
    try:
        index = msgspec.json.decode((folder / INDEX).read_text(encoding="utf-8-sig"), type=Index)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{folder / INDEX} is damaged: {error}") from error
    if index.recording > FORMAT:
        raise UsageError(f"{folder} was recorded by a newer harness: upgrade this one")
    if not all(re.fullmatch(r"\w[\w.-]*", piece.folder) for piece in index.pieces):
        raise UsageError(f"{folder / INDEX} is damaged: it names a folder outside the recording")
    return index


def left_out(index: Index) -> Iterator[str]:
    for piece in index.pieces:
        is_explained = any(one.module == piece.module and one.is_unseen for one in index.passed_over)
        if (missing := piece.calls - len(piece.recorded)) and not is_explained:
            yield f"{missing:,} of the {piece.calls:,} calls of {piece.folder}, past --max-calls or --max-size"
    for one in index.passed_over:
        yield f"{one.module}, as {one.why}"


def _check_destination(out: Path) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise UsageError(f"--out {out} is a file: give a folder")
    check_writable(out)
    index = read_index(out) if is_ours(out / INDEX, _SIGNATURE) else None
    ours = {INDEX, *(piece.folder for piece in index.pieces)} if index else set()
    for path in out.rglob("*") if out.is_dir() else ():
        top, *rest = path.relative_to(out).parts
        if top not in ours or not re.fullmatch(r"(test_data_set_\d+(/(in|out)put_\d+\.pb)?)?", "/".join(rest)):
            raise UsageError(f"--out {out} holds {path.relative_to(out)}, which no recording does: give another")
