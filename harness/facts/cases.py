"""What a file of model functions holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure, NamedBound


@dataclass(frozen=True)
class ListedCase:
    name: str
    function: str
    variant: int  # which of the function's parameter sets
    source: str
    line: int
    opsets: Sequence[int] = ()
    rtol: float | None = None
    atol: float | None = None
    tags: Sequence[str] = ()
    since: str | None = None
    link: str | None = None
    auto_axes: bool = False
    bounds: Sequence[NamedBound] = ()


@dataclass(frozen=True)
class Listing:
    failure: Failure | None = None
    functions: Sequence[str] = ()  # all of the file's model functions
    cases: Sequence[ListedCase] = ()
