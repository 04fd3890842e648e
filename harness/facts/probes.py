"""What the jobs of harness.workers.inputs are given, and what they observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Example, Failure


@dataclass(frozen=True)
class Axis:
    input: int  # its place among the model's inputs
    axis: int


@dataclass(frozen=True)
class Bound:
    """The range that a user gave for the size of an axis, or else for the values of an input. None is no limit."""

    input: int
    axis: int | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Follower:
    """An axis that grows by `rise` whenever the axis that it follows grows by `run`."""

    axis: Axis
    rise: int = 1
    run: int = 1


@dataclass(frozen=True)
class Resize:
    """One size for some axes that must agree."""

    axes: Sequence[Axis]
    size: int
    followers: Sequence[Follower] = ()


@dataclass(frozen=True)
class Change:
    """Other values for one input. harness.workers.inputs.values says what each kind does with its amount."""

    input: int
    kind: str
    amount: float = 0
    span: tuple[int, int] | None = None  # the elements that it touches, in row-major order. None for all


@dataclass(frozen=True)
class Recipe:
    """How a probe is made from an example. The same recipe always gives the same probe."""

    example: int
    resizes: Sequence[Resize] = ()
    changes: Sequence[Change] = ()
    step: int = 0  # from 1, for a call on the graph's own earlier outputs. Such a probe is not made from its recipe

    @property
    def empties(self) -> bool:
        """Say whether it gives some axis the size 0."""
        return not all(resize.size for resize in self.resizes)


@dataclass(frozen=True)
class Tracing:
    """One of the traces of a job, which makes them in the same order each time."""

    number: int


@dataclass(frozen=True)
class Request:
    most: int  # probes
    axes: Sequence[Axis]  # the dynamic ones
    bounds: Sequence[Bound]
    nan: bool
    seconds: float  # the deadline of the job
    tied: Sequence[Sequence[Axis]] = ()  # which only grow and shrink together
    skipped: Sequence[Recipe | Tracing] = ()  # eager died of these in an earlier attempt


@dataclass(frozen=True)
class Decision:
    """One pass of eager through a place where Python decides something, or takes a value from a tensor."""

    key: str  # the same for the same pass in every run
    source: str  # "file.py:LINE"
    code: str
    turns_at: Resize | None = None  # the size at which it should come out otherwise, if that was too large to try
    reads_values: bool = False  # and not sizes alone


@dataclass(frozen=True)
class Probe:
    recipe: Recipe
    example: Example
    work: int  # the elements that eager computed or read from its weights
    turned: Sequence[Decision]  # those that came out otherwise than on the first example


@dataclass(frozen=True)
class Broadcast:
    """A probe that gives the size 1 to only some of the axes that otherwise agree."""

    group: Sequence[Axis]
    probe: Probe
    is_of_flags: bool = False  # it parts zeros and ones, such as token types, from the input that they describe


@dataclass(frozen=True)
class Derived:
    """The probes of one model, the most telling first."""

    probes: Sequence[Probe]
    decisions: Sequence[Decision]  # on the first example, that other inputs could turn
    draws: Sequence[Decision]  # from Python's or numpy's generators
    accounted: Sequence[str]  # the lines at which whatever Python takes of a size was observed
    has_takes: bool  # some of the decisions were only seen while the model was traced
    untraced: Failure | None  # how the model fails while it is traced, if it does
    turned_by_examples: Sequence[Decision]
    movable: Sequence[Resize]  # each group of axes that eager lets change, at its size in the example
    broadcasts: Sequence[Broadcast]  # that eager accepts
    example: int  # from which the probes were made
    hung: Sequence[Recipe]
    unwatched: Failure | None  # how the model fails while its decisions are watched, if it does
    cut_short: bool  # by the deadline
