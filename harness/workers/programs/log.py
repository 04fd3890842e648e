"""The calls that a script has made so far, of modules and of sessions alike."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import sys
import threading
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from harness import wire
from harness.facts import SavedTensor
from harness.facts.programs import PRINTED, TENSORS, PassedOver, ProgramCall, ProgramRun, Sketch, Watching
from harness.workers.process import failures, tensors
from harness.workers.programs.sketching import sketch

MOST_PIECES = 32
MOST_CALLS = 20_000  # that are sketched
MOST_SKETCHES = 400_000
MOST_PRINTED = 4 << 20  # bytes


class ObstacleError(failures.RefusedError):
    """It ends the script, and no `except Exception` of the script's hides it."""


class Value(NamedTuple):
    """An input or an output of a call."""

    array: Any  # with any bfloat16 widened
    dtype: str
    save: Callable[[], SavedTensor]


class Log:
    def __init__(self, watching: Watching, folder: str) -> None:
        self.watching, self._folder, self._pid = watching, folder, os.getpid()
        self.calls: list[ProgramCall] = []
        self.counts: list[int] = []  # of each piece's calls
        self.names: list[str] = []
        self.passed_over: dict[str, PassedOver] = {}
        self.obstacle = self.at_fault = ""
        self._lock, self._inside = threading.RLock(), threading.local()
        self._saved_bytes = self._sketches = 0
        self._muted: list[tuple[int, int]] = []  # where in the output the pieces printed
        self._reference = ProgramRun()
        if watching.reference:
            with open(watching.reference, encoding="utf-8") as stream:
                self._reference = wire.unpacked(json.load(stream))
        self.tensors = os.path.join(folder, TENSORS)
        os.makedirs(self.tensors, exist_ok=True)

    @property
    def is_listening(self) -> bool:
        """It ignores what a piece does inside, and whatever happens in a fork."""
        return not getattr(self._inside, "is_inside", False) and os.getpid() == self._pid

    @property
    def count(self) -> int:
        return sum(self.counts)

    @contextlib.contextmanager
    def inside_a_piece(self) -> Iterator[None]:
        """Threads take turns. What a piece prints is no part of the script's result, since no file prints."""
        with self._lock:
            self._inside.is_inside, start = True, _printed_so_far()
            try:
                yield
            finally:
                self._inside.is_inside, end = False, _printed_so_far()
                if end > start:
                    self._muted.append((start, end))

    def new_piece(self, wanted_name: str) -> int:
        if len(self.names) == MOST_PIECES:
            raise self.stopped(
                f"it makes more than {MOST_PIECES} kinds of call, counting each module and each form of its arguments. "
                "Name the modules to take with --module"
            )
        stem = re.sub(r"[^\w.-]+", "_", wanted_name, flags=re.ASCII).strip("._-")[:80] or "model"
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        self.names.append(next(name for name in names if name.lower() not in map(str.lower, self.names)))
        self.counts.append(0)
        return len(self.names) - 1

    def pass_over(self, module: str, why: str) -> None:
        self.passed_over.setdefault(module, PassedOver(module, why))

    def stopped(self, obstacle: str, at_fault: str = "") -> ObstacleError:
        if not self.obstacle:
            self.obstacle, self.at_fault = obstacle, at_fault
        return ObstacleError(obstacle)

    def expected(self, piece: int) -> Sequence[Sketch]:
        """Return the outputs of the reference's call that the next one stands for, if there is one."""
        calls = self._reference.calls[self.count : self.count + 1]
        is_same = calls and self._reference.pieces[calls[0].piece].name == self.names[piece]
        return calls[0].outputs if is_same else ()

    def begin(self, piece: int, inputs: Sequence[Value]) -> Callable[[Sequence[Value]], None]:
        """Note the inputs before the call can change them. Return what to give its outputs to."""
        is_sketched = len(self.calls) == self.count < MOST_CALLS and self._sketches < MOST_SKETCHES
        sketches = [sketch(value.array, value.dtype) for value in inputs if is_sketched]
        is_wanted = is_sketched and self.counts[piece] < self.watching.most_saved_calls
        saved_inputs = self._saved(inputs) if is_wanted else None

        def end(outputs: Sequence[Value]) -> None:
            if is_sketched:
                places = itertools.chain((one.places for one in self.expected(piece)), itertools.repeat(None))
                results = [sketch(value.array, value.dtype, its) for value, its in zip(outputs, places)]
                saved_outputs = None if saved_inputs is None else self._saved(outputs)
                whole = (None, None) if saved_outputs is None else (saved_inputs, saved_outputs)
                self.calls.append(ProgramCall(piece, sketches, results, _users_line(), *whole))
                self._sketches += len(sketches) + len(results)
            self.counts[piece] += 1

        return end

    def printed(self) -> str:
        _printed_so_far()
        with open(os.path.join(self._folder, PRINTED), "rb") as stream:
            content = stream.read()
        edges = [0, *itertools.chain(*self._muted), len(content)]
        kept = b"".join(content[start:end] for start, end in zip(edges[::2], edges[1::2]))
        if len(kept) > MOST_PRINTED:
            self.stopped(f"it prints more than the limit of {MOST_PRINTED >> 20} MB")
        return kept[:MOST_PRINTED].decode("utf-8", "replace")

    def _saved(self, values: Sequence[Value]) -> list[SavedTensor] | None:
        size = sum(value.array.nbytes for value in values)
        if self._saved_bytes + size > self.watching.most_saved_bytes:
            return None
        self._saved_bytes += size
        with tensors.written_to(self.tensors):
            return [value.save() for value in values]


def users_frames() -> Iterator[Any]:
    """Yield the frames of the user's code that are under way, the innermost first."""
    frame: Any = sys._getframe()
    while frame:
        if failures.is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def _users_line() -> str:
    return next((f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" for frame in users_frames()), "")


def _printed_so_far() -> int:
    with contextlib.suppress(ValueError):  # the script has closed it
        sys.__stdout__.flush()  # type: ignore[union-attr]
    return os.fstat(1).st_size
