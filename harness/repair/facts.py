"""What the jobs of harness.workers.repair observe."""

from msgspec import Struct

from harness.facts import Example, Failure, Graph


class GraphChange(Struct, frozen=True):
    """One line of the list of changes: `count` times, `what` was turned into `into`."""

    what: str
    into: str
    count: int


class Method(Struct, frozen=True):
    """One way to translate a group of nodes."""

    exporter: str
    rule: bool = False  # a rule of ours is exported, and not the operator itself
    assumes: bool = False  # it takes sizes that were the same in every run for constants
    call: str = ""  # as workers.repair.calls describes it
    in_float32: bool = False  # and not in the 16-bit floats that it is given


class NodeGroup(Struct, frozen=True):
    """The nodes that make the same torch call on the same shapes. They share one translation."""

    name: str  # of its placeholder in the draft
    title: str
    place: str  # of its first node
    count: int
    computed: bool  # the graph computes some of its numbers, such as the sizes of a view
    methods: tuple[Method, ...]  # in the order to try
    samples: tuple[Example, ...]
    call: str = ""  # as torch itself makes it
    free: tuple[int, ...] = ()  # the call's tensors whose content comes from the graph's inputs


class EdgeCase(Struct, frozen=True):
    """A group's call on unusual values, such as zeros or NaN, with torch's answer."""

    name: str
    nan: bool  # among its inputs or torch's results
    example: Example


class EdgeCases(Struct, frozen=True):
    """All the edge cases of one call that torch accepts."""

    edges: tuple[EdgeCase, ...]


class Survey(Struct, frozen=True):
    """What running the original showed: its answers, and the groups of nodes to replace."""

    unreadable: str | None = None
    obstacles: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    sizes: tuple[dict[str, int], ...] = ()  # of the dynamic axes in each example
    groups: tuple[NodeGroup, ...] = ()
    changes: tuple[GraphChange, ...] = ()
    sidecars: tuple[str, ...] = ()
    opset: int = 0  # of the repaired graph


class Translation(Struct, frozen=True):
    """The result of exporting one group's call as a graph of its own."""

    failure: Failure | None = None
    graph: Graph | None = None
    operators: tuple[str, ...] = ()
    frozen: bool = False  # the exporter took a dynamic axis or a computed number for a constant


class Assembly(Struct, frozen=True):
    """The result of splicing the translations into the draft."""

    obstacle: str | None = None
    graph: Graph | None = None
    changes: tuple[GraphChange, ...] = ()
