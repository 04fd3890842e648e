"""What to say of a size or a branch that the export froze. No change to the user's source can be proven for them."""

import contextlib

from harness.diagnose.diagnosis import warned_places
from harness.engine.trial import Trial
from harness.judge.finding import Kind
from harness.judge.status import refuses_a_static_axis
from harness.models.export_options import ExportOptions
from harness.references.reference import UnjudgedError
from harness.results.records import Cell
from harness.results.vocabulary import Status

_CURE = (
    "write the choice with torch.where or torch.cond, and keep sizes out of `int`, `len` and Python's loops, "
    "so that the graph can follow them"
)


def surely_frozen(trial: Trial, cell: Cell) -> str | None:
    """Return the suggestion for a cell whose failing probe turns a decision, or whose exporter refuses one."""
    if (failed := cell.probes.failed if cell.probes else None) and failed.source:
        limit = "or keep your inputs where the file is right, and say so with --bound"
        return f"the file holds one path of `{failed.code}`, {failed.source}. To mend that, {_CURE}, {limit}"
    failure = trial.exported(ExportOptions.of(cell)).failure
    if failure and any("GuardOnDataDependent" in link.type for link in failure.chain):
        place = f" at `{failure.code}`, {failure.line}" if failure.line else ""
        return f"Python decides on data{place}. To mend that, {_CURE}"
    if failure and refuses_a_static_axis(failure):
        return f"the model's Python takes a dynamic size for a number. To mend that, {_CURE}"
    return None


def likely_frozen(trial: Trial, cell: Cell) -> str | None:
    """Return the suggestion for a cell that is right on its first example only, and that nothing else mends."""
    options = ExportOptions.of(cell)
    finding, exported = trial.verified(options, cell.runtime).finding, trial.exported(options)
    is_later = finding.example or finding.on_probe or finding.kind is Kind.INPUT_DROPPED
    if exported.graph is None or finding.status is not Status.MISMATCH or not is_later:
        return None
    turned = []
    with contextlib.suppress(UnjudgedError):
        if prober := trial.source.prober(trial.reference, exported.graph):
            turned = [(one.source, one.code) for one in prober.derived.turned_by_examples]
    for source, code in [*turned, *((place.source or "", place.code) for place in warned_places(exported.warnings))]:
        held = f"the file holds what the first example made of `{code}`, {source}"
        return f"{held}, and is right only where that is the same. To mend that, {_CURE}"
    return None
