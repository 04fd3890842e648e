"""Bring an expectations file in line with a run. Reasons stay, and so do the cells that the run did not cover."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from packaging.version import Version

from harness.environments.machines import this_machine
from harness.environments.matrix import matrix
from harness.expectations.issues import read_issues
from harness.expectations.review import deciding, mode_agrees, status_agrees
from harness.expectations.rules import (
    SHARED,
    UNEXPLAINED,
    Expectation,
    Opset,
    Point,
    Where,
    read_rules,
    rules_of_issues,
)
from harness.expectations.selectors import Space, compress, expand
from harness.facts.cases import ListedCase
from harness.files import write_atomically
from harness.results.records import Cell
from harness.results.vocabulary import Mode, Stage, Status

WIDEST_LINE = 200


class _Draft:
    """The part of a rule that names the same machines, or none, as the set of cells that it covers."""

    def __init__(self, rule: Expectation, table: int, machines: tuple[str, ...], space: Space) -> None:
        self.rule, self.table, self.machines = rule, table, machines  # `table` is the rule's place in its file
        self.selectors = [where for where in rule.where if where.machine == machines]
        self.for_variants = [where for where in self.selectors if where.variant]
        self.points = expand((where for where in self.selectors if not where.variant), space)
        self.before = set(self.points)

    def applies_on(self, machine: str) -> bool:
        return Where(machine=self.machines).has_machine(machine)

    def written(self, space: Space) -> list[Where]:
        if self.points == self.before:
            return self.selectors
        selectors = [
            msgspec.structs.replace(selector, machine=self.machines) for selector in compress(self.points, space)
        ]
        return [*selectors, *self.for_variants]


def rewrite(source: Path, listed: Sequence[ListedCase], cells: Sequence[Cell], machine: str | None = None) -> bool:
    """Rewrite the TOML beside a file of cases from cells that ran on one machine. Return whether it changed."""
    path, cells = source.with_suffix(".toml"), [cell for cell in cells if cell.status.counts]
    machine = machine or this_machine()
    shared, rules = read_rules(source.with_name(SHARED)), read_rules(path)
    neighbours = [rule for other in sorted(source.parent.glob("*.toml")) for rule in _readable(other)]
    space = _space(listed, rules, cells)
    drafts = [
        _Draft(rule, table, machines, space)
        for table, rule in enumerate(rules)
        for machines in list(dict.fromkeys(where.machine for where in rule.where)) or [()]
    ]
    issues = [issue for issue in read_issues(source.parent).values() if issue.status]
    for cell in cells:
        # A cell that shows an issue says nothing of what the graph would give otherwise.
        if not any(issue.is_shown_by(cell) for issue in issues):
            _withdraw([draft for draft in drafts if draft.applies_on(machine)], cell, space)
    for cell in cells:
        point = Point.of(cell)
        its = [draft for draft in drafts if point in draft.points or _for_variant(draft, cell)]
        covering = rules_of_issues(issues, cell)
        covering += [rule for rule in shared if rule.holds(point, cell.variant, machine)]
        covering += [draft.rule for draft in its if draft.applies_on(machine)]
        status, mode = deciding(covering, cell)
        # What is known of this cell on other machines must not be overridden there.
        alone = any(not draft.applies_on(machine) for draft in its)
        if not status_agrees(status, cell):
            rule = Expectation(status=cell.status, cause=cell.cause or None, reason=_placeholder(cell.detail), where=())
            draft = _draft_for(rule, point, drafts, neighbours, space, machine, alone=alone)
            draft.points |= _reach(cell, point, space)
        if not mode_agrees(mode, cell):
            rule = Expectation(mode=cell.mode or Mode.HONOURED, reason=_placeholder(", ".join(cell.aten_ops)), where=())
            draft = _draft_for(rule, point, drafts, neighbours, space, machine, alone=alone)
            draft.points |= _in_every_runtime(point, space)
    if all(draft.points == draft.before for draft in drafts):
        return False
    _write(path, drafts, len(rules), space)
    return True


def _readable(path: Path) -> tuple[Expectation, ...]:
    return read_rules(path) if path.name == SHARED or path.with_suffix(".py").exists() else ()


def _for_variant(draft: _Draft, cell: Cell) -> bool:
    return any(where.has_cell(Point.of(cell), cell.variant) for where in draft.for_variants)


def _placeholder(detail: str) -> str:
    return f"{UNEXPLAINED}: {detail}".rstrip(": ")


def _space(listed: Sequence[ListedCase], rules: Sequence[Expectation], cells: Sequence[Cell]) -> Space:
    selectors, points = [where for rule in rules for where in rule.where], [Point.of(cell) for cell in cells]
    named = [version for selector in selectors for version in re.findall(r"\d+\.\d+\.\d+", selector.torch)]
    opsets: set[Opset] = {opset for selector in selectors for opset in selector.opset} | {
        point.opset for point in points
    }
    opsets |= {opset for case in listed for opset in case.opsets}
    runtimes = [
        *(name for name, runtime in matrix().runtime.items() if runtime.module.isidentifier()),
        *matrix().ort_releases,
        *(name for selector in selectors for name in selector.runtime),
        *(point.runtime for point in points),
    ]
    return Space(
        cases=[case.name for case in listed],
        releases=sorted({*matrix().versions, *named, *(point.torch for point in points)}, key=Version),
        opsets=["default", *sorted(opset for opset in opsets if isinstance(opset, int))],
        runtimes=list(dict.fromkeys(runtimes)),
    )


def _withdraw(drafts: Sequence[_Draft], cell: Cell, space: Space) -> None:
    """Take the cell out of every rule that it contradicts."""
    point = Point.of(cell)
    everywhere = _in_every_runtime(point, space)
    if any(_for_variant(draft, cell) for draft in drafts):
        return
    if any(draft.rule.intermittent and point in draft.points and status_agrees(draft.rule, cell) for draft in drafts):
        return  # the other rules are for the runs that do not show this fault
    # Where a rule for this machine has the last word, the general ones are for the other machines.
    last = deciding([draft.rule for draft in drafts if point in draft.points], cell)[0]
    overridden = status_agrees(last, cell) and any(
        draft.rule is last and draft.machines and point in draft.points for draft in drafts
    )
    for draft in drafts:
        if draft.rule.intermittent:
            continue
        if not mode_agrees(draft.rule, cell):
            draft.points -= everywhere
        elif not status_agrees(draft.rule, cell) and not overridden:
            # An export that failed did so for every runtime, the ones that were not run included.
            draft.points -= everywhere if draft.rule.status is Status.EXPORT_ERROR else _reach(cell, point, space)


def _reach(cell: Cell, point: Point, space: Space) -> set[Point]:
    return _in_every_runtime(point, space) if cell.stage in (Stage.EAGER, Stage.EXPORT) else {point}


def _in_every_runtime(point: Point, space: Space) -> set[Point]:
    return {point._replace(runtime=runtime) for runtime in space.runtimes}


def _draft_for(
    rule: Expectation,
    point: Point,
    drafts: list[_Draft],
    neighbours: Sequence[Expectation],
    space: Space,
    machine: str,
    *,
    alone: bool,
) -> _Draft:
    """Return the rule that already says this, or a new one, which takes a neighbouring file's reason if there is one.

    The rule applies on `machine`. With `alone`, it applies on no other.
    """

    def same(other: Expectation) -> bool:
        alike = (other.status, other.cause, other.mode) == (rule.status, rule.cause, rule.mode)
        return alike and not (other.intermittent or other.detail)

    # A cause such as "wrong values" says nothing of why, so its reason holds for one function only. One that was
    # written for other runtimes may not hold for this one.
    particular = rule.status in (Status.MISMATCH, Status.CRASH, Status.TIMEOUT, Status.INCONCLUSIVE, Status.PASS, None)

    def is_kin(draft: _Draft) -> bool:
        held = [other for other in draft.points | draft.before if other.exporter == point.exporter]
        held = [other for other in held if other.case.partition("[")[0] == point.case.partition("[")[0]]
        return any(not draft.before or not rule.status or other.runtime == point.runtime for other in held)

    for draft in drafts:
        reaches = draft.machines == (machine,) if alone else draft.applies_on(machine)
        if reaches and same(draft.rule) and (not particular or is_kin(draft)):
            return draft
    known = (
        None
        if particular
        else next((other for other in neighbours if same(other) and UNEXPLAINED not in other.reason), None)
    )
    table = drafts[-1].table + 1 if drafts else 0
    drafts.append(_Draft(msgspec.structs.replace(known or rule, where=()), table, (machine,) if alone else (), space))
    return drafts[-1]


def _write(path: Path, drafts: Sequence[_Draft], old: int, space: Space) -> None:
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig")) if path.exists() else tomlkit.document()
    tables = document.setdefault("known", tomlkit.aot())
    for draft in (draft for draft in drafts if draft.table >= old):
        fields = msgspec.to_builtins(draft.rule)
        left_out = ("where", "reason", "link") if draft.rule.issue else ("where",)
        tables.append({key: value for key, value in fields.items() if value and key not in left_out})
    for index in sorted({draft.table for draft in drafts if draft.points != draft.before}, reverse=True):
        selectors = [selector for draft in drafts if draft.table == index for selector in draft.written(space)]
        if selectors:
            tables[index]["where"] = _array(selectors)
        else:
            del tables[index]
    text = re.sub(r"\n+\[\[known]]", "\n\n[[known]]", tomlkit.dumps(document)).strip()
    if text:
        write_atomically(path, f"{text}\n".encode())
    else:
        path.unlink()


def _array(selectors: Sequence[Where]) -> Any:
    lines = []
    for selector in selectors:
        fields = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in msgspec.to_builtins(selector).items()
        }
        texts = {key: tomlkit.item(value).as_string() for key, value in fields.items()}
        texts["case"] = texts.pop("case", "[]")  # last, as it is the longest
        if sum(map(len, texts.values())) > WIDEST_LINE - 70:
            texts["case"] = (
                "[\n" + "".join(f"        {tomlkit.string(name).as_string()},\n" for name in selector.case) + "    ]"
            )
        lines.append("    { " + ", ".join(f"{key} = {text}" for key, text in texts.items()) + " },\n")
    return tomlkit.array("[\n" + "".join(lines) + "]")
