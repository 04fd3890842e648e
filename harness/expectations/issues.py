"""Known issues, each written once in a catalogue's _issues.toml."""

import fnmatch
from pathlib import Path

from msgspec import Struct

from harness.errors import UsageError
from harness.files import read_toml
from harness.results.records import Cell
from harness.results.vocabulary import Status

ISSUES = "_issues.toml"


class Issue(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """With only a reason, it is for `[[known]]` entries to name. With a status too, it finds its own cells."""

    id: str
    reason: str
    link: str | None = None
    status: Status | None = None
    runtime: tuple[str, ...] = ()  # names, in which * is a wildcard
    cause: str = "*"  # likewise
    holds: tuple[str, ...] = ()  # operators. A graph with one of them must show the issue, or fail in another known way

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("an issue needs a reason")
        finds_cells = bool(self.runtime and (self.holds or self.cause != "*"))
        if (self.status or self.runtime or self.holds or self.cause != "*") and not (
            finds_cells and self.status and self.status.failed
        ):
            raise ValueError(
                "to find its own cells, an issue needs a failing `status`, a `runtime`, and `holds` or a `cause`"
            )

    def is_about(self, cell: Cell) -> bool:
        in_runtime = any(fnmatch.fnmatchcase(cell.runtime, pattern) for pattern in self.runtime)
        return in_runtime and (not self.holds or not cell.operators.keys().isdisjoint(self.holds))

    def is_shown_by(self, cell: Cell) -> bool:
        return (
            self.status is cell.status
            and self.is_about(cell)
            and fnmatch.fnmatchcase(cell.cause, self.cause.replace("[", "[[]"))
        )


class _IssuesFile(Struct, forbid_unknown_fields=True):
    issue: tuple[Issue, ...] = ()


def read_issues(folder: Path) -> dict[str, Issue]:
    path, found = folder / ISSUES, dict[str, Issue]()
    if path.exists():
        for issue in read_toml(path, _IssuesFile).issue:
            if found.setdefault(issue.id, issue) is not issue:
                raise UsageError(f"{path} has two issues with the id {issue.id!r}")
    return found
