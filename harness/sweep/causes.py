"""Give a sweep's wrong answers their root causes, where somebody has worked them out."""

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.expectations.review import explaining
from harness.expectations.rules import Point, read_rules
from harness.models.catalogue import builtin_folder
from harness.results.records import Cell, Known

CAUSES = "_sweep.toml"


class Causes:
    """A follow-up for engine.run.run. The entries only explain cells, so a pass in their place is no surprise."""

    def __init__(self) -> None:
        self._rules = read_rules(builtin_folder() / CAUSES)

    def __call__(self, trial: Trial, cells: list[Cell]) -> list[Cell]:
        return [replace(cell, known=self.of(cell)) for cell in cells]

    def of(self, cell: Cell) -> Known | None:
        return explaining(self._rules, cell, Point.of(cell))
