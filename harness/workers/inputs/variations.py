"""Other values for a model's inputs, made from those of an example."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np
import torch

from harness.facts import NamedBound
from harness.workers.model import functions
from harness.workers.model.subject import is_float


def is_zero(value: Any) -> bool:
    """Say whether an input is a tensor of numbers that are all 0, which hides any factor."""
    if not isinstance(value, torch.Tensor) or value.dtype == torch.bool or not value.numel():
        return False
    return not bool((value.double() if is_float(value) else value).ne(0).any())


def second_examples(values: Sequence[Any]) -> Iterator[list[Any]]:
    """Yield inputs to follow a lone example, the most telling first and the most likely to be accepted last."""
    for zeros in ("any", "positive floats", "kept") if any(map(is_zero, values)) else ("kept",):
        random = np.random.RandomState(functions.SEED)
        yield [_filled(value, zeros, random) if is_zero(value) else _scaled(value, random) for value in values]


def other_values(value: Any, beside: Sequence[Any]) -> Iterator[Any]:
    """Yield stand-ins for one input, of its own shape and dtype, some of which a model may reject."""
    random = np.random.RandomState(functions.SEED)
    if not isinstance(value, torch.Tensor):
        yield from [not value] if isinstance(value, bool) else (value + 1, value - 1, -value)
        return
    if not value.numel():
        yield value
        return
    alike = [other for other in beside if isinstance(other, torch.Tensor) and other is not value]
    yield from (like(other, value) for other in alike if other.shape == value.shape)  # which a test of equality needs
    odd = like(random.randint(2, size=tuple(value.shape)), value).double().ne(0)
    yield value.reshape(-1)[torch.from_numpy(np.roll(np.arange(value.numel()), 1))].reshape(value.shape)
    if _is_inexact(value):
        yield _scaled(value, random)
        yield like(random.standard_normal(tuple(value.shape)), value)
        yield from (like(_wide(value) * factor, value) for factor in (-1, 0, 100))
    else:
        numbers, odd = value.long(), odd.long()
        others = [numbers.eq(0), numbers * odd, numbers * 0]
        if value.dtype != torch.bool:
            others += [numbers + 1, numbers - odd]
        yield from (like(other, value) for other in others)


def within(bounds: Sequence[NamedBound], name: str, varied: Any, own: Any) -> Any:
    """Keep other values for the input `name` within the user's bounds on it.

    An element that passed a bound lands between that bound and the example's `own`, so that no ties are made.
    """
    for bound in {bound.name: bound for bound in bounds if bound.name == name}.values():
        low, high = -np.inf if bound.low is None else bound.low, np.inf if bound.high is None else bound.high
        if not isinstance(varied, torch.Tensor):
            return varied if low <= varied <= high else own
        if "complex" in str(varied.dtype):
            return varied
        values, start = (tensor.detach().cpu().double().numpy() for tensor in (varied, own))
        nearest = np.clip(values, low, high)
        shares = np.random.RandomState(functions.SEED).uniform(0.1, 0.9, values.shape) if is_float(varied) else 0
        with np.errstate(invalid="ignore"):
            inside = np.where(np.isfinite(start), start + (nearest - start) * shares, start)
        if (nearest != values).any():
            return like(np.where(nearest == values, values, inside), varied)
    return varied


def like(values: Any, tensor: Any) -> Any:
    """Return an array or tensor as a tensor with another's dtype and device."""
    made = values if isinstance(values, torch.Tensor) else torch.from_numpy(np.asarray(values))
    return made.to(tensor.dtype).to(tensor.device)


def _scaled(value: Any, random: Any) -> Any:
    """Each float gets a factor of its own, so that signs and zeros stay, and no ratio does."""
    if not _is_inexact(value):
        return value
    factors = torch.from_numpy(np.asarray(random.uniform(0.5, 1.5, tuple(value.shape))))
    return like(_wide(value) * factors.to(value.device), value)


def _filled(value: Any, zeros: str, random: Any) -> Any:
    shape = tuple(value.shape)
    if zeros == "any" and _is_inexact(value):
        return like(random.standard_normal(shape), value)
    if zeros == "any":
        return like(np.arange(1, value.numel() + 1).reshape(shape) % 2, value)
    return like(random.uniform(0.1, 0.9, shape), value) if zeros != "kept" and _is_inexact(value) else value


def _wide(value: Any) -> Any:
    return value.detach().double() if is_float(value) else value.detach()


def _is_inexact(value: Any) -> bool:
    return is_float(value) or (isinstance(value, torch.Tensor) and "complex" in str(value.dtype))
