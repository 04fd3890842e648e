"""What the jobs of harness.workers.fixes.repair observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Example, Failure
from harness.facts.graphs import Graph


@dataclass(frozen=True)
class GraphChange:
    """One line of the list of changes: `count` times, `what` was turned into `into`."""

    what: str
    into: str
    count: int


@dataclass(frozen=True)
class Method:
    """One way to translate a group of nodes."""

    exporter: str
    rule: bool = False  # a rule of ours is exported, and not the operator itself
    assumes: bool = False  # it takes sizes that were the same in every run for constants
    call: str = ""  # as workers.fixes.repair.calls describes it
    in_float32: bool = False  # and not in the 16-bit floats that it is given


@dataclass(frozen=True)
class NodeGroup:
    """The nodes that make the same torch call on the same shapes. They share one translation."""

    name: str  # of its placeholder in the draft
    title: str
    place: str  # of its first node
    count: int
    computed: bool  # the graph computes some of its numbers, such as the sizes of a view
    methods: Sequence[Method]  # in the order to try
    samples: Sequence[Example]
    call: str = ""  # as torch itself makes it
    free: Sequence[int] = ()  # the call's tensors whose content comes from the graph's inputs


@dataclass(frozen=True)
class EdgeCase:
    """A group's call on unusual values, such as zeros or NaN, with torch's answer."""

    name: str
    nan: bool  # among its inputs or torch's results
    example: Example


@dataclass(frozen=True)
class Survey:
    """What running the original showed: its answers, and the groups of nodes to replace."""

    unreadable: str | None = None
    obstacles: Sequence[str] = ()
    examples: Sequence[Example] = ()
    sizes: Sequence[dict[str, int]] = ()  # of the dynamic axes in each example
    groups: Sequence[NodeGroup] = ()
    changes: Sequence[GraphChange] = ()
    opset: int = 0  # of the repaired graph


@dataclass(frozen=True)
class Translation:
    """The result of exporting one group's call as a graph of its own."""

    failure: Failure | None = None
    graph: Graph | None = None
    operators: Sequence[str] = ()
    frozen: bool = False  # the exporter took a dynamic axis or a computed number for a constant


@dataclass(frozen=True)
class Assembly:
    """The result of splicing the translations into the draft."""

    obstacle: str | None = None
    graph: Graph | None = None
    changes: Sequence[GraphChange] = ()
