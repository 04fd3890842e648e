"""What is observed of one call of an exporter in a user's script."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure, NamedBound
from harness.facts.probes import Bound


@dataclass(frozen=True)
class ScriptExport:
    """One call of an exporter."""

    snapshot: int  # that holds its model
    exporter: str
    export_type: str
    opset: int | None
    input_names: Sequence[str]
    filename: str  # of the line that made it
    line: int
    code: str
    destination: str | None  # None where it wrote to a stream, or returned a program
    observed: str  # the file that holds its Observed, once it has made a graph
    notes: Sequence[str] = ()
    kept: str | None = None  # a copy of the graph as it was exported
    failure: Failure | None = None
    returned: bool = False  # false also if the process died in it


@dataclass(frozen=True)
class Sizes:
    """The sizes `scale * n + offset`, where n is one whole number for all axes that have this root."""

    root: str
    scale: int = 1
    offset: int = 0


@dataclass(frozen=True)
class DeclaredAxis:
    """What a script told the exporter about one axis of an input, or about an input that is a number."""

    input: str  # as the graph names it
    axis: int | None
    must_be_dynamic: bool = True
    low: int | None = None
    high: int | None = None
    sizes: Sizes | None = None


@dataclass(frozen=True)
class DeclaredBound(NamedBound):
    """A bound that the script declared. The user's own can narrow it, and cannot widen it."""

    sizes: Sizes | None = None


@dataclass(frozen=True)
class SteppedBound(Bound):
    sizes: Sizes


@dataclass(frozen=True)
class Weight:
    """An input of a graph that was exported without its weights."""

    name: str
    path: str  # of its bytes
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Observed:
    """What an exporter made of one call."""

    # For each input of the graph, the place of its value among the call's tensors and numbers.
    inputs: dict[str, int]
    axes: Sequence[DeclaredAxis] = ()
    weights: Sequence[Weight] = ()
    notes: Sequence[str] = ()
    failure: Failure | None = None  # of the harness, while it observed


@dataclass(frozen=True)
class Argument:
    """One of the tensors and numbers that a script passed to the model."""

    name: str  # as the harness knows it
    parameter: str  # empty for one that goes to *args
    is_tensor: bool
