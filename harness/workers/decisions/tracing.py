"""What Python takes from sizes and values while TorchScript traces the model.

The real exporter is called, and is stopped once `forward` has returned. Sizes are tensors then, so `if`, `range`,
`min`, `len` and a dict's lookup all reach one of a tensor's methods. Each such call is a take, and the graph holds its
result as a constant. A take can also be forced to give another result, which shows what Python would do with that.
"""

from __future__ import annotations

import collections
import contextlib
import dis
import enum
import inspect
import io
import itertools
import warnings
import zlib
from types import FrameType
from typing import Any, Callable, Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np
import torch

from harness.facts import Failure
from harness.facts.probes import Decision
from harness.workers.decisions import constants, lines
from harness.workers.decisions.lines import Line
from harness.workers.decisions.traced_graph import Origin, TracedGraph, goes_into_a_slice
from harness.workers.intercept import operators
from harness.workers.model import pytree
from harness.workers.model.subject import Subject
from harness.workers.process import failures

MOST_PASSES = 64  # through one place, that are recorded
TAKING_FUNCTIONS = ("equal", "allclose", "is_nonzero")
TAKING_METHODS = ("__bool__", "__int__", "__float__", "__index__", "__contains__", "item", "tolist", "numpy")
_COMPARING = ("__gt__", "__ge__", "__lt__", "__le__", "__eq__", "__ne__", "__mod__")


class Form(enum.Enum):
    TRUTH = enum.auto()
    NUMBER = enum.auto()  # or an array of them, which counts as its largest and is forced as a whole


class Place(NamedTuple):
    line: Line
    path: int  # a digest of the calls that led there
    earlier: int  # passes through the same place

    def decision(self) -> Decision:
        return self.line.decision(f"traced {self.path} {self.earlier}")


class Comparison(NamedTuple):
    line: Line
    left: float
    right: float
    modulus: float = 0  # where the left side is a remainder


class Take(NamedTuple):
    form: Form
    outcome: Any
    comparison: Comparison | None = None  # that a truth comes from
    origin: Origin = Origin()
    constants: Sequence[constants.Numbers] = ()

    @property
    def gap(self) -> float | None:
        """Its outcome changes where this passes 0."""
        return self.comparison.left - self.comparison.right if self.comparison else None


class Trace(NamedTuple):
    takes: dict[Place, Take]
    signature: int | None  # None if the model raised
    failure: Failure | None = None
    is_refusal: bool = False  # the failure is that of a `raise` or an `assert`, and not of an operator or a lookup

    def is_program_of(self, other: Trace) -> bool:
        return self.signature is not None and self.signature == other.signature


class _ReturnedError(BaseException):
    """The exporter has traced the model, and is to go no further."""


class _Wrapper(torch.nn.Module):
    def __init__(self, model: Any, call: Callable[[Sequence[Any]], None]) -> None:
        super().__init__()
        self.model, self.call, self.training = model, call, False

    def forward(self, *values: Any) -> None:
        self.call(values)

    def train(self, mode: bool = True) -> _Wrapper:
        """The exporter sets the mode, and the model must keep its own."""
        return self


def trace(
    subject: Subject,
    values: Sequence[Any],
    forced: Mapping[Place, Any] | None = None,
    with_constants: Collection[Place] = (),
) -> Trace:
    recorder, found = _Recorder(forced or {}, with_constants), []

    def call(traced: Sequence[Any]) -> None:
        inputs = [torch._C._get_value_trace(value) for value in traced if isinstance(value, torch.Tensor)]
        try:
            with recorder.active():
                result = subject.examples.call(subject.model, list(traced))
            found.append(recorder.finished(inputs, [leaf.value for leaf in pytree.output_leaves(result)]))
        except Exception as error:
            found.append(
                recorder.finished(inputs, [])._replace(
                    signature=None, failure=failures.observed(error), is_refusal=_is_refusal(error)
                )
            )
        raise _ReturnedError

    subject.renew()
    subject.seed()
    copies = tuple(map(pytree.cloned, values))
    switch = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings(), contextlib.suppress(_ReturnedError):
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(_Wrapper(subject.model, call), copies, io.BytesIO(), **switch)
        except Exception as error:
            return Trace({}, None, failures.observed(error))
        finally:
            torch._C._set_tracing_state(None)  # which the oldest tracers leave set
    return found[0]


