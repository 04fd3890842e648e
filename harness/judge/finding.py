"""One reason for a status."""

from collections.abc import Iterable

from msgspec import Struct

from harness.results.records import Difference, Placement
from harness.results.vocabulary import Stage, Status


class Finding(Struct, frozen=True):
    status: Status
    stage: Stage | None = None
    detail: str = ""
    cause: str = ""
    difference: Difference | None = None
    placement: Placement | None = None


PASS = Finding(Status.PASS)


def worst(findings: Iterable[Finding]) -> Finding:
    """The first of the highest rank. There must be one: a cell cannot pass on no evidence."""
    return min(findings, key=lambda finding: finding.status.rank)
