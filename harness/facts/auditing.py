"""What the jobs of harness.workers.auditing are given, and what they observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure
from harness.facts.script_exports import ScriptExport

LOG = "output.txt"  # what the script printed, in the folder of its run
LEFT = "left"  # there too: copies of what it wrote in a private view


@dataclass(frozen=True)
class ScriptCall:
    target: str  # a file, or the name of a module
    is_module: bool
    arguments: Sequence[str]
    folder: str  # for all that is kept of the run
    seconds: float
    is_private: bool  # it runs in a copy-on-write view of the file system
    shared: Sequence[str]  # the harness's own folders, which that view leaves as they are


@dataclass(frozen=True)
class Written:
    """An ONNX file that the script left behind."""

    path: str  # as the script knows it
    stored: str  # where it can be read, with its weights
    export: int | None  # whose graph the script had last made or read when it wrote the file
    is_ort_format: bool


@dataclass(frozen=True)
class Likeness:
    """What a graph has in common with one export. Each share is from 0 to 1."""

    shared_weights: Sequence[int]  # the numbers of those weights of the graph's that the export has too
    weights_kept: float  # the share of the export's
    weights: float
    exact_weights: float
    inside: float  # nodes, and the names of inner values
    ends: float  # inputs and outputs
    starts_inside: bool  # one of its inputs is an inner value of the export


@dataclass(frozen=True)
class Kinship:
    """A file's likeness to each export."""

    whole: Sequence[Likeness]
    branches: Sequence[Sequence[Likeness]]  # of each If on an input that no export has


@dataclass(frozen=True)
class ScriptRun:
    exports: Sequence[ScriptExport] = ()
    written: Sequence[Written] = ()
    failure: Failure | None = None  # that ended the script
    ended_by_export: bool = False  # that failure is the last export's
    code: int | None = 0  # its exit status. None if it passed its deadline
    refused: str = ""  # why there is no private view, so that the script has not run
