"""What the jobs of harness.workers.fixes observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

TABLE, DECOMPOSITION, RESTATED, OTHER_AXES = "table", "decomposition", "restated", "other axes"


@dataclass(frozen=True)
class Equivalent:
    """Something to call in place of one of torch's functions."""

    call: str  # that function's name
    origin: str
    expression: str  # over torch and the names in workers/fixes/


@dataclass(frozen=True)
class ModelCalls:
    equivalents: Sequence[Equivalent]  # for each call, the one to try first comes first
    operators: dict[str, Sequence[str]]  # for each call, the ATen operators that it ran
    writes: bool = False  # one of those works in place
