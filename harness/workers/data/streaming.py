"""Handing the answers to a data set over in chunks, while one long job goes on with the next."""

from __future__ import annotations

import itertools
import json
import os
import signal
import time
from typing import Callable, Iterable, Iterator

from harness import wire
from harness.facts import Example
from harness.facts.data import READY, STOP, TAKEN, Answered, Pace
from harness.workers.process import jobs, tensors

MOST_INPUTS, MOST_BYTES = 256, 128 << 20  # of one chunk
SHARE_OF_DEADLINE = 1 / 30  # that a chunk may take here, so that a much slower runtime still gets through it
AHEAD = 2  # chunks that may wait for the controller


def stream(questions: Iterable[tuple[str, Callable[[], Example]]], pace: Pace) -> bool:
    """Each question is an input's name, and what answers it. Return whether all were answered."""
    remaining = iter(questions)
    for number in itertools.count():
        while number > AHEAD and not os.path.exists(os.path.join(pace.folder, f"{TAKEN} {number - AHEAD - 1}")):
            if _is_stopped(pace):
                return False
            time.sleep(0.01)
        folder = os.path.join(pace.folder, str(number))
        os.mkdir(folder)
        with tensors.written_to(folder):
            chunk = _chunk(remaining, pace)
        if not chunk or _is_stopped(pace):
            break
        jobs.write_whole(os.path.join(folder, READY), json.dumps(wire.packed(chunk)).encode())
    return not _is_stopped(pace)


def _chunk(questions: Iterator[tuple[str, Callable[[], Example]]], pace: Pace) -> list[Answered]:
    chunk: list[Answered] = []
    size, deadline = 0, time.monotonic() + pace.seconds * SHARE_OF_DEADLINE
    _set_alarm(pace.seconds)
    for name, answer in questions:
        jobs.enter_stage("eager", about=name)
        started = time.monotonic()
        call = answer()
        chunk.append(Answered(name, call, time.monotonic() - started))
        size += sum(os.path.getsize(tensors.path_of(tensor)) for tensor in (*call.inputs, *call.outputs))
        if len(chunk) == MOST_INPUTS or size > MOST_BYTES or time.monotonic() > deadline or _is_stopped(pace):
            break
        _set_alarm(pace.seconds)
    _set_alarm(0)
    return chunk


def _is_stopped(pace: Pace) -> bool:
    return os.path.exists(os.path.join(pace.folder, STOP))


def _set_alarm(seconds: float) -> None:
    """The job as a whole has no deadline, so each input gets its own. Windows has no alarm."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)
