"""Running the changes that a search tries, and telling whether one gets further than another."""

import contextlib
import functools
from typing import NamedTuple

from msgspec.structs import replace

from harness.diagnose.blame import STRICT
from harness.diagnose.parting import parting_of
from harness.errors import HarnessError
from harness.facts.explain import Parting
from harness.fixes.changes import Changes
from harness.fixes.fix import Failing
from harness.graphs.file import GraphFile
from harness.judge.finding import WRONG_OUTPUTS, Finding, Kind
from harness.results.vocabulary import Stage, Status

MOST_EXPORTS = 12  # for one search, beyond those that had been made
_STAGES = list(Stage)


class Fault(NamedTuple):
    changes: Changes
    runtime: str
    finding: Finding
    graph: GraphFile | None  # None if the export failed


class Candidates:
    """Exports are what costs, so they are counted."""

    def __init__(self, failing: Failing) -> None:
        self._trial, self._runtimes, self._unsearched = failing.trial, failing.runtimes, failing.unsearched
        self._exports = {failing.plain}
        self.parting = functools.cache(self._find_parting)

    def fault(self, changes: Changes) -> Fault | None:
        """Where the graph itself is wrong, that comes first, and is seen best in ONNX Runtime without its optimizer."""
        for runtime in self._runtimes:
            if (found := self.finding(changes, runtime)).status is not Status.PASS:
                strict = self.finding(changes, STRICT)
                is_wrong = strict.status in (Status.MISMATCH, Status.INVALID_GRAPH)
                graph = self._trial.exported(changes.options).graph
                return Fault(changes, STRICT, strict, graph) if is_wrong else Fault(changes, runtime, found, graph)
        return None

    def passes(self, changes: Changes) -> bool:
        return all(self.finding(changes, runtime).status is Status.PASS for runtime in self._runtimes)

    def finding(self, changes: Changes, runtime: str) -> Finding:
        found = self._trial.verified(changes.options, runtime).finding
        if found.kind is Kind.OUR_FAILURE:
            self._unsearched.append(f"could not try to {changes.summary or 'export'}: {found.said}")
        return found

    def _affordable(self, changes: Changes) -> bool:
        options = replace(changes.options, epilogue="", disabled=())
        if len(self._exports) <= MOST_EXPORTS:
            self._exports.add(options)
        if options not in self._exports:
            self._unsearched.append(f"stopped after {MOST_EXPORTS} exports")
        return options in self._exports

    def improves(self, fault: Fault, changes: Changes) -> bool:
        if changes == fault.changes or not self._affordable(changes):
            return False
        old, new = fault.finding, self.finding(changes, fault.runtime)
        if new.status is Status.PASS or not new.status.failed or not (old.stage and new.stage):
            return new.status is Status.PASS
        if old.stage is not new.stage:
            return _STAGES.index(new.stage) > _STAGES.index(old.stage)
        if old.kind is Kind.LACKS_VERSION:
            return new.said != old.said
        if new.on_probe and not old.on_probe:
            return True
        if new.stage is not Stage.COMPARE:
            return bool(old.operators) and not set(old.operators) <= set(new.operators)
        if set() < self._wrong_outputs(changes, fault.runtime) < self._wrong_outputs(fault.changes, fault.runtime):
            return True
        if old.on_probe != new.on_probe or fault.runtime != STRICT:
            return False
        before, after = self.parting(fault.changes), self.parting(changes)
        return bool(before and after and after.right > before.right and after.calls[:1] != before.calls[:1])

    def _wrong_outputs(self, changes: Changes, runtime: str) -> set[int]:
        results = self._trial.verified(changes.options, runtime).results
        return {at for result in results for at, found in enumerate(result.by_output) if found.status.failed}

    def _find_parting(self, changes: Changes) -> Parting | None:
        graph = self._trial.exported(changes.options).graph
        with contextlib.suppress(HarnessError):  # the search then goes on without this hint
            if graph and self.finding(changes, STRICT).kind in WRONG_OUTPUTS:
                return parting_of(self._trial, graph, self._trial.failing_batch(changes.options, STRICT).feeds[0])[1]
        return None
