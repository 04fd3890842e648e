"""What to say of a size or a branch that the export froze. No change to the user's source can be proven for them."""

import contextlib

from harness.engine.export_call import ExportOptions
from harness.engine.oracle import UnjudgedError
from harness.engine.trial import Trial
from harness.explain.diagnosis import warned_places
from harness.judge.finding import Kind
from harness.results.records import Cell
from harness.results.vocabulary import Status

_CURE = (
    "write the choice with torch.where or torch.cond, and keep sizes out of `int`, `len` and Python's loops, "
    "so that the graph can follow them"
)


def frozen_line(trial: Trial, cell: Cell) -> str | None:
    """Return the suggestion for a cell whose failing input takes another path through the model's Python."""
    if failed := cell.probes.failed if cell.probes else None:
        limit = "or keep your inputs where the file is right, and say so with --bound"
        return (
            failed.source
            and f"the file holds one path of `{failed.code}`, {failed.source}. To mend that, {_CURE}, {limit}"
        )
    options = ExportOptions.of(cell)
    finding, exported = trial.verified(options, cell.runtime).finding, trial.exported(options)
    if (
        exported.failure
        and exported.failure.line
        and any("GuardOnDataDependent" in link.type for link in exported.failure.chain)
    ):
        return f"Python decides on data at `{exported.failure.code}`, {exported.failure.line}. To mend that, {_CURE}"
    if exported.failure and any(
        "specialized it to be a constant" in link.message or "static shape of" in link.message
        for link in exported.failure.chain
    ):
        return f"the model's Python takes a dynamic size for a number. To mend that, {_CURE}"
    if exported.graph is None or not (finding.example or finding.kind is Kind.INPUT_DROPPED):
        return None
    turned = []
    with contextlib.suppress(UnjudgedError):
        derived = trial.prober(exported.graph).derived if finding.status is Status.MISMATCH else None
        turned = [(one.source, one.code) for one in derived.turned_by_examples] if derived else []
    for source, code in [*turned, *((place.source or "", place.code) for place in warned_places(exported.warnings))]:
        held = f"the file holds what the first example made of `{code}`, {source}"
        return f"{held}, and is right only where that is the same. To mend that, {_CURE}"
    return None
