"""Offering float32 in place of a dtype that a runtime lacks, with the error that it costs."""

import contextlib
from collections.abc import Collection, Sequence

from harness.fixes.changes import IN_FLOAT32
from harness.fixes.fix import Failing, Fix, Solution
from harness.judge.closeness import largest_gap
from harness.judge.rule import Rule
from harness.results.workaround import Remedy, Workaround


class InFloat32:
    """Takes the graph that mending got stuck with, and judges it as float32 is judged."""

    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return not helped and not failing.ships

    def solve(self, failing: Failing) -> Sequence[Solution]:
        stuck, runtime = failing.stuck, failing.cell.runtime
        if stuck is None or all(edit.function != IN_FLOAT32 for edit in stuck.edits):
            return []
        with contextlib.closing(failing.trial.variant(rule=Rule(precision="float32"))) as trial:
            if not (passed := trial.cell(stuck.options, runtime, in_full=False)).works:
                return []
            results = trial.verified(stuck.options, runtime).results
            error = max(
                largest_gap(*pair)
                for result in results
                for pair in zip(result.expected, result.outputs or (), strict=True)
            )
        cost = f"which costs an error of up to {error:.2g} on the examples. Accept that with --atol or --rtol"
        summary = f"{failing.describe(stuck.base, stuck.summary)}, {cost}"
        offered = Workaround(kind=Remedy.GRAPH, summary=summary, call=passed.call, assumptions=passed.assumptions)
        return [Solution(offered)]
