"""Other values for a model's inputs, which are torch's tensors and Python's numbers."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np
import torch

from harness.facts import NamedBound
from harness.workers.inputs.values import varied
from harness.workers.model import functions
from harness.workers.process import tensors

_FOR_FLOATS = (("stretch", 0), ("normal", 1), ("scale", -1), ("scale", 0), ("scale", 100))
_FOR_OTHERS = (("flip", 0), ("sparse", 0), ("fill", 0), ("shift", 1), ("shift", -1))


def array_of(value: Any) -> Any:
    """Floats are widened, since numpy lacks some of torch's."""
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = tensors.bare(value)
    return (value.double() if value.is_floating_point() else value).numpy()


def like(array: Any, value: Any) -> Any:
    """Return the array in the form of one of the model's inputs."""
    if not isinstance(value, torch.Tensor):
        return type(value)(array)
    return torch.from_numpy(np.array(array)).to(value.dtype).to(value.device)


def is_zero(value: Any) -> bool:
    """Say whether an input is a tensor of numbers that are all 0, which hides any factor."""
    is_numbers = isinstance(value, torch.Tensor) and value.dtype != torch.bool and value.numel() > 0
    return is_numbers and not array_of(value).any()


def second_examples(values: Sequence[Any]) -> Iterator[list[Any]]:
    """Yield inputs to follow a lone example, the most telling first and the most likely to be accepted last."""

    def other(value: Any, for_floats: str, for_integers: str, random: Any) -> Any:
        if not is_zero(value):
            for_floats, for_integers = "stretch" if isinstance(value, torch.Tensor) else "", ""
        kind = for_floats if array_of(value).dtype.kind in "fc" else for_integers
        return like(varied(array_of(value), kind, 1, random), value) if kind else value

    for_zeros = [("normal", "alternate"), ("positive", "")] if any(map(is_zero, values)) else []
    for for_floats, for_integers in (*for_zeros, ("", "")):
        random = np.random.RandomState(functions.SEED)
        yield [other(value, for_floats, for_integers, random) for value in values]


def other_values(value: Any, beside: Sequence[Any]) -> Iterator[Any]:
    """Yield stand-ins for one input, of its own shape and dtype, some of which a model may reject."""
    if not isinstance(value, torch.Tensor):
        yield from [not value] if isinstance(value, bool) else (value + 1, value - 1, -value)
        return
    array, random = array_of(value), np.random.RandomState(functions.SEED)
    alike = [array_of(other) for other in beside if isinstance(other, torch.Tensor) and other is not value]
    yield from (like(other, value) for other in alike if other.shape == array.shape)  # which a test of equality needs
    for kind, amount in (("roll", 0), *(_FOR_FLOATS if array.dtype.kind in "fc" else _FOR_OTHERS)):
        yield like(varied(array, kind, amount, random), value)


def within(bounds: Sequence[NamedBound], name: str, other: Any, own: Any) -> Any:
    """An element that passed the user's bound lands between that and the example's `own`, so that no ties are made."""
    bound, values, start = {bound.name: bound for bound in bounds}.get(name), array_of(other), array_of(own)
    if bound is None or values.dtype.kind == "c":
        return other
    nearest = np.clip(values, -np.inf if bound.low is None else bound.low, np.inf if bound.high is None else bound.high)
    is_float = isinstance(other, torch.Tensor) and other.is_floating_point()
    shares = np.random.RandomState(functions.SEED).uniform(0.1, 0.9, values.shape) if is_float else 0
    with np.errstate(invalid="ignore"):
        inside = np.where(np.isfinite(start) & is_float, start + (nearest - start) * shares, start)
    return like(np.where(nearest == values, values, inside), other)
