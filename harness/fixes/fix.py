"""The protocol of a fix, with what it is given and what it gives back."""

import dataclasses
import enum
import functools
from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct

from harness.engine.trial import Trial
from harness.facts.graphs import Renaming
from harness.fixes.changes import Changes
from harness.fixes.frozen import surely_frozen
from harness.fixes.precision.records import Narrowed
from harness.graphs.file import GraphFile
from harness.judge.finding import Finding
from harness.models.export_options import ExportOptions
from harness.results.records import Cell
from harness.results.vocabulary import ExportType
from harness.results.wording import listed
from harness.results.workaround import Remedy, Workaround
from harness.runner.once import Once


class Proven(Struct, frozen=True):
    """One graph that passed in each of some runtimes."""

    trial: Trial
    options: ExportOptions
    cells: Sequence[Cell]
    summary: str = ""  # what it took, beyond a plain export
    state: Sequence[str] = ()  # the model's attributes that the graph takes as its last inputs, and returns last
    converted: GraphFile | None = None  # the smaller graph that was made of the export
    narrowed: Narrowed | None = None
    names: Renaming | None = None  # that the graph gets when it is packed

    @property
    def graph(self) -> GraphFile:
        graph = self.converted or self.trial.exported(self.options).graph
        assert graph is not None
        return graph


class Solution(Struct, frozen=True):
    workaround: Workaround
    proven: Proven | None = None  # None if its graph is not one that `export` may write

    @classmethod
    def of(cls, kind: Remedy, proven: Proven, session: str = "") -> "Solution":
        """`session` is the source that starts the runtime, if the solution relies on how that is done."""
        passed = proven.cells[0]
        call = passed.call + session
        return cls(Workaround(kind=kind, summary=proven.summary, call=call, assumptions=passed.assumptions), proven)


class Obstacle(enum.Enum):
    STATE = enum.auto()  # the model keeps some between calls
    FROZEN = enum.auto()  # the model's Python decides on a size or on data
    OTHER = enum.auto()


@dataclasses.dataclass
class Failing:
    """The candidate that a search starts from, and the runtimes in which another must pass."""

    trial: Trial
    cell: Cell
    runtimes: Sequence[str]
    ships: bool  # a file is wanted that passes by itself, rather than advice
    tried: dict[tuple[ExportOptions, str], Cell]  # this and `once` are shared by all searches of the trial
    once: Once
    stuck: Changes | None = None  # as far as mending got
    unsearched: list[str] = dataclasses.field(default_factory=list)  # what the search left undone, as "could not ..."

    @property
    def plain(self) -> ExportOptions:
        return ExportOptions(self.cell.exporter, ExportType.ONNX, self.cell.opset_requested)

    @property
    def finding(self) -> Finding:
        return self.trial.verified(ExportOptions.of(self.cell), self.cell.runtime).finding

    @functools.cached_property
    def obstacle(self) -> Obstacle:
        if self.finding.attributes:
            return Obstacle.STATE
        return Obstacle.FROZEN if surely_frozen(self.trial, self.cell) else Obstacle.OTHER

    def prove(self, options: ExportOptions, summary: str) -> Proven | None:
        """Run another candidate, and stop at the first runtime in which it fails."""
        for runtime in self.runtimes:
            if (options, runtime) not in self.tried:
                self.tried[options, runtime] = self.trial.cell(options, runtime, in_full=False)
            if not self.tried[options, runtime].works:
                return None
        return Proven(self.trial, options, [self.tried[options, runtime] for runtime in self.runtimes], summary)

    def describe(self, options: ExportOptions, change: str = "") -> str:
        """Say what a candidate takes, as in "use opset 17, and repair the file"."""
        other = differences(self.cell, options)
        if not other:
            return change
        return f"use {other}, and {change}" if change else f"use {other}"


class Fix(Protocol):
    """Turns a failing candidate into others."""

    def applies(self, failing: Failing, helped: Collection["Fix"]) -> bool:
        """Say whether to try this fix. `helped` are the earlier ones that found a solution."""

    def solve(self, failing: Failing) -> Sequence[Solution]:
        """Return the candidates to offer. Each has been run, and has passed."""


def differences(cell: Cell, options: ExportOptions) -> str:
    """Say how the options differ from the cell's, as in "the torchscript exporter and opset 17"."""
    parts = [
        (options.exporter != cell.exporter, f"the {options.exporter} exporter"),
        (options.export_type is not cell.export_type, f"export type {options.export_type}"),
        (options.opset != cell.opset_requested, f"opset {options.opset}" if options.opset else "the default opset"),
    ]
    return listed([text for differs, text in parts if differs])
