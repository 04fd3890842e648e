"""What eager decides during one run, and how near each decision is to coming out otherwise.

Three hooks feed one record. A line tracer evaluates the conditions of the model's Python. The methods by which Python
takes a value from a tensor are wrapped. An interceptor sees the operators: it counts their work, follows which tensors
come from the inputs, and measures how far the operators of known silent faults are from their triggers.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import operator
import re
import sys
import zlib
from types import FrameType
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
import torch

from harness.facts.probes import Decision
from harness.workers.decisions import conditions, lines, preconditions
from harness.workers.decisions.lines import Line
from harness.workers.decisions.tracing import MOST_PASSES, TAKING_FUNCTIONS, TAKING_METHODS
from harness.workers.intercept import operators
from harness.workers.intercept.operators import memory_of, tensors_among

_RELATIONS = {"Gt": "gt", "GtE": "ge", "Lt": "lt", "LtE": "le", "Eq": "eq", "NotEq": "ne"}
# The operators of docs/findings.md that go wrong only on large values, with a value of an operand that is enough.
_TRIGGERS = {
    "log_sigmoid": -200,
    "log_sigmoid_forward": -200,
    "binary_cross_entropy_with_logits": 40,
    "logaddexp": 100,
    "logaddexp2": 150,
    "logcumsumexp": 200,
    "special_erfcx": 6,
    "special_log_ndtr": -9,
    "softplus": 100,
}
_SIGN_MATTERS = re.compile(r"floor_divide|div|remainder|fmod|index(_put.*)?|any")
_COUNTS_VALUES = re.compile(r"nonzero|masked_select|unique.*|index")
_DRAWS = re.compile(r"rand.*|bernoulli|multinomial|normal|uniform")  # whose results are as unknown as the inputs
LARGEST_COMPARED = 1 << 20
_TAKES_NO_VALUES = re.compile(r".*_like|new_.*")


class EventKind(enum.Enum):
    NUMBERS = enum.auto()  # Python compares two numbers
    TENSORS = enum.auto()  # a comparison with a tensor, which decides nothing until Python takes its value
    TAKEN = enum.auto()  # Python takes a value from a tensor
    BRANCH = enum.auto()  # the line after an `if` or the head of a loop
    EMPTY = enum.auto()  # whether an operator that selects by value selected anything
    TRIGGER = enum.auto()
    LIMIT = enum.auto()  # a size reaches the end of a table, of a slice, or of the first piece of a split


class Key(NamedTuple):
    line: Line
    kind: EventKind
    number: int  # among the conditions of its line
    earlier: int = 0  # passes through the same place

    def decision(self) -> Decision:
        return self.line.decision(f"{self.kind.name} {self.number} {self.earlier}")


class Event(NamedTuple):
    outcome: Any
    gap: float | None = None  # the left side less the right. The outcome changes where this passes 0
    constant: float | None = None  # with which a tensor is compared
    modulus: float | None = None
    from_inputs: bool = False
    only_refuses: bool = False


class TooMuchWorkError(BaseException):
    """The run passed its allowance. No `except Exception` in the model hides it."""


class Watch:
    """The record of one run."""

    def __init__(self, most_work: float, allows_nan: bool) -> None:
        self.events: dict[Key, Event] = {}
        self.work = 0  # the elements that operators computed
        self.broken: set[str] = set()  # the operators whose preconditions did not hold
        self.tables: dict[int, int] = {}  # for an input that goes straight into an embedding, the number of its rows
        self.signs_matter = False  # integers from the inputs reach an operator that is known to mistake negative ones
        self._most_work, self._allows_nan, self._busy = most_work, allows_nan, False
        self._passes: collections.Counter[Key] = collections.Counter()
        self._inputs: dict[int, int] = {}
        self._from_inputs: set[int] = set()

    @contextlib.contextmanager
    def over(self, values: Sequence[Any]) -> Iterator[None]:
        """Follow what comes from these inputs."""
        self._inputs = {memory_of(value): at for at, value in enumerate(values) if isinstance(value, torch.Tensor)}
        self._from_inputs = set(self._inputs) - {0}
        with contextlib.ExitStack() as undoing:
            undoing.enter_context(operators.intercepted(self._operator))
            homes = ((torch.Tensor, (*TAKING_METHODS, *TAKING_FUNCTIONS)), (torch, TAKING_FUNCTIONS))
            places = [(home, name, name) for home, names in homes for name in names if hasattr(home, name)]
            undoing.enter_context(operators.replaced(places, self._taken))
            undoing.callback(sys.settrace, sys.gettrace())
            sys.settrace(self._entered)
            yield

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        was, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = was

    def _record(self, frame: FrameType, line: int, kind: EventKind, number: int, event: Event) -> None:
        place = Key(Line(frame.f_code.co_filename, line), kind, number)
        if self._passes[place] < MOST_PASSES:
            refuses = getattr(_lines(frame).get(line), "only_refuses", False) or event.only_refuses
            self.events[place._replace(earlier=self._passes[place])] = event._replace(only_refuses=refuses)
            self._passes[place] += 1

    def _entered(self, frame: FrameType, event: str, argument: Any) -> Any:
        deciding = {} if self._busy else _lines(frame)
        branching: list[int] = []

        def stepped(frame: FrameType, event: str, argument: Any) -> Any:
            if branching:
                self._record(
                    frame, branching.pop(), EventKind.BRANCH, 0, Event(frame.f_lineno if event == "line" else 0)
                )
            line = deciding.get(frame.f_lineno) if event == "line" else None
            if line and line.branches:
                branching.append(frame.f_lineno)
            for number, condition in enumerate(line.conditions if line else ()):
                # The model has not reached the condition yet, so a name may be unbound or a value of any type.
                with self._unwatched(), contextlib.suppress(Exception):
                    self._evaluate(frame, number, condition)
            return stepped

        return stepped if deciding else None

    def _evaluate(self, frame: FrameType, number: int, condition: conditions.Condition) -> None:
        def value(code: Any) -> Any:
            return eval(code, frame.f_globals, frame.f_locals)

        if any(bool(value(guard)) != truth for guard, truth in condition.guards):
            return
        left, right = value(condition.left), value(condition.right)
        if isinstance(left, torch.Tensor) or isinstance(right, torch.Tensor):  # which the operator shows
            return
        event = _compared(_RELATIONS.get(condition.relation, "in"), left, right)
        if event:
            event = event._replace(modulus=condition.modulus and float(value(condition.modulus)))
            self._record(frame, frame.f_lineno, EventKind.NUMBERS, number, event)

    def _taken(self, call: operators.TorchCall) -> Any:
        if self._busy:
            return call.make()
        with self._unwatched():
            result = call.make()
            outcome = zlib.crc32(result.tobytes() if isinstance(result, np.ndarray) else repr(result).encode())
            from_inputs = not self._from_inputs.isdisjoint(map(memory_of, tensors_among(call.arguments)))
        caller = sys._getframe(2).f_code.co_filename
        # torch's own code takes values to check its arguments.
        is_check = caller.startswith(lines.TORCH) and not caller.endswith("tensor.py")
        self._note(EventKind.TAKEN, Event(outcome, from_inputs=from_inputs, only_refuses=is_check))
        return result

    def _note(self, kind: EventKind, event: Event) -> None:
        frame = lines.models_frame()
        if frame:
            self._record(frame, frame.f_lineno, kind, 0, event)

    def _operator(self, call: operators.TorchCall) -> Any:
        if self._busy:
            return call.make()
        with self._unwatched():
            operands = tensors_among(call.arguments)
            memories = set(map(memory_of, operands))
            from_inputs = bool(memories & self._from_inputs) and not _TAKES_NO_VALUES.fullmatch(call.name)
            if preconditions.is_broken(call, self._allows_nan):
                self.broken.add(call.name)
            limit = _gap_to_limit(call, from_inputs)
            if limit is not None:
                self._note(EventKind.LIMIT, Event(limit > 0, limit))
            result = call.make()
            from_inputs = from_inputs or bool(_DRAWS.fullmatch(call.name))
            for tensor in tensors_among([result]):
                memory = memory_of(tensor)
                is_new = memory not in memories
                self.work += tensor.numel() if is_new else 0
                if from_inputs and memory:
                    self._from_inputs.add(memory)
                elif is_new:  # the allocator may hand out the memory of a tensor that came from the inputs
                    self._from_inputs.discard(memory)
            if from_inputs and operands:
                self._inspect(call, operands, result)
        if self.work > self._most_work:
            raise TooMuchWorkError
        return result

    def _inspect(self, call: operators.TorchCall, operands: list[Any], result: Any) -> None:
        if call.name.startswith("embedding") and len(operands) > 1 and memory_of(operands[1]) in self._inputs:
            self.tables[self._inputs[memory_of(operands[1])]] = operands[0].shape[0]
        if _SIGN_MATTERS.fullmatch(call.name):
            signed = [tensor for tensor in operands if tensor.dtype in (torch.int32, torch.int64)]
            self.signs_matter |= not self._inputs.keys().isdisjoint(map(memory_of, signed))
        by_mask = call.name != "index" or any(tensor.dtype == torch.bool for tensor in operands[1:])
        if _COUNTS_VALUES.fullmatch(call.name) and by_mask:
            self._note(EventKind.EMPTY, Event(tensors_among([result])[0].numel() == 0, from_inputs=True))
        if call.name in _RELATIONS.values() and 0 < tensors_among([result])[0].numel() <= LARGEST_COMPARED:
            compared = _compared(call.name, *call.arguments[:2])
            if compared:
                self._note(EventKind.TENSORS, compared)
        trigger = _TRIGGERS.get(call.name)
        if trigger and operands[0].numel():
            gap = float((operands[0].double() * np.sign(trigger)).max()) - abs(trigger)
            self._note(EventKind.TRIGGER, Event(gap >= 0, gap))


def _gap_to_limit(call: operators.TorchCall, from_inputs: bool) -> float | None:
    """Return by how much a size or a position passes what this call has room for."""
    first = call.arguments[0] if call.arguments else None
    if not isinstance(first, torch.Tensor):
        return None
    if call.name == "slice" and isinstance(call.argument(3, "end", None), int):
        size, end = first.shape[call.argument(1, "dim", 0)], call.argument(3, "end", None)
        return None if not 2 < end < 2**40 else float(size - end if from_inputs else end - size)
    if call.name == "embedding" and isinstance(call.arguments[1], torch.Tensor) and call.arguments[1].numel():
        return float(call.arguments[1].max() + 1 - first.shape[0])
    if call.name == "split" and isinstance(call.arguments[1], int):
        return float(first.shape[call.argument(2, "dim", 0)] - call.arguments[1])
    return None


def _compared(relation: str, left: Any, right: Any) -> Event | None:
    """Return the outcome of a comparison of numbers, sizes or tensors. None for a comparison of anything else."""
    if not (_is_numeric(left) and _is_numeric(right)):
        return None
    one, other = (
        side.detach().double().numpy() if isinstance(side, torch.Tensor) else np.array(_listed(side), np.float64)
        for side in (left, right)
    )
    constant = next((float(side) for side in (left, right) if isinstance(side, (int, float))), None)
    gaps = (one - other).reshape(-1)
    gap = float(gaps[np.abs(gaps).argmin()])
    if relation == "in":
        return Event(gap == 0, gap, constant)
    holds = getattr(operator, relation)(one, other)
    if isinstance(left, (tuple, list)):  # two shapes are equal only if all their sizes are
        return Event(bool(np.all(one == other)), float(gaps.sum()))
    return Event((bool(np.any(holds)), bool(np.all(holds))), gap, constant)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return bool(value.dtype != torch.bool)
    return all(isinstance(part, (int, float, np.number)) and not isinstance(part, bool) for part in _listed(value))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (tuple, list, set, frozenset, dict)) else [value]


def _lines(frame: FrameType) -> dict[int, conditions.Line]:
    code = frame.f_code
    if not lines.is_watched(code.co_filename) or (code.co_name.startswith("<") and code.co_name != "<lambda>"):
        return {}
    return conditions.lines_of(code.co_filename, code.co_name, code.co_firstlineno)
