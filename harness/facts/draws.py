"""The records of a random model: its draws, the graph's random nodes, and the noise that both are given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

PERIOD = 65521  # of the shared noise. It is a prime, so that the noise does not repeat in step with any axis
STARTS = "harness.noise_starts"  # the last input of a graph's copy: for each random node, where its noise starts
_NEXT_SEED, _NEXT_DRAW = 17389, 40493  # how far apart their noises start
NORMAL, UNIFORM, CATEGORICAL = "normal", "uniform", "categorical"  # the kinds of noise that ONNX can draw


@dataclass(frozen=True)
class SharedNoise:
    """The noise of one call of a model. Element i of a draw is entry `start + i` of a fixed table that wraps around."""

    seed: int = 0
    starts: Sequence[int | None] = ()  # of the first draws, in place of the seed's. None leaves one to torch
    mirrored: bool = False  # an exponential draw is -log(u), and not -log(1 - u). Exporters have written both

    def start(self, draw: int) -> int | None:
        """Draws are numbered from 0, in the order in which eager makes them."""
        return self.starts[draw] if draw < len(self.starts) else (self.seed * _NEXT_SEED + draw * _NEXT_DRAW) % PERIOD


@dataclass(frozen=True)
class PairedNoise:
    """Both sides of the shared noise."""

    eager: SharedNoise
    starts: Sequence[int]  # of the random nodes of a graph's copy

    def of_call(self, number: int) -> PairedNoise:
        """Return other noise for each call."""
        shift = number * _NEXT_SEED
        starts = [None if start is None else (start + shift) % PERIOD for start in self.eager.starts]
        eager = SharedNoise(self.eager.seed + number, starts, self.eager.mirrored)
        return PairedNoise(eager, [(start + shift) % PERIOD for start in self.starts])


@dataclass(frozen=True)
class Draw:
    """A call in which eager took random numbers."""

    operator: str  # empty for a draw from Python's or numpy's generators
    kind: str | None  # of the noise that it is made of. None if it cannot be given shared noise
    size: int
    source: str  # "file.py:LINE"
    code: str
    matters: bool = True  # to the outputs of some example


@dataclass(frozen=True)
class RandomNode:
    operator: str
    kind: str
    centre: float = 0  # its `mean` or its `low`
    width: float = 1  # its `scale`, or the distance to its `high`


@dataclass(frozen=True)
class RandomNodes:
    shared: Sequence[RandomNode]  # that the copy has shared noise for, in the graph's order
    others: int  # that stay random in it, or may: a Dropout, and those in the body of a Loop or an If
