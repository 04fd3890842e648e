"""One reason for a status."""

import re
from collections.abc import Iterable

from msgspec import Struct

from harness.results.records import Cell, Difference, Placement
from harness.results.vocabulary import Stage, Status


class Finding(Struct, frozen=True):
    status: Status
    stage: Stage | None = None
    detail: str = ""
    cause: str = ""
    difference: Difference | None = None
    placement: Placement | None = None

    @classmethod
    def of(cls, cell: Cell) -> "Finding":
        return cls(cell.status, cell.stage, cell.detail, cell.cause, cell.difference)

    @property
    def example(self) -> int:
        """The one that `detail` is about, from 0. The first where it names none."""
        match = re.search(r"(?:^|could not run |, and )example (\d+)", self.detail)
        return int(match[1]) - 1 if match else 0


PASS = Finding(Status.PASS)


def worst(findings: Iterable[Finding]) -> Finding:
    """The first of the highest rank. There must be one: a cell cannot pass on no evidence."""
    return min(findings, key=lambda finding: finding.status.rank)
