"""Turning an ATen node into a call: finding the overload that it means, and the value that each parameter gets."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

import numpy as np
import torch

from harness.workers import Json
from harness.workers.fixes.repair import ObstacleError, nodes, operators
from harness.workers.fixes.repair.calls import NUMBER, NUMBERS, TENSOR
from harness.workers.onnx import surgery

_NOT_ARGUMENTS = ("operator", "overload_name", "_outputs")
# TorchScript writes these as their numbers in c10.
_ENUMS = {
    "ScalarTypeType": "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
    "qint8 quint8 qint32 bfloat16",
    "LayoutType": "strided",
    "MemoryFormatType": "contiguous_format preserve_format channels_last channels_last_3d",
}
# For each kind of parameter, the kinds of number that it takes, and how unlikely each is.
_NUMBERS: dict[str, dict[str, float]] = {
    "BoolType": {"b": 0, "i": 1},
    "IntType": {"i": 0, "b": 2},
    "SymIntType": {"i": 0, "b": 2},
    "FloatType": {"f": 0, "i": 1},
    "NumberType": {"f": 0, "i": 0, "b": 0.5},
}
_AS = {"BoolType": bool, "IntType": int, "SymIntType": int, "FloatType": float}


class BoundCall(NamedTuple):
    """A call, together with the graph's values that fill its slots."""

    call: Json  # without `slots`
    sources: list[Any]  # the graph's value for each slot


class _WrongOverloadError(Exception):
    """The node does not mean this overload."""


def bind(node: Any, values: Mapping[Any, Any]) -> BoundCall:
    """Return the call of the overload that fits the node best.

    The node's `overload_name` is often absent or empty, so it is only a hint.
    """
    name = str(surgery.aten_name(node))
    fits: list[tuple[float, int, BoundCall]] = []
    for schema, _ in operators.overloads(name):
        attempt = _OverloadFit(name, values)
        try:
            arguments = attempt.arguments(node, schema)
        except _WrongOverloadError:
            continue
        used = [at for at, value in enumerate(node.outputs) if nodes.is_used(value)]
        call = {"operator": name, "overload": schema.overload_name, "arguments": arguments, "outputs": used}
        hinted = schema.overload_name == surgery.attribute(node, "overload_name")
        fits.append((attempt.doubt - 0.05 * hinted, len(fits), BoundCall(call, attempt.sources)))
    if not fits:
        raise ObstacleError(f"no form of it in torch {torch.__version__} takes these arguments and gives these results")
    return min(fits)[2]


