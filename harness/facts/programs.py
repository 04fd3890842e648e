"""What a run of an inference script is told, and what it shows.

A piece is what one file stands for: the calls of one module that have one form, or the calls of one ORT session.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure, File, SavedTensor
from harness.facts.draws import PairedNoise

PRINTED = "printed.txt"  # the script's standard output, in the folder of its run
RUN = "run.json"  # there too: its ProgramRun
TENSORS = "tensors"  # and the folder of the tensors that it saved
INDEX = "recording.json"  # in a whole program's recording


@dataclass(frozen=True)
class Sketch:
    """A few numbers that stand for a tensor, by which two runs of any length can be compared."""

    dtype: str
    shape: tuple[int, ...]
    exact: str  # a digest of what rounding cannot change: all of an integer tensor, and where floats are not finite
    norm: float = 0.0
    sums: Sequence[float] = ()  # with random signs, so that their distance estimates that of two tensors
    places: Sequence[int] = ()  # of the elements that a choice is likeliest to rest on
    values: Sequence[float] = ()  # at those places


@dataclass(frozen=True)
class ProgramCall:
    piece: int
    inputs: Sequence[Sketch]
    outputs: Sequence[Sketch]
    source: str  # the script's line that led to it, as "file.py:LINE"
    saved_inputs: Sequence[SavedTensor] | None = None  # None unless the call was recorded whole
    saved_outputs: Sequence[SavedTensor] | None = None


@dataclass(frozen=True)
class Piece:
    name: str  # of its file or its folder
    module: str  # as the script reaches it, such as "model.encoder". For a session, the name of its file
    kind: str  # the module's class, or "InferenceSession"
    form: str  # a digest of all that its calls have in common
    inputs: Sequence[str]  # one for each of a call's
    outputs: Sequence[str]
    calls: int
    constants: Sequence[int] = ()  # the inputs that are one Python number in every call, and so no input of a file
    examples: Sequence[int] = ()  # the numbers of the program's calls that are held as its examples
    is_training: bool = False
    is_autocast: bool = False
    draws: bool = False  # it takes random numbers
    graph: str | None = None  # of a session: where a copy of its file is, or the file itself


@dataclass(frozen=True)
class Zeros:
    """What a file is fed for an input that a call lacks."""

    name: str
    dtype: str
    shape: Sequence[int | tuple[str, int]]  # each a size, or an input and one of its axes


@dataclass(frozen=True)
class Joinable:
    """Two pieces that one file may serve: a module's first call, and the later ones that add a cache or a state."""

    first: int
    later: int
    zeros: Sequence[Zeros]


@dataclass(frozen=True)
class PassedOver:
    """A module or a session that was called, and is no piece."""

    module: str
    why: str
    is_unseen: bool = False  # nor is anything that it calls


@dataclass(frozen=True)
class WrittenFile:
    path: str  # as the script knows it
    digest: str
    text: str | None  # None unless it is short text
    arrays: Sequence[Sketch] | None  # of a numpy file, a sound or a picture


@dataclass(frozen=True)
class ProgramRun:
    pieces: Sequence[Piece] = ()
    calls: Sequence[ProgramCall] = ()  # the first of them, up to a limit
    joinable: Sequence[Joinable] = ()  # each is held too, under the numbers that follow those of the pieces
    passed_over: Sequence[PassedOver] = ()
    uncarried: Sequence[PassedOver] = ()  # pieces whose result turned out to be nothing that a graph returns
    openable: Sequence[str] = ()  # the modules that call other models, or that have no weights
    loose_weights: Sequence[str] = ()  # of the script's models, and in no piece
    printed: str = ""  # outside the pieces
    written: Sequence[WrittenFile] = ()
    failure: Failure | None = None  # that ended the script
    code: int | None = 0  # its exit status. None if it passed its deadline
    obstacle: str = ""  # why the harness could not follow the script or stand in for a call
    at_fault: str = ""  # the file that failed, if that is the obstacle
    is_private: bool = False  # it ran in a private view of the file system

    @property
    def count(self) -> int:
        return sum(piece.calls for piece in self.pieces)


@dataclass(frozen=True)
class StandIn:
    """A file in the place of a piece."""

    piece: Piece
    file: str  # its name
    graph: File
    inputs: Sequence[tuple[str, int, str | None]]  # name, place among the call's, the zeros and the state, dtype
    zeros: Sequence[Zeros] = ()
    state: Sequence[str] = ()  # the module's attributes that the file takes after its inputs, and returns last
    noise: PairedNoise | None = None  # if `graph` is a copy of the file that takes shared noise


@dataclass(frozen=True)
class Watching:
    """What to do with a script's calls."""

    named: Sequence[str] = ()  # the only modules to take, if there are any
    opened: Sequence[str] = ()  # the modules to pass over for those that they call
    sees_sessions: bool = False
    most_saved_calls: int = 0  # of each piece
    most_saved_bytes: int = 0  # of all
    holds: bool = False  # the modules are kept in a snapshot, with some calls as examples
    exporters: Sequence[str] = ()  # that the snapshot warms
    wanted_examples: Sequence[int] = ()
    shares_noise: bool = False  # the pieces leave torch's generator as it was, and take their stand-ins' noise
    skews_clocks: bool = False
    reference: str | None = None  # the RUN of an earlier run, at whose places the outputs are sketched
    stand_ins: Sequence[StandIn] = ()
    socket: str = ""  # at which a runtime runs their graphs. Without one, the modules themselves answer
    in_pytorch: Sequence[str] = ()  # the names of the pieces whose modules answer even with one
    steers: bool = False  # the values at the reference's places are made the reference's
