"""What the jobs that run a model or a graph on its own state are given, and what they observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Carried, Failure, Feed, SavedTensor


@dataclass(frozen=True)
class Shake:
    """Last-bit noise in the floats that each step is fed."""

    seed: int
    is_biased: bool = False  # it is smaller, and always goes the same way


@dataclass(frozen=True)
class Plan:
    """One stream. Steps count from 1. The first frame gives its state, and each frame the other inputs.

    It is made of passages, each about as long as all before it, so that what is kept grows with the logarithm of its
    length.
    """

    frames: Sequence[Sequence[Feed]]
    ends: Sequence[int] = (1,)  # the last step of each passage
    steps: int = 1
    carried: Sequence[Carried] = ()
    counting: Sequence[int] = ()  # the inputs that hold positions, and count on from the first frame's
    halved: Sequence[int] = ()  # the carried inputs that are rounded to float16 between steps
    quiet: Sequence[Sequence[Feed]] = ()  # the frames of every second passage. With any, frames come in no order
    seconds: float | None = None  # no passage is begun that would end after this
    shake: Shake | None = None
    identity: None = None

    def frame(self, step: int, passage: int) -> Sequence[Feed]:
        if not self.quiet:
            return self.frames[(step - 1) % len(self.frames)]
        frames = self.quiet if passage % 2 else self.frames
        return frames[((step - 1) ** 2 * 2654435761 >> 16) % len(frames)]


@dataclass(frozen=True)
class Glimpse:
    """Some evenly spaced elements of each output of one step."""

    step: int
    shapes: Sequence[tuple[int, ...] | None]  # None for an output that a file lacks
    counts: Sequence[int]  # how many of the values are each output's
    values: SavedTensor  # as float64


@dataclass(frozen=True)
class WholeStep:
    step: int
    passage: int
    inputs: Sequence[SavedTensor]
    outputs: Sequence[SavedTensor | None]  # empty if it failed


@dataclass(frozen=True)
class Trace:
    """What came of one plan."""

    steps: int  # that gave an answer
    glimpses: Sequence[Sequence[Glimpse]]  # for each passage
    whole: Sequence[WholeStep]  # the last of each passage, and the one that failed
    failure: Failure | None = None
    diverged: bool = False  # its state left the finite numbers
