"""Seeing every outermost torch call that a model makes."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator

import torch

from harness.workers.intercept.operators import Interceptor, TorchCall, replaced
from harness.workers.model import pytree

_FACTORIES = (
    *("arange", "as_tensor", "empty", "eye", "full", "linspace", "logspace", "ones", "tensor", "zeros"),
    *("hann_window", "hamming_window", "tril_indices", "triu_indices"),
)


def intercepted(interceptor: Interceptor, tensors: Iterable[Any]) -> Any:
    """A context for the rest of a job. `tensors` are the inputs and the weights."""
    mode: Any = getattr(torch.overrides, "TorchFunctionMode", None)
    if not hasattr(mode, "__enter__"):
        return _by_subclass(interceptor, tensors)

    class Observing(mode):
        def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            return interceptor(_call(function, arguments, keywords))

    return Observing()


def _call(function: Any, arguments: Any, keywords: Any) -> TorchCall:
    return TorchCall(getattr(function, "__name__", "").strip("_"), function, arguments, keywords or {})


@contextlib.contextmanager
def _by_subclass(interceptor: Interceptor, tensors: Iterable[Any]) -> Iterator[None]:
    """Before 1.13 only a tensor's class can ask to see calls, so every tensor in reach is given one."""
    inside: list[bool] = []

    def observed(call: TorchCall) -> Any:
        if inside:
            return call.make()
        inside.append(True)
        try:
            with torch._C.DisableTorchFunction():
                if call.function is torch.Tensor.__iter__:
                    return iter(adopted(interceptor(call._replace(function=torch.Tensor.unbind))))
                return adopted(interceptor(call))
        finally:
            inside.pop()

    class Observed(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            return observed(_call(function, arguments, keywords))

    def adopted(result: Any) -> Any:
        for _, leaf in pytree.leaves(result, ""):
            if type(leaf) in (torch.Tensor, torch.nn.Parameter):
                leaf.__class__ = Observed
        return result

    adopted(list(tensors))
    with replaced([(torch, name, name) for name in _FACTORIES], observed):
        yield
