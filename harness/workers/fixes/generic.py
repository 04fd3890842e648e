"""Equivalents that serve any call, and are made of torch's own functions."""

from __future__ import annotations

import concurrent.futures
import importlib
from typing import Any, Callable

import torch


def restated(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Make the call, and tell the exporter the dtype of its result, and the shape of one that is a single element."""
    result = function(*args, **kwargs)
    if all(size == 1 for size in result.shape):
        result = result.reshape([1] * result.dim())
    return result.to(result.dtype, copy=True)


def from_the_front(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Make the call with its axes counted from the front, since some translations forget that one may be negative."""
    given = {**dict(zip((argument.name for argument in operator._schema.arguments), args)), **kwargs}
    rank = next(value[0] if isinstance(value, (list, tuple)) else value for value in given.values()).dim()
    rank += operator._schema.name in ("aten::stack", "aten::unsqueeze")
    for name, value in given.items():
        if "dim" in name and name != "keepdim" and value is not None:
            given[name] = [axis % rank for axis in value] if isinstance(value, (list, tuple)) else value % rank
    return operator(*list(given.values())[: len(args)], **{name: given[name] for name in kwargs})


def decomposed(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Call torch's own decomposition of an operator."""
    decomposition = importlib.import_module("torch._decomp").decomposition_table[operator]
    if not torch.jit.is_tracing():
        return decomposition(*args, **kwargs)
    # The tracer's sizes are tensors, which decompositions reject. So one is first recorded in another thread.
    tensors = [argument for argument in args if torch.is_tensor(argument)]

    def of_tensors(*given: Any) -> Any:
        waiting = iter(given)
        return decomposition(*(next(waiting) if torch.is_tensor(argument) else argument for argument in args), **kwargs)

    record = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx(of_tensors)
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: record(*(tensor.detach() for tensor in tensors))).result().forward(*tensors)
