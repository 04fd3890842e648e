"""A program's recorded calls, whether it has just run or was recorded earlier."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from harness.comparing.references import reference_role
from harness.errors import UsageError
from harness.facts import Feed
from harness.facts.programs import INDEX, Watching
from harness.flags import Named
from harness.models.catalogue import relative, users_file
from harness.programs.calls import agreement, tolerance_of
from harness.programs.recording import Index, Limits, index_of, module_names, read_index, tensors_of, watched_whole
from harness.programs.running import Ran, run_script
from harness.programs.script import Script
from harness.runner.calls import call, workers
from harness.runner.session import Session


class Following(Struct, frozen=True):
    """How the scripts of a comparison are run."""

    arguments: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    limits: Limits = Limits(calls=1000)


class RecordedCall(Struct, frozen=True, kw_only=True):
    number: int  # among all the program's, from 0
    piece: str
    module: str
    inputs: Mapping[str, Feed]
    outputs: Mapping[str, Feed]
    source: str = ""
    whole: "RecordedCall | None" = None  # if this is one row of a batched call
    row: int = 0

    @property
    def shown(self) -> str:
        row = f"row {self.row + 1} of " if self.whole else ""
        return f"{row}call {self.number + 1} ({self.module}{self.source and f', at {self.source}'})"


class Program(Struct, frozen=True, kw_only=True):
    shown: str
    index: Index
    calls: Sequence[RecordedCall]  # in their order
    graphs: Mapping[str, Path] = {}  # the file of each piece that is a session
    ran: Ran | None = None


def is_program(path: Path) -> bool:
    return is_script(path) or (path / INDEX).is_file()


def is_script(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not path.is_dir()


def program_at(session: Session, path: Path, following: Following) -> Program:
    found = _of_script(session, path, following) if is_script(path) else _of_recording(session, path)
    if not found.calls:
        why = "; ".join(f"{one.module}, as {one.why}" for one in found.index.passed_over)
        raise UsageError(f"no call of {found.shown} was recorded: {why or 'its tensors are past --max-size'}")
    return found


def printed_again(session: Session, program: Program, following: Following) -> str | None:
    """Run a script once more, with other clocks. Return what it prints, if it makes the same calls as before."""
    if (ran := program.ran) is None:
        return None
    watching = Watching(module_names(following.modules), sees_sessions=True, skews_clocks=True)
    title = f"running {program.shown} again, to find its timings"
    again = run_script(session, ran.role.environment, ran.script, watching, title, is_private=True)
    if again.trouble or agreement(ran.facts, again.facts, tolerance_of(ran.facts)).parting:
        return None
    return again.facts.printed


def _of_script(session: Session, path: Path, following: Following) -> Program:
    ran = watched_whole(session, Script.at(path, following.arguments), following.limits, following.modules)
    index, calls = index_of(ran, following.modules), []
    for piece in index.pieces:
        for number in piece.recorded:
            inputs, outputs = tensors_of(ran, number)
            source = ran.facts.calls[number].source
            calls.append(
                RecordedCall(
                    number=number,
                    piece=piece.folder,
                    module=piece.module,
                    inputs=inputs,
                    outputs=outputs,
                    source=source,
                )
            )
    graphs = {piece.name: Path(piece.graph) for piece in ran.facts.pieces if piece.graph}
    return Program(shown=relative(path), index=index, calls=_in_order(calls), graphs=graphs, ran=ran)


def _of_recording(session: Session, path: Path) -> Program:
    index, calls = read_index(path), []
    assert index is not None
    for piece in index.pieces:
        if not piece.recorded:
            continue
        source = users_file(Named(path / piece.folder))
        if not Path(source.path).is_dir():
            raise UsageError(f"{source.shown} is missing, though {INDEX} lists it")
        read = session.job(reference_role(session), call(workers.comparing.answering.whole_recording, source, source))
        if read.value is None:
            raise UsageError(read.detail)
        held = [(len(one.inputs), len(one.outputs)) for one in read.value]
        if held != [(len(piece.inputs), len(piece.outputs))] * len(piece.recorded):
            raise UsageError(f"{source.shown} does not hold the calls that {INDEX} lists")
        for number, example in zip(piece.recorded, read.value, strict=True):
            inputs, outputs = (
                {name: Feed.of(tensor, read.folder) for name, tensor in zip(names, saved, strict=True)}
                for names, saved in ((piece.inputs, example.inputs), (piece.outputs, example.outputs))
            )
            calls.append(
                RecordedCall(number=number, piece=piece.folder, module=piece.module, inputs=inputs, outputs=outputs)
            )
    return Program(shown=relative(path), index=index, calls=_in_order(calls))


def _in_order(calls: Sequence[RecordedCall]) -> list[RecordedCall]:
    return sorted(calls, key=lambda made: made.number)
