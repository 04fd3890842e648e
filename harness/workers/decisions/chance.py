"""The lines at which a model draws from Python's or numpy's generators. A graph holds the first draw for good."""

from __future__ import annotations

import contextlib
import gc
import random
import sys
from types import FrameType
from typing import Any, Iterator, Sequence

import numpy as np

from harness.workers.decisions import lines
from harness.workers.decisions.lines import Line
from harness.workers.intercept import operators
from harness.workers.model.subject import Subject

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def lines_that_draw(subject: Subject, values: Sequence[Any]) -> list[Line]:
    subject.renew()
    held = [
        one for one in gc.get_objects() if issubclass(type(one), _GENERATORS) and type(one) is not random.SystemRandom
    ]
    found: list[Line] = []
    drew: list[bool] = []

    def states() -> list[Any]:
        return list(map(_state, [random, np.random, *held]))

    def unseeded(call: operators.TorchCall) -> Any:
        frame = lines.models_frame()
        found.extend([Line.of(frame)] if frame and call.argument(0, "seed", None) is None else [])
        return call.make()

    @contextlib.contextmanager
    def at_all(_: object) -> Iterator[None]:
        before = states()
        with operators.replaced([(np.random, "default_rng", "default_rng")], unseeded):
            yield
        drew.append(states() != before)

    @contextlib.contextmanager
    def line_by_line(_: object) -> Iterator[None]:
        last: list[Any] = [states(), None]

        def stepped(frame: FrameType, event: str, argument: Any) -> Any:
            if not lines.is_watched(frame.f_code.co_filename):
                return None
            now = states()
            found.extend([last[1]] if now != last[0] and last[1] else [])
            running: FrameType | None = frame.f_back if event == "return" else frame
            while running and not lines.is_watched(running.f_code.co_filename):
                running = running.f_back
            last[:] = now, running and Line.of(running)
            return stepped

        before = sys.gettrace()
        sys.settrace(stepped)
        try:
            yield
        finally:
            sys.settrace(before)

    subject.call(values, within=at_all)
    if drew[0]:
        subject.call(values, within=line_by_line)
    return list(dict.fromkeys(found))


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if hasattr(generator, "getstate"):
        return generator.getstate()
    _, keys, position, *rest = generator.get_state()
    return keys.tobytes(), position, rest
