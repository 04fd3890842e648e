"""Operators that an exporter or a runtime refuses or gets wrong, written in ones that they get right.

A rule takes a call and its arguments by name. It raises NotImplementedError where it does not apply.
"""

from __future__ import annotations

from typing import Any, Callable

from harness.workers import Json
from harness.workers.repair.rules import (
    attention,
    elementwise,
    embedding,
    indexing,
    losses,
    ordering,
    pooling,
    recurrent,
    resizing,
)

RULES: dict[str, Callable[[Json, Json], Any]] = {
    **attention.RULES,
    **elementwise.RULES,
    **embedding.RULES,
    **indexing.RULES,
    **losses.RULES,
    **ordering.RULES,
    **pooling.RULES,
    **recurrent.RULES,
    **resizing.RULES,
}
# The exporters' Loop for this gives NaN for an empty bag, which the generated inputs may not hold.
BEFORE_EXPORTERS = ("embedding_bag",)
