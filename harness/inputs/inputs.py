"""The form of a further kind of input, and of what it shows about a graph."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from harness.graphs.file import GraphFile
from harness.judge.finding import Finding
from harness.references.reference import Batch
from harness.results.records import Cell
from harness.verify.verification import InputResult


class FailingInput(Struct, frozen=True):
    """One input on which a graph fails. Its finding counts it as one more example."""

    batch: Batch
    finding: Finding


class Evidence(Protocol):
    """What some inputs showed about one graph in one runtime."""

    @property
    def finding(self) -> Finding: ...

    @property
    def results(self) -> Sequence[InputResult]:
        """Return enough of them to show every output that was compared, every branch, and which sizes ever differ."""

    @property
    def failing(self) -> Batch | None:
        """Return the input that gave the finding, if that is no pass."""

    @property
    def reduced(self) -> FailingInput | None:
        """Return that input as it is shown to the user: made as plain as it can be, described and saved."""

    def described(self, cell: Cell) -> Cell:
        """Add what these inputs covered."""


class Inputs(Protocol):
    def follows(self, finding: Finding) -> bool:
        """Say whether these inputs are worth trying on a graph that has this finding so far."""

    def tried(self, graph: GraphFile, runtime: str, so_far: Sequence[InputResult]) -> Evidence:
        """Put the inputs through `verify`, a batch at a time. It may raise UnjudgedError."""
