"""The runs that measure how far rounding may move an answer, and what they found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Feed, SavedTensor


@dataclass(frozen=True)
class Doubt:
    """A runtime's answer to one input, which is not plainly close. It tells the runs with noise when they may stop."""

    actual: Sequence[Feed | None]  # for each output that is in doubt
    relative: Sequence[float]  # for each output: the share of an element by which it may differ in any case
    spreads: float  # and by how many of its spreads
    so_far: Sequence[Feed] = ()  # the spreads of the runs that were made before
    runs: int = 0  # how many those were


@dataclass(frozen=True)
class Noise:
    """Which other eager runs to make."""

    runs: int = 0  # with last-bit noise
    wide: bool = False  # and one in float64
    lowest_first: bool = False  # all with ties in the order that ONNX asks for
    other_choices: bool = False  # in place of those: runs that choose otherwise where torch leaves it open
    precision: str | None = None  # the dtype whose last bits the noise is in, if it is not each tensor's own
    half_sums: bool = False  # products of float16 are added up in float16
    doubts: Sequence[Doubt] = ()  # one for each input. Then `runs` is only the most that it gets


@dataclass(frozen=True)
class Spread:
    """For each output of one example, how far other eager runs moved each element."""

    spreads: Sequence[SavedTensor] = ()
    reshaped: Sequence[bool] = ()
    step: float = 0.0  # of the model's last quantisation
    leaves_choices: bool = True  # the runs met an operator whose result torch leaves partly open
    lowest_first: Sequence[SavedTensor] = ()  # under other choices: the outputs with ties in ONNX's order
    lost: str = ""  # why some of the noise is missing, so that the spreads may be too narrow
    runs: int = 0  # with noise, in all
