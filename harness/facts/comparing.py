"""What the jobs of `harness compare` are given, and what they observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from harness.facts import File, NamedBound


@dataclass(frozen=True)
class Asked:
    """A graph, and how a data set is to be read for it."""

    graph: File
    outputs: Sequence[str]  # those that are wanted, in order
    other_names: Mapping[str, str]  # that its inputs and outputs may have in the data set


@dataclass(frozen=True)
class Drawing:
    bounds: Sequence[NamedBound]
    is_exact: bool  # the other graph should be right on large values too
    thresholds: Sequence[int]  # sizes to try both sides of, the most telling first


@dataclass(frozen=True)
class NamedNode:
    operator: str
    name: str  # its own, or else that of its first output


@dataclass(frozen=True)
class FirstDifference:
    node: NamedNode
    counterpart: NamedNode | None  # in the reference
    distance: float | None  # from the nearest of the reference's values, relative to that one's size
