"""The form of a source of graphs, and what the sources of one model's graphs share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct
from packaging.version import Version

from harness.facts import Failure
from harness.facts.eager import Eager
from harness.facts.exports import ExporterWarning, Guard
from harness.facts.probes import Axis
from harness.flags import Named
from harness.graphs.file import GraphFile
from harness.inputs.data.real import RealInputs
from harness.inputs.probes.prober import Prober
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
    guards: tuple[Guard, ...] = ()
    cached: bool = False  # both it and eager's answers came from the store


class Source(Protocol):
    """Where the graphs of one model come from. A source that inherits from this gets the usual of each method."""

    model: ModelJobs
    checks: Sequence[Check] = (LiveDropout(),)  # that suit its graphs, beyond those of every graph
    exports: bool = False  # it can export the model in other ways, and parts of it
    gives_files: bool = True  # so that other runtimes can be asked about its graphs

    def exported(self, options: ExportOptions) -> Exported: ...

    def prober(self, reference: EagerReference, graph: GraphFile) -> Prober | None:
        """Return what makes the probes of a graph, if it gets any."""
        return None

    def real_inputs(self, reference: EagerReference) -> RealInputs | None:
        settings = self.model.session.settings
        if (named := settings.inputs) is None:
            return None
        return self.model.once(
            ("real inputs", reference.rule),
            lambda: RealInputs(
                reference,
                self.owner_of_inputs(reference),
                self.own_inputs(named),
                self.names_in_file(),
                self.dynamic_axes(reference),
            ),
        )

    def owner_of_inputs(self, reference: EagerReference) -> EagerReference:
        """Return the model that real inputs are written for, which is another if this one wraps it."""
        return reference

    def own_inputs(self, named: Named) -> Named:
        """Return the part of --inputs that is for this source."""
        return named

    def dynamic_axes(self, reference: EagerReference) -> Sequence[Axis] | None:
        """Return the only axes whose size may differ from the examples', if that is the harness's own choice."""
        return None

    def names_in_file(self) -> Mapping[str, str]:
        """Give the model's inputs and outputs the names that they have in the graph, where those may differ."""
        return {}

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
