"""The shared noise itself. Both sides can look it up for any shape, so a shape may depend on the data or on noise."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import numpy as np

from harness.facts.draws import CATEGORICAL, NORMAL, PERIOD


@functools.lru_cache(maxsize=None)
def table(kind: str) -> Any:
    """A categorical draw is the largest of its logits plus Gumbel noise, which rounding hardly ever changes."""
    random = np.random.RandomState(0)  # whose numbers are the same in every release of numpy
    if kind == NORMAL:
        return random.standard_normal(PERIOD).astype(np.float32)
    uniform = (random.permutation(1 << 16)[:PERIOD] + 0.5) / (1 << 16)  # 1 - u is exact, and neither is 0
    return (-np.log(-np.log(uniform)) if kind == CATEGORICAL else uniform).astype(np.float32)


def noise(kind: str, start: int, shape: Sequence[int]) -> Any:
    count = int(np.prod(shape, dtype=np.int64))
    return table(kind).take(np.arange(start, start + count) % PERIOD).reshape(tuple(shape))
