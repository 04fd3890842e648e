"""A program's recording: a folder of ONNX's own test data for each piece, and an index of the calls."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.errors import HarnessError, UsageError
from harness.facts import Feed, File
from harness.facts.programs import PassedOver, ProgramRun, Watching
from harness.files import check_writable, is_ours
from harness.graphs.file import reader_role
from harness.programs.running import Ran, require_calls, run_script, show_output
from harness.programs.script import Script, environment_of
from harness.runner.calls import call, workers
from harness.runner.session import Session

INDEX = "recording.json"
FORMAT = 1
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


def watched_whole(session: Session, script: Script, limits: Limits, named: Sequence[str] = ()) -> Ran:
    """Run the script once, as it is, and save the tensors of its calls."""
    watching = Watching(named, sees_sessions=True, most_saved_calls=limits.calls, most_saved_bytes=limits.size)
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
        index = write(session, ran, Path(staging, "new"))
        if not any(piece.recorded for piece in index.pieces):
            raise UsageError(f"no call of {script.name} could be recorded: {'; '.join(left_out(index))}")
        out.mkdir(exist_ok=True)
        for old in list(out.iterdir()):
            shutil.move(old, Path(staging, f"old-{old.name}"))
        for new in sorted(Path(staging, "new").iterdir(), key=lambda path: path.name == INDEX):
            shutil.move(new, out / new.name)
    return index


def write(session: Session, ran: Ran, folder: Path) -> Index:
    facts, files, pieces = ran.facts, dict[str, tuple[str, Feed]](), []
    for number, piece in enumerate(facts.pieces):
        recorded = saved_calls(facts, number)
        kept = [at for at in range(len(piece.inputs)) if at not in piece.constants]
        for data_set, made in enumerate(facts.calls[at] for at in recorded):
            inputs = [(piece.inputs[at], (made.saved_inputs or ())[at]) for at in kept]
            for side, named in (
                ("input", inputs),
                ("output", zip(piece.outputs, made.saved_outputs or (), strict=False)),
            ):
                for at, (name, tensor) in enumerate(named):
                    files[f"{piece.name}/test_data_set_{data_set}/{side}_{at}.pb"] = name, Feed.of(tensor, ran.tensors)
        pieces.append(
            RecordedPiece(
                folder=piece.name,
                module=piece.module,
                kind=piece.kind,
                inputs=tuple(piece.inputs[at] for at in kept),
                outputs=tuple(piece.outputs),
                calls=piece.calls,
                recorded=tuple(recorded),
            )
        )
    folder.mkdir(parents=True, exist_ok=True)
    written = session.job(
        reader_role(session), call(workers.programs.recording.write, File(str(folder.absolute())), files)
    )
    if not written.value:
        raise HarnessError(f"the recording could not be written: {written.detail}")
    passed_over = (*facts.uncarried, *facts.passed_over)
    index = Index(script=ran.script.path.name, pieces=tuple(pieces), passed_over=passed_over, printed=facts.printed)
    (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))
    return index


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
    return index


def left_out(index: Index) -> Iterator[str]:
    for piece in index.pieces:
        if missing := piece.calls - len(piece.recorded):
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
