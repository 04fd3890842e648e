"""Swapping torch calls while a model runs, under either exporter."""

from __future__ import annotations

import contextlib
import copy
import functools
from typing import Any, Callable, Mapping

import torch


def with_equivalents(model: Any, equivalents: Mapping[str, Callable[..., Any]]) -> Any:
    """Return a twin of the model that calls these in place of the torch functions of those names."""

    class Swapping(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if getattr(function, "__name__", None) in equivalents:
                with contextlib.suppress(NotImplementedError, TypeError):
                    return equivalents[function.__name__](*args, **(kwargs or {}))
            return function(*args, **(kwargs or {}))

    @functools.wraps(model.forward)
    def forward(*args: Any, **kwargs: Any) -> Any:
        with Swapping(), contextlib.ExitStack() as patches:
            # Otherwise a mode sees torch's wrappers in Python, and not the calls inside them.
            for module in (torch.functional, torch.nn.functional, torch._tensor):
                for name in [name for name in vars(module) if name.startswith("has_torch_function")]:
                    patches.callback(setattr, module, name, getattr(module, name))
                    setattr(module, name, lambda *_: False)
            return model.forward(*args, **kwargs)

    twin = copy.copy(model)
    twin.forward = forward
    return twin
