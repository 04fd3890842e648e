"""This module defines the format of an expectations file."""

import difflib
import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.environments.machines import is_kind_of, machine_choices, machine_name
from harness.environments.matrix import matrix
from harness.errors import UsageError, unknown
from harness.expectations.issues import Issue, read_issues
from harness.files import read_toml
from harness.flags import EXPORTERS
from harness.results.records import GIVEN_FILE, Cell
from harness.results.vocabulary import ExportType, Mode, Status

SHARED = "_all.toml"  # applies to every file in its folder, and is never rewritten
UNEXPLAINED = "Not yet explained"  # how the reason of an entry that the harness wrote begins
Opset = int | Literal["default"]


class Point(NamedTuple):
    """A cell, as a rule sees it."""

    case: str
    torch: str
    exporter: str
    export_type: ExportType
    opset: Opset
    runtime: str

    @classmethod
    def of(cls, cell: Cell) -> "Point":
        opset: Opset = cell.opset_requested or "default"
        return cls(cell.case, _release(cell.torch), cell.exporter, cell.export_type, opset, cell.runtime)


class Where(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A set of cells. A key that is left out stands for all."""

    machine: tuple[str, ...] = ()  # systems, processors or both: "macos", "x86_64", "linux-arm64"
    case: tuple[str, ...] = ()  # whole names, in which * is a wildcard
    torch: str = ""  # as in a requirement: ">=1.12.0,<1.13.1"
    exporter: tuple[str, ...] = ()
    export_type: tuple[ExportType, ...] = ()
    opset: tuple[Opset, ...] = ()
    runtime: tuple[str, ...] = ()
    variant: str | None = None

    def __post_init__(self) -> None:
        SpecifierSet(self.torch)
        for name in set(self.exporter) - {*every_exporter(), GIVEN_FILE}:
            raise ValueError(unknown("exporter", name, (*every_exporter(), GIVEN_FILE)))
        for name in self.machine:
            if machine_name(name) not in machine_choices():
                raise ValueError(unknown("machine", name, machine_choices()))

    def has_cell(self, point: Point, variant: str | None) -> bool:
        listed = zip((self.exporter, self.export_type, self.opset, self.runtime), point[2:], strict=True)
        return (
            all(not values or value in values for values, value in listed)
            and self.variant in (None, variant)
            and self.has_case(point.case)
            and self.has_release(point.torch)
        )

    def has_machine(self, machine: str) -> bool:
        return not self.machine or any(is_kind_of(machine, kind) for kind in self.machine)

    def has_case(self, name: str) -> bool:
        return not self.case or bool(_names(self.case).fullmatch(name))

    def has_release(self, version: str) -> bool:
        return _in_range(self.torch, version)


class Expectation(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A status, a mode or both, that some cells are known to have. Or else an assumption that their passes rest on."""

    status: Status | None = None
    cause: str | None = None  # the cell's `cause`, so that another fault with the same status is noticed
    detail: str | None = None  # a part of the cell's `detail`, where the cause is too wide
    mode: Mode | None = None
    assumption: str | None = None  # the text of the line that it cites, or its place as "file.py:LINE"
    intermittent: bool = False  # it counts only in a run that shows it
    issue: str | None = None  # the id of the one that gives its reason and link
    reason: str = ""
    link: str | None = None
    where: tuple[Where, ...]

    def __post_init__(self) -> None:
        if self.status is None and self.mode is None and self.assumption is None:
            raise ValueError("a known outcome needs a status or a mode, or else an assumption")
        if self.assumption is not None and (self.status or self.mode or self.cause or self.detail):
            raise ValueError("an entry for an assumption takes no status, mode, cause or detail")
        for key, text in (("assumption", self.assumption), ("detail", self.detail)):
            if text is not None and not text.strip():
                raise ValueError(f"`{key}` cannot be empty")
        if self.status is not None and not self.status.counts:
            raise ValueError(f"{self.status} cannot be expected")
        if self.intermittent and (self.mode or not (self.status and self.cause)):
            raise ValueError("an intermittent outcome needs a status and a cause, and takes no mode")
        if not (self.reason.strip() or self.issue):
            raise ValueError("a known outcome needs a reason, or an issue")

    def holds(self, point: Point, variant: str | None, machine: str) -> bool:
        return any(where.has_cell(point, variant) and where.has_machine(machine) for where in self.where)

    def has_failure_of(self, cell: Cell) -> bool:
        return self.status is cell.status and self.cause in (None, cell.cause) and (self.detail or "") in cell.detail


class _ExpectationsFile(Struct, forbid_unknown_fields=True):
    known: tuple[Expectation, ...] = ()


class _SharedFile(Struct):
    known: tuple[Expectation, ...] = ()


def every_exporter() -> tuple[str, ...]:
    return (*EXPORTERS, *matrix().hosted)


def read_rules(path: Path) -> tuple[Expectation, ...]:
    """Return the file's rules, each with the reason and the link of its issue."""
    return _with_issues(read_toml(path, _ExpectationsFile).known if path.exists() else (), path)


def read_own_rules(path: Path) -> tuple[Expectation, ...]:
    """As `read_rules`, beside a user's model or script. The file may also be that script's own configuration."""
    if not path.is_file():
        return ()
    for key in read_toml(path, dict[str, object]).keys() - {"known"}:
        if difflib.get_close_matches(key.lower(), ["known"], cutoff=0.8) and key.lower() != "unknown":
            raise UsageError(f"{path}: {unknown('table', key, ['known'])}")
    return _with_issues(read_toml(path, _SharedFile).known, path)


def _with_issues(rules: Sequence[Expectation], path: Path) -> tuple[Expectation, ...]:
    issues = read_issues(path.parent) if any(rule.issue for rule in rules) else {}
    for name in {rule.issue for rule in rules if rule.issue} - issues.keys():
        raise UsageError(f"{path}: {unknown('issue', name, issues)}")
    return tuple(
        replace(rule, reason=issues[rule.issue].reason, link=rule.link or issues[rule.issue].link)
        if rule.issue
        else rule
        for rule in rules
    )


def rules_of_issues(issues: Iterable[Issue], cell: Cell) -> list[Expectation]:
    """Return rules to put before all others. An issue that the cell shows wins, and one that it should show yields."""
    found = []
    for issue in issues:
        rule = functools.partial(
            Expectation, status=issue.status, issue=issue.id, reason=issue.reason, link=issue.link, where=()
        )
        if issue.is_shown_by(cell):
            found.append(rule(cause=cell.cause, intermittent=True))
        elif issue.holds and issue.is_about(cell):
            found.append(rule(cause=issue.cause))
    return found


@functools.cache
def _names(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns), re.DOTALL)


@functools.cache
def _in_range(specifiers: str, version: str) -> bool:
    return SpecifierSet(specifiers).contains(version)


@functools.cache
def _release(version: str) -> str:
    """Return the release of a version. A nightly build counts as the release that it leads to."""
    return Version(version).base_version
