"""Judging one graph in one runtime: on the examples, then on each further kind of input, and then for gaps."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.facts.draws import PairedNoise
from harness.graphs.file import GraphFile
from harness.graphs.running import device_of
from harness.inputs.inputs import Evidence, Inputs
from harness.judge import wording
from harness.judge.finding import PASS, Finding, Kind, gravity, worst
from harness.judge.loss import worst_losses
from harness.judge.metrics import passing_flags
from harness.references.reference import Batch, UnjudgedError
from harness.results.metrics import Loss
from harness.results.records import Cell, CellKey
from harness.results.vocabulary import Status
from harness.runner.session import Session
from harness.verify.gaps import gaps
from harness.verify.verification import Check, InputResult, Verification
from harness.verify.verify import verify


class Standard(Struct, frozen=True, kw_only=True):
    """All that a graph must pass."""

    examples: Batch | None
    checks: Sequence[Check]  # on the examples
    further: Sequence[Inputs]
    output_names: Sequence[str]
    waived: Collection[str]


class Judgement(Verification, frozen=True):
    """Its results are those on the examples. Its finding may be that of a further input."""

    evidence: Sequence[Evidence] = ()
    device: str = ""
    noise: PairedNoise | None = None  # if it is of a copy of the graph, against an eager that had the same noise

    @property
    def shares_noise(self) -> bool:
        return self.noise is not None

    @property
    def against(self) -> Evidence | None:
        """Return the further inputs among which one failed, if any did."""
        failed = [evidence for evidence in self.evidence if evidence.failing]
        return min(failed, key=lambda evidence: gravity(evidence.finding), default=None)

    @property
    def all_results(self) -> list[InputResult]:
        return [*self.results, *(result for evidence in self.evidence for result in evidence.results)]


def judged(session: Session, graph: GraphFile, runtime: str, standard: Standard) -> Judgement:
    device = "" if graph.host else device_of(session, runtime)
    return replace(_judged(session, graph, runtime, standard), device=device)


def _judged(session: Session, graph: GraphFile, runtime: str, standard: Standard) -> Judgement:
    found = Judgement(PASS)
    if standard.examples:
        found = Judgement(**asdict(verify(session, graph, standard.examples, runtime, standard.checks)))
    for inputs in standard.further:
        if not inputs.follows(found.finding):
            continue
        try:
            evidence = inputs.tried(graph, runtime, found.all_results)
        except UnjudgedError as error:
            return replace(found, finding=error.finding)
        found = replace(found, finding=worst([found.finding, evidence.finding]), evidence=[*found.evidence, evidence])
    if found.finding.status is not Status.PASS:
        return found
    left = gaps(graph, standard.output_names, found.all_results, standard.waived)
    return replace(found, finding=worst([found.finding, left.finding, PASS]), notes=[*found.notes, *left.notes])


def cell_of(
    key: CellKey,
    graph: GraphFile | None,
    judgement: Judgement,
    *,
    in_full: bool = True,
    reference: str = wording.PYTORCH,
) -> Cell:
    """Unless the cell is wanted `in_full`, a failing input is neither reduced nor saved."""
    finding = _with_reduced_input(judgement) if in_full else judgement.finding
    placements = [
        finding.placement,
        judgement.placement,
        *(evidence.finding.placement for evidence in judgement.evidence),
    ]
    finding, losses = replace(finding, placement=next(filter(None, placements), None)), _losses(judgement)
    if finding.kind is Kind.LOSS_UNJUDGED:
        finding = replace(finding, said=" or ".join(passing_flags(losses)))
    opset, asked = graph.facts.opset if graph else None, key.opset_requested
    swapped = "" if asked in (None, opset) else f"the graph has opset {opset}, not {asked}"
    cell = Cell(
        **key._asdict(),
        opset=opset,
        status=finding.status,
        stage=finding.stage,
        detail=wording.detail(finding, reference) or swapped,
        cause=wording.cause(finding),
        mode=None,
        aten_ops=tuple(graph.facts.aten_ops) if graph else (),
        operators=graph.facts.operators if graph else {},
        cached=judgement.cached and finding.status is not Status.HARNESS_ERROR,
        warnings=(*wording.risks(risk for result in judgement.all_results for risk in result.risks), *judgement.notes),
        difference=finding.difference,
        placement=finding.placement,
        device=judgement.device,
        losses=losses,
    )
    for evidence in judgement.evidence:
        cell = evidence.described(cell)
    return replace(cell, probes=cell.probes and replace(cell.probes, failed=finding.probe))


def _with_reduced_input(judgement: Judgement) -> Finding:
    reduced = judgement.against.reduced if judgement.against else None
    if reduced is None:
        return judgement.finding
    if judgement.finding.on_probe:
        return replace(reduced.finding, draws=judgement.finding.draws)
    return replace(judgement.finding, probe=reduced.finding.probe)


def _losses(judgement: Judgement) -> tuple[Loss, ...]:
    """The probes that were excused say nothing of the user's inputs."""
    findings = [finding for result in judgement.all_results for finding in result.by_output]
    return worst_losses(
        finding.loss
        for finding in findings
        if finding.loss and not (finding.kind is Kind.LOSS_EXCUSED and finding.on_probe)
    )
