"""The records that the controller and its workers exchange: what a job is given, and what it observed.

Both ends import them, so they keep to Python 3.7 and the standard library. A record with an `identity` is known to the
store by that, and a job is not stored if an argument's identity is None.

This file has the records that many kinds of job share. Each of the others has those of one kind.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from harness.facts.draws import SharedNoise

# The dtypes that numpy has no name for. workers/process/tensors.py says how each is saved.
STRING, SEQUENCE, ABSENT = "string", "sequence", "absent"


@dataclass(frozen=True)
class File:
    path: str
    identity: str | None = None  # a digest of what it holds


@dataclass(frozen=True)
class Feed:
    """A tensor that a job is given. Its file is named by its content."""

    dtype: str
    shape: tuple[int, ...]
    path: str

    @classmethod
    def of(cls, tensor: SavedTensor, folder: str | os.PathLike[str]) -> Feed:
        return cls(tensor.dtype, tensor.shape, os.path.join(folder, tensor.digest))

    @property
    def identity(self) -> SavedTensor:
        return SavedTensor(self.dtype, self.shape, os.path.basename(self.path))


@dataclass(frozen=True)
class ModelFile:
    path: str
    search_path: Sequence[str]  # where its imports are looked for
    digest: str | None  # None for a user's model, whose jobs are never stored

    @property
    def identity(self) -> object:
        return self.digest and (self.path, self.search_path, self.digest)


@dataclass(frozen=True)
class CaseFunction:
    """A model function, and what it is called with."""

    file: ModelFile
    function: str
    variant: int = 0  # which of its parameter sets
    arguments: Mapping[str, Any] | None = None  # in place of those
    gets_second_example: bool = True
    gradients: bool = False  # the outputs are followed by those of a backward pass
    captured: bool = False  # there is no function: the worker holds the model as an export script left it
    noise: SharedNoise | None = None  # that its calls draw, in place of torch's random numbers


@dataclass(frozen=True)
class Link:
    type: str
    message: str
    stated: bool  # the next link was given as this one's cause, and was not merely being handled


@dataclass(frozen=True)
class Failure:
    """An exception, then what caused it."""

    chain: Sequence[Link]
    line: str | None = None  # the user's, as "file.py:LINE"
    code: str = ""  # the text of that line


@dataclass(frozen=True)
class SavedTensor:
    """Its bytes are in the file named `digest`, in the folder of the job that made it."""

    dtype: str
    shape: tuple[int, ...]
    digest: str


@dataclass(frozen=True)
class NamedBound:
    """The range that probes keep to, as a user gives it. None is no limit."""

    name: str  # "x" for an input's values, "x.1" for the size of its axis 1
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Input:
    name: str
    access: str  # the Python that reaches it from `example`
    kind: str  # "tensor", "int", "float" or "bool"
    parameter: int = 0  # the place, in the signature of `forward`, of the parameter that it goes to

    @property
    def variable(self) -> str:
        return self.name.replace(".", "_")


@dataclass(frozen=True)
class Constant:
    """A number among the model's arguments that is no input of our own exports."""

    name: str
    literal: str


@dataclass(frozen=True)
class Carried:
    """An output that is an input of the next call, each by its place."""

    output: int
    input: int


@dataclass(frozen=True)
class Layout:
    """How a flat list of graph inputs and outputs maps onto a model's call."""

    inputs: Sequence[Input]
    arguments: Sequence[str]  # of the model's call, as Python over the inputs' variables
    direct: bool  # the model takes the inputs as they are
    outputs: Sequence[str]  # as Python over `out`
    output_names: Sequence[str]
    plain_outputs: bool  # every exporter takes the model's result as it is
    stock: bool = False  # the model's class is one of torch's own
    scripted: bool = False
    helpers: str = ""  # the source of any function that `arguments` call
    constants: Sequence[Constant] = ()
    carried: Sequence[Carried] = ()


@dataclass(frozen=True)
class Example:
    """One call of a model: its graph inputs and its outputs, or else how it failed."""

    inputs: Sequence[SavedTensor] = ()
    outputs: Sequence[SavedTensor] = ()
    failure: Failure | None = None
    accesses: Sequence[str] = ()  # the Python that reaches each output from `out`, or else its name in a graph
    keys: Sequence[Sequence[Any]] = ()  # of each output, from the root of the result down
    plain: bool = True  # the result is tensors and None, in tuples and lists
    holds_list: bool = False
    holds_distribution: bool = False
    non_finite: int = 0  # how many of the outputs' elements are NaN or infinite
    nans: int = 0
    labels: Sequence[str] = ()  # of the outputs, after which come the gradients where those are wanted
    repeat: Sequence[SavedTensor] | None = None  # what eager gave another time, if that differed
    varies: Sequence[int] = ()  # the outputs that are others on nearly every call
    drew: bool = False  # eager took random numbers, beyond any shared noise
    random: Sequence[int] = ()  # of a probe: the outputs that are random on some example
    resized: Sequence[int] = ()  # and those of them whose sizes are too
    derived: bool = False  # made by the harness, and not given by the user
    is_probe: bool = False


@dataclass(frozen=True)
class SizeLimit:
    """The last size of an axis for which an exporter says that its graph holds, and the next."""

    input: str
    axis: int
    inside: int
    outside: int
