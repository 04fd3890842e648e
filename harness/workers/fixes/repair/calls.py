"""One call of a torch operator, as JSON that a job can run or export without the graph around it.

operator, overload   its name
arguments            by name: a literal, a list, {"torch": "float32"} or {"slot": N, "as": ROLE}
slots                the dtype and shape of each value that the graph supplies; None for a dynamic axis
outputs              which of its results are used
rule                 whether to compute it by its function in `equivalents`, in place of the operator itself
in_float32           whether to compute in that, and round the results to the 16-bit floats that it was given
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import ml_dtypes
import numpy as np
import torch

from harness.workers import Json
from harness.workers.fixes.equivalents import EQUIVALENTS, embedding
from harness.workers.fixes.repair import operators

TENSOR, NUMBER, NUMBERS = "tensor", "number", "numbers"  # the roles of a slot
_NARROW = (torch.float16, torch.bfloat16)
_BINDINGS = (torch._C._VariableFunctions, torch._C._nn, torch._C._linalg, torch._C._special, torch.Tensor)


def to_torch(array: Any) -> Any:
    """Copy an array into a tensor. It must be a copy, since an operator may write to its arguments."""
    array = np.array(array, order="C")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def widened(value: Any) -> Any:
    """Return a float array as float64, for a run that shows how far rounding moves an answer."""
    return value.astype(np.float64) if isinstance(value, np.ndarray) and "float" in value.dtype.name else value


def map_slots(argument: Any, change: Callable[[Json], Any]) -> Any:
    """Return the argument with each reference to a slot replaced by `change(reference)`."""
    if isinstance(argument, list):
        return [map_slots(member, change) for member in argument]
    if isinstance(argument, dict) and "slot" in argument:
        return change(argument)
    return argument


def number_slots(call: Json) -> set[int]:
    """Return the slots that stand for arguments other than tensors, such as sizes."""
    uses: list[Json] = []
    map_slots(list(call["arguments"].values()), uses.append)
    return {use["slot"] for use in uses if use["as"] != TENSOR}


def run(call: Json, slots: Sequence[Any]) -> list[Any]:
    """Make the call, and return the results that the graph uses. This runs eagerly and under both exporters."""
    if call.get("in_float32"):
        narrow = next(tensor.dtype for tensor in slots if tensor.dtype in _NARROW)
        wide = run(
            dict(call, in_float32=False), [tensor.float() if tensor.dtype == narrow else tensor for tensor in slots]
        )
        return [result.to(narrow) if result.dtype == torch.float32 else result for result in wide]
    traced_numbers = []

    def fill(use: Json) -> Any:
        tensor = slots[use["slot"]]
        if use["as"] == TENSOR:
            return tensor
        numbers = [tensor] if use["as"] == NUMBER else [tensor[at] for at in range(tensor.shape[0])]
        if torch.jit.is_tracing():
            traced_numbers.extend(numbers)
        else:
            numbers = [number.item() for number in numbers]
        return numbers[0] if use["as"] == NUMBER else numbers

    arguments = {
        name: getattr(torch, argument["torch"])
        if isinstance(argument, dict) and "torch" in argument
        else map_slots(argument, fill)
        for name, argument in call["arguments"].items()
    }
    if call.get("rule"):
        results = _by_rule(call, slots, arguments)
    else:
        schema, function = operators.find(call["operator"], call["overload"])
        if traced_numbers and schema.name.startswith("aten::"):
            # Only torch's Python bindings let the tracer follow a tensor that stands for a number.
            name = schema.name.partition("::")[2]
            bindings = (getattr(home, name) for home in _BINDINGS if hasattr(home, name))
            function = _slice if name == "slice" else next(bindings, function)
        by_keyword = {parameter.name for parameter in schema.arguments if parameter.kwarg_only}
        keywords = {name: value for name, value in arguments.items() if name in by_keyword and value is not None}
        results = function(*(value for name, value in arguments.items() if name not in by_keyword), **keywords)
    results = list(results) if isinstance(results, (list, tuple)) else [results]
    if any(results[at] is None for at in call["outputs"]):
        raise NotImplementedError
    return [results[at] for at in call["outputs"]]


def _by_rule(call: Json, slots: Sequence[Any], arguments: Json) -> Any:
    for tensor, slot in zip(slots, call["slots"]):
        tensor.dynamic_axes = [axis for axis, size in enumerate(slot["shape"]) if size is None]
    if call["operator"] == embedding.EQUAL_BAGS:
        return embedding.equal_bags(**arguments)
    schema = operators.find(call["operator"], call["overload"]).schema
    keywords = {parameter.name: arguments[parameter.name] for parameter in schema.arguments if parameter.kwarg_only}
    positional = [value for name, value in arguments.items() if name not in keywords]
    return EQUIVALENTS[call["operator"]](*positional, **keywords)


def floors(call: Json) -> bool:
    return bool(call["operator"] == "floor_divide" or call["arguments"].get("rounding_mode") == "floor")


def _slice(tensor: Any, dim: int, start: Any, end: Any, step: Any) -> Any:
    return tensor[(*[slice(None)] * (dim % tensor.dim()), slice(start, end, step))]
