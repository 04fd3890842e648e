"""Judging one graph in one runtime: on the examples, then on each further kind of input, and then for gaps."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.graphs.file import GraphFile
from harness.inputs.inputs import Evidence, Inputs
from harness.judge import wording
from harness.judge.finding import PASS, Finding, Kind, worst
from harness.references.reference import Batch, UnjudgedError
from harness.results.records import Cell, CellKey, Loss
from harness.results.vocabulary import Status
from harness.runner.session import Session
from harness.verify.gaps import gaps
from harness.verify.verification import Check, Verification
from harness.verify.verify import verify

# For an input that the graph lacks, another input shows a value and a line at which that matters.
_INPUT_UNREAD = (Kind.INPUT_DROPPED, Kind.INPUT_UNTESTED)


class Standard(Struct, frozen=True, kw_only=True):
    """All that a graph must pass."""

    examples: Batch
    checks: Sequence[Check]  # on the examples
    further: Sequence[Inputs]  # each is tried only while the graph passes
    output_names: Sequence[str]
    waived: Collection[str]


class Judgement(Verification, frozen=True):
    """Its results are those on the examples. Its finding may be that of a further input."""

    evidence: Sequence[Evidence] = ()

    @property
    def against(self) -> Evidence | None:
        """Return the further inputs among which one failed, if any did."""
        return next((evidence for evidence in self.evidence if evidence.failing), None)


def judged(session: Session, graph: GraphFile, runtime: str, standard: Standard) -> Judgement:
    found = Judgement(**asdict(verify(session, graph, standard.examples, runtime, standard.checks)))
    for inputs in standard.further:
        if found.finding.status is not Status.PASS and found.finding.kind not in _INPUT_UNREAD:
            break
        try:
            evidence = inputs.tried(graph, runtime)
        except UnjudgedError as error:
            return replace(found, finding=error.finding)
        found = replace(found, finding=worst([found.finding, evidence.finding]), evidence=[*found.evidence, evidence])
    if found.finding.status is not Status.PASS:
        return found
    results = [*found.results, *(result for evidence in found.evidence for result in evidence.results)]
    left = gaps(graph, standard.output_names, results, standard.waived)
    return replace(found, finding=worst([found.finding, left.finding, PASS]), notes=[*found.notes, *left.notes])


def cell_of(key: CellKey, graph: GraphFile | None, judgement: Judgement, *, in_full: bool = True) -> Cell:
    """Unless the cell is wanted `in_full`, a failing input is neither reduced nor saved."""
    finding = _with_reduced_input(judgement) if in_full else judgement.finding
    opset, asked = graph.facts.opset if graph else None, key.opset_requested
    swapped = "" if asked in (None, opset) else f"the graph has opset {opset}, not {asked}"
    cell = Cell(
        **key._asdict(),
        opset=opset,
        status=finding.status,
        stage=finding.stage,
        detail=wording.detail(finding) or swapped,
        cause=wording.cause(finding),
        mode=None,
        aten_ops=tuple(graph.facts.aten_ops) if graph else (),
        operators=graph.facts.operators if graph else {},
        cached=judgement.cached and finding.status is not Status.HARNESS_ERROR,
        warnings=tuple(judgement.notes),
        difference=finding.difference,
        placement=finding.placement,
        losses=_losses(judgement),
    )
    for evidence in judgement.evidence:
        cell = evidence.described(cell)
    return replace(cell, probes=cell.probes and replace(cell.probes, failed=finding.probe))


def _with_reduced_input(judgement: Judgement) -> Finding:
    reduced = judgement.against.reduced if judgement.against else None
    if reduced is None:
        return judgement.finding
    return reduced.finding if judgement.finding.on_probe else replace(judgement.finding, probe=reduced.finding.probe)


def _losses(judgement: Judgement) -> tuple[Loss, ...]:
    """Return each output's loss on the input where it is noisiest, the noisiest output first."""
    results = [*judgement.results, *(result for evidence in judgement.evidence for result in evidence.results)]
    losses = [finding.loss for result in results for finding in result.by_output if finding.loss]
    return tuple({loss.output: loss for loss in sorted(losses, key=lambda loss: -loss.snr)}.values())[::-1]
