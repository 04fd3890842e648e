"""One call of a torch operator, as JSON that a job can run or export without the graph around it.

operator, overload   its name
arguments            by name: a literal, a list, {"torch": "float32"} or {"slot": N, "as": ROLE}
slots                the dtype and shape of each value that the graph supplies; None for a dynamic axis
outputs              which of its results are used
rule                 whether to compute it by the function in `rules`, in place of the operator itself
in_float32           whether to compute in that, and round the results to the 16-bit floats that it was given
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import ml_dtypes
import numpy as np
import torch

from harness.workers import Json
from harness.workers.repair import operators, rules

TENSOR, NUMBER, NUMBERS = "tensor", "number", "numbers"  # the roles of a slot
_NARROW = (torch.float16, torch.bfloat16)
_BINDINGS = (torch._C._VariableFunctions, torch._C._nn, torch._C._linalg, torch._C._special, torch.Tensor)


def to_torch(array: Any) -> Any:
    """A copy, since an operator may write to its arguments."""
    array = np.array(array, order="C")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def widened(value: Any) -> Any:
    """In float64, for a run that shows how far rounding moves an answer."""
    return value.astype(np.float64) if isinstance(value, np.ndarray) and "float" in value.dtype.name else value


def map_slots(argument: Any, change: Callable[[Json], Any]) -> Any:
    if isinstance(argument, list):
        return [map_slots(each, change) for each in argument]
    if isinstance(argument, dict) and "slot" in argument:
        return change(argument)
    return argument


def number_slots(call: Json) -> set[int]:
    """The slots that stand for arguments other than tensors, such as sizes."""
    uses: list[Json] = []
    map_slots(list(call["arguments"].values()), uses.append)
    return {use["slot"] for use in uses if use["as"] != TENSOR}


def run(call: Json, slots: Sequence[Any]) -> list[Any]:
    """The results that are used. The same code runs eagerly and under both exporters."""
    if call.get("in_float32"):
        narrow = next(each.dtype for each in slots if each.dtype in _NARROW)
        wide = run(dict(call, in_float32=False), [each.float() if each.dtype == narrow else each for each in slots])
        return [each.to(narrow) if each.dtype == torch.float32 else each for each in wide]
    traced_numbers = []

    def fill(use: Json) -> Any:
        tensor = slots[use["slot"]]
        if use["as"] == TENSOR:
            return tensor
        numbers = [tensor] if use["as"] == NUMBER else [tensor[at] for at in range(tensor.shape[0])]
        if torch.jit.is_tracing():
            traced_numbers.extend(numbers)
        else:
            numbers = [each.item() for each in numbers]
        return numbers[0] if use["as"] == NUMBER else numbers

    arguments = {
        name: getattr(torch, each["torch"]) if isinstance(each, dict) and "torch" in each else map_slots(each, fill)
        for name, each in call["arguments"].items()
    }
    if call.get("rule"):
        results = rules.RULES[call["operator"]](call, arguments)
    else:
        schema, function = operators.find(call["operator"], call["overload"])
        if traced_numbers and schema.name.startswith("aten::"):
            # Only torch's Python bindings let the tracer follow a tensor that stands for a number.
            name = schema.name.partition("::")[2]
            bindings = (getattr(home, name) for home in _BINDINGS if hasattr(home, name))
            function = _slice if name == "slice" else next(bindings, function)
        by_keyword = {each.name for each in schema.arguments if each.kwarg_only}
        keywords = {name: value for name, value in arguments.items() if name in by_keyword and value is not None}
        results = function(*(value for name, value in arguments.items() if name not in by_keyword), **keywords)
    results = list(results) if isinstance(results, (list, tuple)) else [results]
    return [results[at] for at in call["outputs"]]


def _slice(tensor: Any, dim: int, start: Any, end: Any, step: Any) -> Any:
    return tensor[(*[slice(None)] * (dim % tensor.dim()), slice(start, end, step))]
