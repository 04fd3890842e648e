"""Seeing every outermost torch call that a model makes."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Dict, Iterable, Iterator, Tuple

import torch

from harness.workers.model import pytree

# Given a function and its arguments, it makes the call and returns the result.
Observer = Callable[[Any, Tuple[Any, ...], Dict[str, Any]], Any]
_FACTORIES = (
    *("arange", "as_tensor", "empty", "eye", "full", "linspace", "logspace", "ones", "tensor", "zeros"),
    *("hann_window", "hamming_window", "tril_indices", "triu_indices"),
)


def intercepted(observer: Observer, tensors: Iterable[Any]) -> Any:
    """A context for the rest of a job. `tensors` are the inputs and the weights."""
    mode: Any = getattr(torch.overrides, "TorchFunctionMode", None)
    if not hasattr(mode, "__enter__"):
        return _by_subclass(observer, tensors)

    class Observing(mode):
        def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            return observer(function, arguments, keywords or {})

    return Observing()


@contextlib.contextmanager
def _by_subclass(observer: Observer, tensors: Iterable[Any]) -> Iterator[None]:
    """Before 1.13 only a tensor's class can ask to see calls, so every tensor in reach is given one."""
    inside: list[bool] = []

    def observed(function: Any, *arguments: Any, **keywords: Any) -> Any:
        if inside:
            return function(*arguments, **keywords)
        inside.append(True)
        try:
            with torch._C.DisableTorchFunction():
                if function is torch.Tensor.__iter__:
                    return iter(adopted(observer(torch.Tensor.unbind, arguments, {})))
                return adopted(observer(function, arguments, keywords))
        finally:
            inside.pop()

    class Observed(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            return observed(function, *arguments, **(keywords or {}))

    def adopted(result: Any) -> Any:
        for _, leaf in pytree.leaves(result, ""):
            if type(leaf) in (torch.Tensor, torch.nn.Parameter):
                leaf.__class__ = Observed
        return result

    adopted(list(tensors))
    for name in _FACTORIES:
        setattr(torch, name, functools.partial(observed, getattr(torch, name)))
    yield
