"""What workers observe, as typed records. harness.judge turns them into statuses."""

import math
from pathlib import Path
from typing import Generic, Literal, TypeVar

from msgspec import Struct, field

from harness.results.records import Placement
from harness.results.vocabulary import Stage, Word

T = TypeVar("T")


class End(Word):
    """How a job ended."""

    DONE = "done"
    CRASH = "crash"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    FAULT = "fault"  # of the harness
    BROKEN = "broken"  # its environment is


class Outcome(Struct, Generic[T], frozen=True, kw_only=True):
    end: End
    value: T | None = None  # None unless it is done
    detail: str = ""
    stage: Stage | None = None  # the last that the job entered
    folder: Path = Path()  # holds `files`
    files: dict[str, str] = field(default_factory=dict)  # name: digest
    cached: bool = False
    uncarried: str = ""  # for a fault: the input or output that has no form in ONNX


class Link(Struct, frozen=True):
    type: str
    message: str
    stated: bool  # the next link was given as this one's cause, and was not merely being handled


class Failure(Struct, frozen=True):
    """An exception, then what caused it."""

    chain: tuple[Link, ...]
    line: str | None = None  # the user's, as "file.py:LINE"


class Tensor(Struct, frozen=True):
    """Its bytes are in the file named `digest`, in the folder of the job that made it."""

    dtype: str
    shape: tuple[int, ...]
    digest: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Abilities(Struct, frozen=True):
    """What a torch release offers."""

    opsets: dict[str, tuple[int, int]]  # for each exporter that it has, the lowest and highest
    keywords: tuple[str, ...]  # of torch.onnx.export
    export_types: tuple[str, ...]
    hints: tuple[str, ...]  # those of torch.export.Dim, the one to prefer first
    named_axes: bool  # `dynamic_shapes` takes a name for an axis
    dynamic_ints: bool
    caffe2: bool

    def export_types_of(self, exporter: str) -> tuple[str, ...]:
        return ("ONNX",) if exporter == "dynamo_export" else self.export_types


class ListedCase(Struct, frozen=True):
    name: str
    function: str
    variant: int  # which of the function's parameter sets
    source: str
    line: int
    opsets: tuple[int, ...] = ()
    rtol: float | None = None
    atol: float | None = None
    tags: tuple[str, ...] = ()
    since: str | None = None
    link: str | None = None
    auto_axes: bool = False


class Listing(Struct, frozen=True):
    failure: Failure | None = None
    functions: tuple[str, ...] = ()  # all of the file's model functions
    cases: tuple[ListedCase, ...] = ()


class Input(Struct, frozen=True):
    name: str
    access: str  # the Python that reaches it from `example`
    kind: Literal["tensor", "int", "float", "bool"]


class Layout(Struct, frozen=True):
    """How a flat list of graph inputs and outputs maps onto a model's call."""

    inputs: tuple[Input, ...]
    arguments: tuple[str, ...]  # of the model's call, as Python over the inputs' names
    direct: bool  # the model takes the inputs as they are
    outputs: tuple[str, ...]  # as Python over `out`
    output_names: tuple[str, ...]
    plain_outputs: bool  # every exporter takes the model's result as it is
    stock: bool = False  # the model's class is one of torch's own
    scripted: bool = False


class Example(Struct, frozen=True):
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    labels: tuple[str, ...] = ()  # of the outputs, after which come the gradients where those are wanted
    repeat: tuple[Tensor, ...] | None = None  # what eager gave another time, if that differed
    varies: tuple[int, ...] = ()  # the outputs that are others on nearly every call
    drew: bool = False  # eager took random numbers
    derived: bool = False  # made from the first, and not given by the user


class OtherCall(Struct, frozen=True):
    """A call on one of the examples that did not give that example's outputs, bit for bit."""

    example: int  # from 0
    outputs: tuple[Tensor, ...]
    failure: Failure | None


class Eager(Struct, frozen=True):
    failure: Failure | None = None
    failed_example: int | None = None  # from 1; None where the model function itself failed
    layout: Layout | None = None
    examples: tuple[Example, ...] = ()
    lone: Literal["rejected", "not finite", "unvaried"] | None = None  # why a lone example got no second
    later: tuple[OtherCall, ...] = ()  # of one model that is called again and again
    attributes: tuple[str, ...] = ()  # that those calls changed
    still_changing: bool = False  # on the last of them
    without_gradients: tuple[OtherCall, ...] = ()
    asks_gradient_mode: bool = False


class Spread(Struct, frozen=True):
    """For each output of one example, how far other eager runs moved each element. It is empty if they crashed."""

    spreads: tuple[Tensor, ...] = ()
    reshaped: tuple[bool, ...] = ()
    step: float = 0.0  # of the model's last quantisation
    leaves_choices: bool = True  # the runs met an operator whose result torch leaves partly open


class Choices(Struct, frozen=True):
    spread: Spread | None = None  # None if nothing is left open
    lowest_first: tuple[Tensor, ...] = ()  # the outputs with ties in the order that ONNX asks for


class ExporterWarning(Struct, frozen=True):
    text: str
    category: str = ""  # empty for a line of the exporter's log
    line: str | None = None  # the user's, as "file.py:LINE"

    def __str__(self) -> str:
        place = f" ({self.line})" if self.line else ""
        return f"{self.category}{place}: {self.text}" if self.category else self.text


class Export(Struct, frozen=True):
    failure: Failure | None
    warnings: tuple[ExporterWarning, ...]


class GraphInput(Struct, frozen=True):
    name: str
    dtype: str | None
    shape: tuple[int | None, ...] | None  # None for a dynamic axis, or an unknown rank
    is_read: bool = True


class Graph(Struct, frozen=True):
    opset: int | None
    inputs: tuple[GraphInput, ...]  # without weights
    operators: dict[str, int]
    aten_ops: tuple[str, ...]
    foreign_ops: tuple[str, ...]  # other nodes outside the standard domains that it does not define
    functions: tuple[str, ...]
    digest: str  # without notes, and without external weights


class Checked(Struct, frozen=True):
    failure: Failure | None


class Lack(Struct, frozen=True):
    what: str
    is_operator: bool  # the runtime does not know it at all, whatever its inputs and attributes


class Repeated(Struct, frozen=True):
    """Several runs of one input."""

    runs: int
    answers: int  # distinct ones
    varied: tuple[int, ...]  # the outputs that were not always the same
    lowest: tuple[Tensor, ...]  # that each element ever was
    highest: tuple[Tensor, ...]


class Run(Struct, frozen=True):
    """One example in one runtime."""

    outputs: tuple[Tensor, ...] = ()
    failure: Failure | None = None
    stage: Stage | None = None
    lacks: Lack | None = None
    repeated: Repeated | None = None


class Runs(Struct, frozen=True):
    runs: tuple[Run | None, ...]  # None for an example that was not fed. It ends where the graph did not load
    placement: Placement | None = None
