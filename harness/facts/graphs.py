"""What an ONNX file holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from harness.facts import Failure

READS_NO_VALUE = ("Shape", "Size")  # operators whose result follows from their input's shape alone
RANDOM_PREFIXES = ("Random", "Bernoulli", "Multinomial")  # of the operators that always draw


@dataclass(frozen=True)
class BagOffsets:
    indices: str  # the value that they divide into bags
    include_last: bool


@dataclass(frozen=True)
class GraphInput:
    name: str
    dtype: str | None
    shape: tuple[int | None, ...] | None  # None for a dynamic axis, or an unknown rank
    is_read: bool = True
    axis_names: Sequence[str] = ()  # empty for an axis that has none
    table: int = 0  # the length of the shortest weight that it indexes, if it indexes one
    offsets: BagOffsets | None = None  # if it is the offsets of an ATen embedding_bag
    is_halved: bool = False  # its values are only read through a cast to float16


@dataclass(frozen=True)
class Sidecar:
    """A file of external weights."""

    location: str  # as the graph spells it
    size: int  # in bytes, up to the end of the last weight in it


@dataclass(frozen=True)
class Graph:
    opset: int | None
    inputs: Sequence[GraphInput]  # without weights
    operators: dict[str, int]
    aten_ops: Sequence[str]
    foreign_ops: Sequence[str]  # other nodes outside the standard domains that it does not define
    functions: Sequence[str]
    digest: str  # without notes, and without external weights
    outputs: Sequence[str] = ()  # their names
    sidecars: Sequence[Sidecar] = ()
    has_float16: bool = False  # as an input, a weight or a cast
    output_shapes: Sequence[Sequence[int | str]] = ()  # each axis's size, or else its name. Empty for an unknown rank


@dataclass(frozen=True)
class Renaming:
    """New names for a graph, by the present names of its inputs and outputs."""

    axes: Mapping[str, Sequence[str]]  # one for each axis, which is empty for a fixed one
    outputs: Mapping[str, str]


@dataclass(frozen=True)
class Checked:
    failure: Failure | None
