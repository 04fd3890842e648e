"""What the jobs of harness.workers.repair observe."""

from msgspec import Struct

from harness.facts import Example, Failure, Graph


class Change(Struct, frozen=True):
    what: str
    into: str
    count: int


class Way(Struct, frozen=True):
    """One way to get a translation of a site."""

    exporter: str
    rule: bool = False  # a rule of ours is exported, and not the operator itself
    assumes: bool = False  # it takes sizes that were the same in all probes for constants
    call: str = ""  # as workers.repair.calls describes it
    in_float32: bool = False  # and not in the 16-bit floats that it is given


class Site(Struct, frozen=True):
    """The nodes that make one call on the same shapes."""

    name: str  # of its placeholder in the draft
    title: str
    place: str  # of its first node
    count: int
    computed: bool  # the graph computes some of its numbers, such as the sizes of a view
    ways: tuple[Way, ...]  # in the order to try
    samples: tuple[Example, ...]
    call: str = ""  # as torch itself makes it
    free: tuple[int, ...] = ()  # the call's tensors whose content comes from the graph's inputs


class Edge(Struct, frozen=True):
    """A site's answer on values that no probe may have brought to it."""

    name: str
    nan: bool  # among its inputs or torch's results
    example: Example


class Edges(Struct, frozen=True):
    edges: tuple[Edge, ...]


class Survey(Struct, frozen=True):
    unreadable: str | None = None
    obstacles: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    sizes: tuple[dict[str, int], ...] = ()  # of the dynamic axes in each example
    sites: tuple[Site, ...] = ()
    changes: tuple[Change, ...] = ()
    sidecars: tuple[str, ...] = ()
    opset: int = 0  # of the repaired graph


class Translation(Struct, frozen=True):
    failure: Failure | None = None
    graph: Graph | None = None
    operators: tuple[str, ...] = ()
    frozen: bool = False  # the exporter took a dynamic axis or a computed number for a constant


class Assembly(Struct, frozen=True):
    obstacle: str | None = None
    graph: Graph | None = None
    changes: tuple[Change, ...] = ()
