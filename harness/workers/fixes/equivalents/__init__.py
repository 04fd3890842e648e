"""The table of torch calls that an exporter or a runtime refuses or gets wrong, written in calls that they get right.

An equivalent takes the arguments of its ATen operator, with `input` for `self`, and raises NotImplementedError where it
does not apply. `repair` exports it in place of an ATen node. A workaround shows it to users, with every function and
constant of this folder that it names, so those names must be distinct and it may import nothing but torch.
"""

from __future__ import annotations

from typing import Any, Callable

from harness.workers.fixes.equivalents import (
    attention,
    elementwise,
    embedding,
    indexing,
    losses,
    matrices,
    ordering,
    pooling,
    recurrent,
    reductions,
    resizing,
)

_TABLES = (
    attention,
    elementwise,
    embedding,
    indexing,
    losses,
    matrices,
    ordering,
    pooling,
    recurrent,
    reductions,
    resizing,
)
EQUIVALENTS: dict[str, Callable[..., Any]] = {
    name: equivalent for table in _TABLES for name, equivalent in table.EQUIVALENTS.items()
}
# For the calls whose equivalent builds in a size, a longer one that does not.
FOR_DYNAMIC_SIZES: dict[str, Callable[..., Any]] = pooling.FOR_DYNAMIC_SIZES
