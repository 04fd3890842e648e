"""The form of a source of graphs, and what the sources of one model's graphs share."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct
from packaging.version import Version

from harness.facts import Eager, ExporterWarning, Failure
from harness.graphs.file import GraphFile
from harness.inputs.inputs import Inputs
from harness.judge import status
from harness.judge.finding import Finding, Kind
from harness.judge.outcome import Outcome
from harness.models.export_options import ExportOptions, unavailable
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerReference
from harness.results.records import Cell
from harness.results.vocabulary import Mode, Stage
from harness.runner.calls import call, workers
from harness.verify.randomness import LiveDropout
from harness.verify.verification import Check


class Exported(Struct, frozen=True, kw_only=True):
    """What came of one way to export: a graph, or else the finding that all its cells share."""

    graph: GraphFile | None = None
    finding: Finding | None = None
    failure: Failure | None = None  # of the exporter
    call: str = ""
    notes: tuple[str, ...] = ()  # ours
    warnings: Sequence[ExporterWarning] = ()
    cached: bool = False  # both it and eager's answers came from the store


class Source(Protocol):
    """Where the graphs of one model come from. A source that inherits from this gets the usual of each method."""

    model: ModelJobs
    checks: Sequence[Check] = (LiveDropout(),)  # that suit its graphs, beyond those of every graph
    exports: bool = False  # it can export the model in other ways, and parts of it
    gives_files: bool = True  # so that other runtimes can be asked about its graphs

    def exported(self, options: ExportOptions) -> Exported: ...

    def further_inputs(self, reference: EagerReference, graph: GraphFile) -> Sequence[Inputs]:
        """Return what to try on a graph that passes its examples."""

    def eager(self) -> Outcome[Eager]:
        return self.model.job(call(workers.model.eager.observe, self.model.function, False, self.model.bounds))

    def reference(self) -> EagerReference:
        """There is one only if `without_eager` finds nothing."""
        observed = self.eager()
        assert observed.value is not None
        eager = observed.value
        return self.model.once("in eager", lambda: EagerReference(self.model, eager, observed.folder))

    def mode(self, options: ExportOptions) -> Mode | None:
        """Say whether the export type did what it promises. That takes a second export, with other arguments."""
        return None

    def notes_on_a_pass(self, options: ExportOptions, judged: Callable[[ExportOptions], Finding]) -> list[str]:
        """`judged` gives the finding on another way to export, in the runtime of the pass."""
        return []

    def described(self, cell: Cell, options: ExportOptions) -> Cell:
        """Add what only the source knows."""
        return cell

    def obstacle(self, options: ExportOptions) -> Exported | None:
        """Return why there is nothing to export, if that is so."""
        case, release = self.model.case, self.model.release
        if case.listed.since and Version(Version(release.version).base_version) < Version(case.listed.since):
            lacking: str | None = f"the case needs torch {case.listed.since} or later"
        elif absent := unavailable(options, release.abilities):
            lacking = f"torch {release.version} has {absent}"
        else:
            lacking = case.lacking
        if lacking:
            return Exported(finding=Finding(Kind.NOT_APPLICABLE, Stage.ENVIRONMENT, lacking))
        return self.without_eager()

    def without_eager(self) -> Exported | None:
        """Return why eager gave no answer to compare with, if that is so."""
        observed = self.eager()
        if unusable := self.model.case.unusable(observed):
            return Exported(finding=Finding(Kind.NOT_APPLICABLE, Stage.EAGER, unusable), cached=observed.cached)
        if observed.value is None:
            return Exported(finding=status.of_unfinished(observed, Stage.EAGER), cached=observed.cached)
        if observed.value.failure:
            return Exported(finding=status.of_eager_failure(observed.value, observed.value.failure))
        return None
