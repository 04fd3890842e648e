"""How values flow through a graph that the harness did not export."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence


@dataclass(frozen=True)
class OutputFeed:
    """What one output is computed from."""

    precision: str | None  # the coarsest 16-bit float on the way to it
    is_quantised: bool
    is_sequence: bool


@dataclass(frozen=True)
class Branch:
    own_inputs: Sequence[str]  # that nothing else reads
    placeholders: Sequence[str]  # the outputs for which it only gives an empty constant


@dataclass(frozen=True)
class Switch:
    """An input that chooses between two graphs, as `use_cache_branch` does."""

    input: str
    if_true: Branch
    if_false: Branch


@dataclass(frozen=True)
class Flow:
    outputs: Sequence[OutputFeed]
    switch: Switch | None
    thresholds: Sequence[int] = ()  # the whole numbers at which a size may make the graph behave otherwise
