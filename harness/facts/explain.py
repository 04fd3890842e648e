"""What the jobs of harness.workers.diagnose observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure, Feed, SavedTensor
from harness.facts.runs import Lack


@dataclass(frozen=True)
class Site:
    source: str | None = None  # "file.py:LINE"
    code: str = ""
    module: str = ""


@dataclass(frozen=True)
class RecordedValue:
    """A tensor of an eager run, as one step meets it."""

    name: str  # "$7"
    memory: str  # shared with its views
    access: str = ""  # the Python that reaches it from the step's result
    tensor: SavedTensor | None = None  # what it held just before the step
    from_inputs: bool = False


@dataclass(frozen=True)
class RecordedStep:
    title: str  # "torch.add", ".view" or a module's class
    parts: Sequence[str]  # its source, with each name and number apart. Empty if it cannot be written
    site: Site
    reads: Sequence[RecordedValue]
    makes: Sequence[RecordedValue]
    changes: Sequence[RecordedValue]
    numbers: dict[str, str]  # the Python numbers that it returned, by access


@dataclass(frozen=True)
class Recording:
    steps: Sequence[RecordedStep]
    outputs: Sequence[str]


@dataclass(frozen=True)
class Node:
    op_type: str
    name: str
    outputs: Sequence[str]
    holds: Sequence[str]  # its operator and those of its subgraphs
    inputs: Sequence[str] = ()


@dataclass(frozen=True)
class Cut:
    feeds: dict[str, SavedTensor]
    outputs: Sequence[Sequence[str]]  # of each piece, by their names in the whole graph
    weights: dict[str, SavedTensor]  # these two only on request
    source: str


@dataclass(frozen=True)
class Parting:
    """The first place at which a graph's values stop being the model's."""

    node: int | None  # its number in the main graph
    operator: str  # eager's, at the same place
    site: Site
    other_weights: Sequence[str]  # that this operator reads, and for which the file holds other values
    calls: Sequence[str] = ()  # the torch functions whose results are wrong, in order
    right: int = 0  # how many of eager's results are right


@dataclass(frozen=True)
class AddedNoise:
    """How much noisier the values are after some nodes than before them."""

    node: int  # the one among them that does the work
    site: Site
    before: float | None  # signal-to-noise ratios, in dB. None where there was no noise yet
    after: float


@dataclass(frozen=True)
class NoisyChannels:
    """The channels of an output whose noise is to be traced, though larger ones hide it."""

    output: Feed  # eager's
    axis: int
    indices: Sequence[int]


@dataclass(frozen=True)
class ScriptEnding:
    """How a standalone script failed, in which of its own functions, and whether for something that a runtime lacks."""

    failure: Failure | None = None
    functions: Sequence[str] = ()
    lacks: Lack | None = None
