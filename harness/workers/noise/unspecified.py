"""Eager with other choices wherever torch's documentation leaves one open.

Those are the order of tied values in a sort or a selection, the order of an unsorted result, and the cast of a float
that the integer cannot hold. Whatever changes with the choice, however many operators later, is open too.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from harness.workers.intercept.operators import TorchCall

LOWEST_FIRST, HIGHEST_FIRST = 0, 1  # of tied indices. ONNX asks for the first, and any other number is a seed
# `max`, `min`, `argmax` and `argmin` promise the first of a tie, so they are not here.
_ASCENDING = ("kthvalue", "median", "nanmedian", "cummin")
_CASTS = ("to_copy", "to", "byte", "char", "short", "int", "long")


class Choices:
    """An interceptor for one run, which hands the calls that leave nothing open to `otherwise`."""

    def __init__(self, order: int | None, otherwise: Any = TorchCall.make) -> None:
        """Without an order it makes torch's own choices, and only notes whether there were any."""
        self._order, self._otherwise = order, otherwise
        self._random = np.random.RandomState(order)
        self.met = False

    def __call__(self, call: TorchCall) -> Any:
        source = call.arguments[0] if call.arguments else None
        if not isinstance(source, torch.Tensor) or source.is_quantized or call.in_place or "out" in call.keywords:
            return self._otherwise(call)
        if call.name in _CASTS:
            return self._cast(source, self._otherwise(call))
        if call.name.startswith("unique") and not call.argument(1, "sorted", True):
            self.met = True
            keywords = {name: value for name, value in call.keywords.items() if name != "sorted"}
            return call.make() if self._order is None else call.function(source, True, *call.arguments[2:], **keywords)
        descending = _descends(call)
        if descending is None:
            return self._otherwise(call)
        result = call.make()
        if not source.numel() or not (isinstance(result, tuple) or call.name == "argsort"):
            return result
        self.met = True
        return result if self._order is None else self._reordered(call, result, descending)

    def _reordered(self, call: TorchCall, result: Any, descending: bool) -> Any:
        """These operators only compare, so on distinct ranks they give the indices of one order of the ties."""
        source = call.arguments[0].detach()
        values = (source.double() if source.is_floating_point() else source).numpy().reshape(-1)
        if call.name not in ("sort", "argsort", "topk") and (values != values).any():
            return result  # which propagates a NaN
        ranks = np.empty(values.size)
        ranks[np.lexsort((self._keys(values.size) * (-1 if descending else 1), values))] = np.arange(values.size)
        ranked = torch.from_numpy(ranks.reshape(tuple(source.shape)))
        if call.name == "mode":
            axis, keeps = call.argument(1, "dim", -1), call.argument(2, "keepdim", False)
            is_mode = source == (result[0] if keeps else result[0].unsqueeze(axis))
            return type(result)((result[0], ((ranked + 1) * is_mode.double()).argmax(axis, keeps)))
        if call.name == "topk" and not call.argument(4, "sorted", True):
            axis = call.argument(2, "dim", -1)
            indices = torch.topk(ranked, call.argument(1, "k", 1), axis, descending)[1]
            indices = indices.index_select(axis, torch.from_numpy(np.argsort(self._keys(indices.shape[axis]))))
            return type(result)((source.gather(axis, indices), indices))
        indices = call._replace(arguments=(ranked, *call.arguments[1:])).make()
        return indices if call.name == "argsort" else type(result)((result[0], indices[1]))

    def _keys(self, count: int) -> Any:
        if self._order in (LOWEST_FIRST, HIGHEST_FIRST):
            return np.arange(count) * (1 if self._order == LOWEST_FIRST else -1)
        return self._random.permutation(count)

    def _cast(self, source: Any, result: Any) -> Any:
        if not source.is_floating_point() or "int" not in str(result.dtype) or result.is_quantized:
            return result
        limits, whole = torch.iinfo(result.dtype), source.detach().double().trunc()
        fits = (whole >= limits.min) & (whole <= limits.max)
        if fits.all():
            return result
        self.met = True
        if self._order in (None, LOWEST_FIRST):
            return result
        return torch.where(fits, result, torch.full_like(result, self._random.randint(128)))


def _descends(call: TorchCall) -> bool | None:
    """Whether an operator that gives indices takes the largest value first. None for any other operator."""
    if call.name in ("sort", "argsort") and not call.keywords.get("stable"):
        return bool(call.argument(2, "descending", False))
    if call.name == "topk":
        return bool(call.argument(3, "largest", True))
    if call.name in ("cummax", "mode") or ("max_pool" in call.name and "backward" not in call.name):
        return True
    return False if call.name in _ASCENDING else None