class _OverloadFit:
    """Fits a node to one overload. `doubt` grows with each argument that is only just acceptable."""

    def __init__(self, name: str, values: Mapping[Any, Any]) -> None:
        self._values = values
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(name)
        self.sources: list[Any] = []
        self.doubt = 0.0

    def arguments(self, node: Any, schema: Any) -> Json:
        self._check_results(node, schema)
        named = {name: attribute.value for name, attribute in node.attributes.items() if name not in _NOT_ARGUMENTS}
        inputs, arguments = list(node.inputs), {}
        for at, parameter in enumerate(schema.arguments):
            kind = parameter.real_type
            if parameter.name in named:
                given = named.pop(parameter.name)
                argument = self._literal(kind, given if isinstance(given, str) else np.array(given))
            elif inputs and _takes_tensors(kind) and inputs[0] is not None and not nodes.is_list(inputs[0].producer()):
                # The old fallback spreads a list of tensors over the node's inputs.
                count = max(1, len(inputs) - sum(not later.kwarg_only for later in schema.arguments[at + 1 :]))
                argument = [self._value(kind.getElementType(), inputs.pop(0)) for _ in range(count)]
                self.doubt += 4
            elif inputs:
                argument = self._value(kind, inputs.pop(0), first=at == 0)
            elif parameter.has_default_value() or kind.kind() == "OptionalType":
                argument = parameter.default_value
                self.doubt += 0.1
            else:
                raise _WrongOverloadError
            arguments[parameter.name] = argument
        if named or any(value is not None for value in inputs):
            raise _WrongOverloadError
        return arguments

    def _check_results(self, node: Any, schema: Any) -> None:
        if str(schema.returns[0].type) == "List[Tensor]":
            if len(node.outputs) == 1 and "_outputs" not in node.attributes:  # a list, of a length not recorded
                raise _WrongOverloadError
        elif len(node.outputs) > len(schema.returns):
            raise _WrongOverloadError
        else:
            self.doubt += len(schema.returns) - len(node.outputs)

    def _value(self, kind: Any, value: Any, first: bool = False) -> Any:
        held = None if value is None else self._values[value]
        if held is None:
            return self._literal(kind, None)
        kind = _required(kind)
        if kind.kind() == "TensorType":
            return self._tensor(value, held, first)
        if kind.kind() == "ListType" and nodes.is_list(value.producer()):
            return [self._value(kind.getElementType(), member) for member in value.producer().inputs]
        if kind.kind() == "ListType" and _joins_numbers(value, self._values):
            return [number for part in value.producer().inputs for number in self._numbers(kind, part)]
        literal = self._literal(kind, held)
        if nodes.is_literal(value):
            return literal
        if not isinstance(held, np.ndarray) or not isinstance(literal, (list, int, float)):
            raise _WrongOverloadError
        self.doubt += 2
        return self._slot(value, NUMBERS if held.ndim == 1 and kind.kind() == "ListType" else NUMBER)

    def _numbers(self, kind: Any, part: Any) -> Any:
        if nodes.is_literal(part):
            return self._value(kind, part)
        return [self._value(kind.getElementType(), part.producer().inputs[0])]

    def _tensor(self, value: Any, held: Any, first: bool) -> Any:
        if not isinstance(held, np.ndarray):
            raise _WrongOverloadError
        # A Python number is written as a constant without axes, and takes no part in type promotion.
        if nodes.is_literal(value) and not held.ndim and held.dtype in (np.float64, np.int64, np.bool_):
            if self._takes_numbers and not first:
                return held.item()
            self.doubt += 1
        return self._slot(value, TENSOR)

    def _slot(self, value: Any, role: str) -> Json:
        self.sources.append(value)
        return {"slot": len(self.sources) - 1, "as": role}

    def _literal(self, kind: Any, held: Any) -> Any:
        if held is None and kind.kind() == "OptionalType":
            return None
        kind = _required(kind)
        if kind.kind() == "DeviceObjType" and isinstance(held, str):
            return "cpu"
        if kind.kind() == "StringType" and isinstance(held, str):
            return held
        if kind.kind() == "ListType" and isinstance(held, list) and not held:
            return []
        if not isinstance(held, np.ndarray):
            raise _WrongOverloadError
        if kind.kind() == "ListType" and held.ndim <= 1:
            self.doubt += 3 * (not held.ndim)
            members = [self._literal(kind.getElementType(), np.array(number)) for number in held.reshape(-1)]
            return members if held.ndim else members[0]
        sort = "f" if "float" in held.dtype.name else held.dtype.kind.replace("u", "i")
        if held.size != 1:
            raise _WrongOverloadError
        self.doubt += 4 * held.ndim
        names = _ENUMS.get(kind.kind(), "").split()
        if names and sort == "i" and 0 <= held.item() < len(names):
            return {"torch": names[held.item()]}
        if names or sort not in _NUMBERS.get(kind.kind(), ()):
            raise _WrongOverloadError
        self.doubt += _NUMBERS[kind.kind()][sort]
        return _AS[kind.kind()](held.item()) if kind.kind() in _AS else held.item()


def _required(kind: Any) -> Any:
    return kind.getElementType() if kind.kind() == "OptionalType" else kind


def _takes_tensors(kind: Any) -> bool:
    return bool(kind.kind() == "ListType" and _required(kind.getElementType()).kind() == "TensorType")


def _joins_numbers(value: Any, values: Mapping[Any, Any]) -> bool:
    """Tell whether the value is a list of sizes as the exporter writes it: a Concat of constants and numbers."""
    concat = nodes.made_by(value, "Concat")
    return concat is not None and all(
        values[part].ndim == 1 and (nodes.is_literal(part) or nodes.made_by(part, "Unsqueeze"))
        for part in concat.inputs
    )
