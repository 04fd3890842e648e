"""Whether an object of any class holds a tensor."""

from __future__ import annotations

import gc
import types
from typing import Any, Callable

import torch

_CODE = (type, types.ModuleType, types.FunctionType)  # through which everything in the process can be reached


def reaches(value: Any, is_wanted: Callable[[Any], bool] = torch.is_tensor) -> bool:
    """Follow every reference, so that a container which the harness cannot take apart hides nothing."""
    seen, waiting = set(), [value]
    while waiting:
        found = waiting.pop()
        if is_wanted(found):
            return True
        if id(found) not in seen and not isinstance(found, _CODE):
            seen.add(id(found))
            waiting += gc.get_referents(found)
    return False
