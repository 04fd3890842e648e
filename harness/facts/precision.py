"""What crosses between the search for a smaller file and its jobs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from harness.facts import Feed, File

FLOAT16, DYNAMIC, STATIC = "float16", "dynamic", "static"  # the methods. The last two give int8


@dataclass(frozen=True)
class GraphNode:
    name: str
    operator: str
    module: str  # the submodule that it comes of, where dynamo says
    reads: Sequence[str]
    gives: Sequence[str]
    can_narrow: bool
    weights: Mapping[str, int]  # the float32 ones that it reads, and their bytes


@dataclass(frozen=True)
class Prepared:
    """A float32 graph in which every node has a name of its own, and every constant is a weight."""

    method: str
    nodes: Sequence[GraphNode]  # of the main graph, in order
    unconverted: Sequence[str]  # the nodes that the converter leaves wide. For int8, only those with many weights
    angles: Sequence[str]  # the nodes that make sines and cosines of integers, such as positions


@dataclass(frozen=True)
class Conversion:
    method: str
    wide: Sequence[str] = ()  # the nodes that stay in float32
    stored: Sequence[str] = ()  # those of them whose matrices are stored in int8 all the same
    calibration: Sequence[Mapping[str, Feed]] = ()
    ranges: File | None = None  # where the first conversion leaves what calibration found, for the later ones


@dataclass(frozen=True)
class Focus:
    """The part of an output that is too far off."""

    output: int
    axis: int | None = None
    runs: Sequence[Sequence[int]] = ()  # the first and last index of each run of channels along that axis


@dataclass(frozen=True)
class Sensitivities:
    """Errors are noise over signal, in energy. Nodes come the worst first."""

    together: float
    nodes: Sequence[str]
    errors: Sequence[float]  # if each alone is narrow
    measured: int  # how many were tried alone. The others have their share of a group's error
