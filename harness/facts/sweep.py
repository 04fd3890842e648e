"""What the jobs of harness.workers.sweep observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure


@dataclass(frozen=True)
class ListedSample:
    """Arguments are Python, with each tensor as its dtype and shape."""

    args: Sequence[str]
    kwargs: dict[str, str]
    content: str  # the digest of the tensors' values
    oddness: int = 0  # the plainest call has the least


@dataclass(frozen=True)
class OperatorEntry:
    """One operator, or one variant of it, at one dtype."""

    name: str
    dtypes: Sequence[str] = ()  # all that OpInfo lists for the CPU
    samples: Sequence[ListedSample] = ()
    failure: Failure | None = None  # of the code that makes the samples
