"""The records that the controller and its workers exchange: what a job is given, and what it observed.

Both ends import them, so they keep to Python 3.7 and the standard library. A record with an `identity` is known to the
store by that, and a job is not stored if an argument's identity is None.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from harness.facts.draws import SharedNoise

# The dtypes that numpy has no name for. workers/process/tensors.py says how each is saved.
STRING, SEQUENCE, ABSENT = "string", "sequence", "absent"
PROGRAMS = "programs"  # the folder, in a target's environment, of what it holds beyond Python's packages
EMULATED = "HARNESS_EMULATED_PROCESSOR"  # the variable that names it, in a process that runs on one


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
class Abilities:
    """What a torch release offers."""

    opsets: dict[str, tuple[int, int]]  # for each exporter that it has, the lowest and highest
    keywords: Sequence[str]  # of torch.onnx.export
    export_types: Sequence[str]
    hints: Sequence[str]  # those of torch.export.Dim, the one to prefer first
    named_axes: bool  # `dynamic_shapes` takes a name for an axis
    dynamic_ints: bool
    caffe2: bool

    def export_types_of(self, exporter: str) -> Sequence[str]:
        return ("ONNX",) if exporter == "dynamo_export" else self.export_types


@dataclass(frozen=True)
class NamedBound:
    """The range that probes keep to, as a user gives it. None is no limit."""

    name: str  # "x" for an input's values, "x.1" for the size of its axis 1
    low: float | None
    high: float | None


@dataclass(frozen=True)
class ListedCase:
    name: str
    function: str
    variant: int  # which of the function's parameter sets
    source: str
    line: int
    opsets: Sequence[int] = ()
    rtol: float | None = None
    atol: float | None = None
    tags: Sequence[str] = ()
    since: str | None = None
    link: str | None = None
    auto_axes: bool = False
    bounds: Sequence[NamedBound] = ()


@dataclass(frozen=True)
class Listing:
    failure: Failure | None = None
    functions: Sequence[str] = ()  # all of the file's model functions
    cases: Sequence[ListedCase] = ()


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
class OtherCall:
    """A call on one of the examples that did not give that example's outputs, bit for bit."""

    example: int  # from 0
    outputs: Sequence[SavedTensor]
    failure: Failure | None


@dataclass(frozen=True)
class Reuse:
    """What came of calling one model again and again."""

    later: Sequence[OtherCall] = ()
    attributes: Sequence[str] = ()  # that the calls changed
    still_changing: bool = False  # on the last of them
    counters: Sequence[str] = ()  # that change even when one input comes twice in a row


@dataclass(frozen=True)
class WithoutGradients:
    calls: Sequence[OtherCall] = ()
    asked: bool = False  # Python code asked for the gradient mode
    death: str = ""  # how the process ended, if it did


@dataclass(frozen=True)
class Eager:
    failure: Failure | None = None
    failed_example: int | None = None  # from 1; None where the model function itself failed
    layout: Layout | None = None
    examples: Sequence[Example] = ()
    lone: str | None = None  # why a lone example got no second: "rejected", "not finite" or "unvaried"
    reuse: Reuse = Reuse()
    without_gradients: WithoutGradients = WithoutGradients()
    is_large: bool = False  # so that one run of it costs more than starting a job


@dataclass(frozen=True)
class Influence:
    """What other values in one input did to eager's answer."""

    tested: bool  # eager accepted some
    matters: bool
    is_taken: bool = False  # Python takes a value that comes from it


@dataclass(frozen=True)
class Spread:
    """For each output of one example, how far other eager runs moved each element."""

    spreads: Sequence[SavedTensor] = ()
    reshaped: Sequence[bool] = ()
    step: float = 0.0  # of the model's last quantisation
    leaves_choices: bool = True  # the runs met an operator whose result torch leaves partly open
    lowest_first: Sequence[
        SavedTensor
    ] = ()  # under other choices: the outputs with ties in the order that ONNX asks for
    lost: str = ""  # why some of the noise is missing, so that the spreads may be too narrow
    runs: int = 0  # with noise, in all


@dataclass(frozen=True)
class ExporterWarning:
    text: str
    category: str = ""  # empty for a line of the exporter's log
    line: str | None = None  # the user's, as "file.py:LINE"
    code: str = ""  # the text of that line

    def __str__(self) -> str:
        place = f" ({self.line})" if self.line else ""
        return f"{self.category}{place}: {self.text}" if self.category else self.text


@dataclass(frozen=True)
class SizeLimit:
    """The last size of an axis for which an exporter says that its graph holds, and the next."""

    input: str
    axis: int
    inside: int
    outside: int


@dataclass(frozen=True)
class Guard:
    """A line at which the model's Python made dynamo freeze something of a dynamic size."""

    source: str  # "file.py:LINE"
    code: str
    expression: str  # in dynamo's symbols
    fixes_a_size: bool  # and does not merely decide on it


@dataclass(frozen=True)
class ExportAttempt:
    failure: Failure | None
    warnings: Sequence[ExporterWarning]
    limits: Sequence[SizeLimit] = ()
    guards: Sequence[Guard] = ()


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


@dataclass(frozen=True)
class ScriptEnding:
    """How a standalone script failed, in which of its own functions, and whether for something that a runtime lacks."""

    failure: Failure | None = None
    functions: Sequence[str] = ()
    lacks: Lack | None = None
