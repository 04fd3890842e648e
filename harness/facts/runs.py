"""Which runtime is to run a graph, and what came of that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from harness.facts import Failure, SavedTensor

PROGRAMS = "programs"  # the folder, in a target's environment, of what it holds beyond Python's packages
EMULATED = "HARNESS_EMULATED_PROCESSOR"  # the variable that names it, in a process that runs on one


@dataclass(frozen=True)
class RuntimeModule:
    name: str  # of a file in workers/runtimes/, or the path of another package's
    options: Mapping[str, Any]  # for its `load`
    compiles: bool = False  # it is loaded anew for each shape
    device: str = ""  # that runs its graphs, so that the store does not answer for another


@dataclass(frozen=True)
class Repeats:
    """How often to run each input. Between the fewest and the most, the runs go on for some seconds."""

    fewest: int
    most: int
    seconds: float = 0
    threads: bool = False  # the runtime's default, and not one
    occasion: str = ""  # which keeps the store from answering with the runs of another


@dataclass(frozen=True)
class Lack:
    what: str
    is_operator: bool  # the runtime does not know it at all, whatever its inputs and attributes
    is_kernel: bool = False  # it knows the operator, but not for this dtype or at this opset
    is_version: bool = False  # of the file's opset or IR
    highest_ir: int = 0  # that it says it takes
    highest_opset: int = 0
    quoted: str = ""  # the part of the runtime's error that says so, where `what` words it otherwise


@dataclass(frozen=True)
class Repeated:
    """Several runs of one input."""

    runs: int
    answers: int  # distinct ones
    varied: Sequence[int]  # the outputs that were not always the same
    lowest: Sequence[SavedTensor]  # that each element ever was
    highest: Sequence[SavedTensor]


@dataclass(frozen=True)
class Run:
    """One example in one runtime."""

    outputs: Sequence[SavedTensor] = ()
    failure: Failure | None = None
    loaded: bool = True  # false if it failed before the graph was loaded
    lacks: Lack | None = None
    repeated: Repeated | None = None
    operator: str = ""  # at which it failed, where its error does not say


@dataclass(frozen=True)
class NodePlacement:
    """How many of a graph's nodes an execution provider took. The CPU ran the rest."""

    provider: str
    taken: int
    nodes: int
    left: Sequence[str]  # the operators of the rest


@dataclass(frozen=True)
class Runs:
    runs: Sequence[Run | None]  # None for an example that was not fed. It ends where the graph did not load
    placement: NodePlacement | None = None