class _Recorder:
    def __init__(self, forced: Mapping[Place, Any], with_constants: Collection[Place]) -> None:
        self._forced, self._with_constants = forced, with_constants
        self._takes: dict[Place, tuple[Take, Any]] = {}  # each with the graph's value that it was taken from
        self._passes: collections.Counter[Place] = collections.Counter()
        self._last: tuple[Any, Comparison] | None = None  # the latest comparison of single numbers, with its result
        self._subscripts: set[Place] = set()  # the takes that Python made for a subscript
        self._truths: dict[int, bool] = {}  # by the number of the graph's value
        self._remainder: tuple[Any, float] = (None, 0)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        homes = (
            (torch.Tensor, (*TAKING_METHODS, *TAKING_FUNCTIONS, *_COMPARING, "__hash__", "__repr__")),
            (torch, TAKING_FUNCTIONS),
        )
        places = [(home, name, name) for home, names in homes for name in names if hasattr(home, name)]
        with operators.replaced(places, self._called):
            yield

    def finished(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Trace:
        values = [_value_of(output) or output for output in outputs]
        with _untraced() as state:
            graph = TracedGraph(state.graph(), inputs)
            takes = {
                place: take._replace(origin=graph.origin(value))
                for place, (take, value) in self._takes.items()
                if not (place in self._subscripts and goes_into_a_slice(value))
            }
            return Trace(takes, graph.signature(values))

    def _called(self, call: operators.TorchCall) -> Any:
        first = call.arguments[0]
        if call.name == "repr":  # whose own takes only serve a message
            return call.make()
        if call.name == "hash":
            return self._hashed(first) if _is_size(first) else call.make()
        result = call.make()
        if f"__{call.name}__" not in _COMPARING:
            return self._taken(first, result, is_own=len(call.arguments) == 1)
        sides = [_number(side) for side in call.arguments]
        frame = lines.models_frame() if sides[0] is not None and sides[1] is not None else None
        if frame and call.name == "mod":
            self._remainder = result, sides[1] or 0
        elif frame:
            self._last = result, self._comparison(Line.of(frame), first, sides[1] or 0)
        return result

    def _hashed(self, size: Any) -> int:
        """A dict never finds a tensor among its numbers, so the trace would hide what eager finds there."""
        own = size.item()
        number = self._taken(size, own)
        if number != own:  # the lookup goes on to compare the tensor with a key
            with _untraced():
                size.fill_(number)
        return hash(number)

    def _comparison(self, line: Line, left: Any, right: float) -> Comparison:
        return Comparison(line, _number(left) or 0, right, self._remainder[1] if self._remainder[0] is left else 0)

    def _taken(self, tensor: Any, result: Any, is_own: bool = True) -> Any:
        """A result that `is_own` depends on no other argument, so that one truth is decided only once."""
        frame, value = lines.models_frame(), _value_of(tensor)
        if frame is None or value is None:
            return result
        if is_own and isinstance(result, bool) and value.unique() in self._truths:
            return self._truths[value.unique()]
        path = zlib.crc32(repr([(one.f_code.co_name, one.f_lineno) for one in lines.callers()]).encode())
        place = Place(Line.of(frame), path, 0)
        self._passes[place] += 1
        place = place._replace(earlier=self._passes[place] - 1)
        if place.earlier >= MOST_PASSES:
            return result
        take = self._described(place.line, tensor, result)
        if place in self._with_constants:
            watched = (one for one in lines.callers() if lines.is_watched(one.f_code.co_filename))
            take = take._replace(constants=constants.near(itertools.islice(watched, 2)))
        self._takes[place] = take, value
        caller = next(lines.callers())
        if _instruction(caller, caller.f_lasti).endswith(("_SUBSCR", "_SLICE", "BINARY_OP")):
            self._subscripts.add(place)
        if take.form is Form.TRUTH:
            truth = self._forced.get(place, result)
            self._truths.update({value.unique(): truth} if is_own else {})
            return truth
        return _filled(result, self._forced[place]) if place in self._forced else result

    def _described(self, line: Line, tensor: Any, result: Any) -> Take:
        if isinstance(result, bool):
            if tensor.dtype != torch.bool and _number(tensor) is not None:
                return Take(Form.TRUTH, result, self._comparison(line, tensor, 0))
            is_its = self._last and (self._last[0] is tensor or self._last[1].line == line)
            return Take(Form.TRUTH, result, self._last[1] if self._last and is_its else None)
        numbers = np.nan_to_num(np.real(np.asarray(result)).astype(float))
        largest = float(numbers.max()) if numbers.size else 0.0
        return Take(Form.NUMBER, int(largest) if largest.is_integer() and abs(largest) < 2**53 else largest)


def _filled(result: Any, number: float) -> Any:
    if isinstance(result, np.ndarray):
        return np.full(result.shape, number).astype(result.dtype)
    return [_filled(member, number) for member in result] if isinstance(result, list) else type(result)(number)


@contextlib.contextmanager
def _untraced() -> Iterator[Any]:
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield state
    finally:
        torch._C._set_tracing_state(state)


def _value_of(tensor: Any) -> Any:
    """Return the graph's value for a tensor. There is none where the tracer pauses, as in a custom function."""
    with contextlib.suppress(RuntimeError):
        if isinstance(tensor, torch.Tensor) and torch._C._get_tracing_state():
            return torch._C._get_value_trace(tensor)
    return None


def _is_size(tensor: Any) -> bool:
    return bool(tensor.dtype == torch.int64 and tensor.dim() == 0 and not isinstance(tensor, torch.nn.Parameter))


def _number(side: Any) -> float | None:
    if isinstance(side, torch.Tensor):
        with _untraced():
            side = side.item() if side.numel() == 1 else None
    return side if isinstance(side, (int, float)) else None


def _instruction(frame: FrameType, offset: int) -> str:
    return dis.opname[frame.f_code.co_code[offset]]


def _is_refusal(error: BaseException) -> bool:
    for link in failures.chain(error):
        last = link.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or _instruction(last.tb_frame, last.tb_lasti) != "RAISE_VARARGS":
            return False
    return True
