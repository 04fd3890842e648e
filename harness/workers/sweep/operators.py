"""Turn one sample of an OpInfo entry into a model function.

The store watches this file and none of its neighbours, so all that shapes the model is here.
"""

from __future__ import annotations

import copy
import itertools
import types
from typing import Any, Callable, Iterator

import torch
from torch.testing._internal.common_methods_invocations import op_db

from harness.workers.model import functions

SEED = 1234  # what newer releases seed each sample with themselves
_LITERALS = (type(None), type(...), bool, int, float, str, slice, torch.dtype, torch.layout, torch.memory_format)
# OpInfo fixes the seed around random operators. That would hide their randomness, and be exported with them.
_MODEL = """\
def unseeded(op, *args, **kwargs):
    return op(*args, **kwargs)


class Operator(torch.nn.Module):
    def forward({parameters}):
        return op({arguments})
"""


def sample(operator: str, dtype: str, index: int) -> tuple[Any, tuple[Any, ...]]:
    """Return a model that calls the operator on one sample, and its inputs.

    Each tensor of the sample is an input of the graph, and every other argument is a constant.
    """
    entry = entries()[operator]
    tensors: list[Any] = []
    objects: list[Any] = []

    def keep(value: Any) -> str:
        if isinstance(value, torch.Tensor):
            tensors.append(plain(value))
            return f"x{len(tensors) - 1}"
        objects.append(value)
        return f"objects[{len(objects) - 1}]"

    args, kwargs = written(next(itertools.islice(samples(entry, dtype), index, None)), keep)
    source = _MODEL.format(
        parameters=", ".join(["self", *(f"x{number}" for number in range(len(tensors)))]),
        arguments=", ".join([*args, *(f"{name}={text}" for name, text in kwargs.items())]),
    )
    names = {"torch": torch, "op": entry.op, "objects": objects, "inf": float("inf"), "nan": float("nan")}
    scope: dict[str, Any] = {"__name__": __name__, **names}
    # Under a file name that is not ours, since what the operator raises must not count as a failure of the harness.
    exec(compile(source, "<operator>", "exec", dont_inherit=True), scope)
    home = getattr(entry.op, "__globals__", {})
    if "wrapper_set_seed" in home:
        home["wrapper_set_seed"] = scope["unseeded"]
    return scope["Operator"](), tuple(tensors)


def entries() -> dict[str, Any]:
    """Return OpInfo's entries by name, with the variant after a dot.

    Where old releases repeat a name, the repeats are numbered.
    """
    found: dict[str, Any] = {}
    for entry in op_db:
        name = first = ".".join(filter(None, (entry.name, entry.variant_test_name))).replace(" ", "_")
        numbers = itertools.count(2)
        while name in found:
            name = f"{first}.{next(numbers)}"
        found[name] = entry
    return found


def samples(entry: Any, dtype: str) -> Iterator[Any]:
    """Yield OpInfo's samples. If even the plainest gives keywords that can be left out, it comes last without them."""
    functions.seed(SEED)
    seen = []
    for given in entry.sample_inputs_func(entry, "cpu", getattr(torch, dtype), False):
        seen.append(given)
        yield given
        functions.seed(SEED)
    plainest = min(seen, key=oddness, default=None)
    if plainest and plainest.kwargs:
        try:
            entry.op(*copy.deepcopy((plainest.input, *plainest.args)))
        except Exception:
            return
        yield types.SimpleNamespace(input=plainest.input, args=plainest.args, kwargs={})


def oddness(given: Any) -> int:
    """Count a sample's arguments. An input with fewer than two values counts for more than any of them."""
    is_tiny = isinstance(given.input, torch.Tensor) and given.input.numel() < 2
    return 100 * is_tiny + len(given.args) + len(given.kwargs)


def plain(tensor: Any) -> Any:
    """Return the tensor as a runtime gets it: contiguous, and with no storage around it for `as_strided` to read."""
    tensor = tensor.detach()
    return tensor.clone(memory_format=torch.contiguous_format) if tensor.layout == torch.strided else tensor


def written(given: Any, write: Callable[[Any], str]) -> tuple[list[str], dict[str, str]]:
    """Return a sample's arguments as Python source. `write` gives the source of each value that has no literal."""

    def text(value: Any) -> str:
        if type(value) in (list, tuple, torch.Size):
            items = ", ".join(map(text, value))
            if isinstance(value, list):
                return f"[{items}]"
            return f"({items},)" if len(value) == 1 else f"({items})"
        return repr(value) if type(value) in _LITERALS else write(value)

    args = [text(value) for value in (given.input, *given.args)]
    return args, {name: text(value) for name, value in given.kwargs.items()}
