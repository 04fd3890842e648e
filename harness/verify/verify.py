"""Run a graph on a batch, compare its outputs with the reference's, and apply the checks."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.graphs.file import GraphFile
from harness.graphs.running import GraphAnswer
from harness.judge import status
from harness.judge.arrays import Array
from harness.judge.compare import compare
from harness.judge.finding import Kind
from harness.judge.overflow import TARGETS
from harness.references.doubts import settling
from harness.references.reference import Batch, UnjudgedError
from harness.results.vocabulary import Status
from harness.results.wording import counted
from harness.runner.session import Session
from harness.verify.randomness import LostRandomness
from harness.verify.ranges import Float16Range
from harness.verify.verification import Check, InputResult, Meeting, Verification

ON_EVERY_INPUT: Sequence[Check] = (LostRandomness(), Float16Range())


def verify(
    session: Session,
    graph: GraphFile,
    batch: Batch,
    runtime: str,
    checks: Sequence[Check] = ON_EVERY_INPUT,
    *,
    ends_at_mismatch: bool = False,
    scratch: Path | None = None,
) -> Verification:
    """With `ends_at_mismatch`, the inputs after a wrong answer get no result, which spares their evidence."""
    meeting = Meeting(session, graph, runtime, batch, scratch)
    inputs = counted(len(batch.calls), "probe" if batch.calls[0].is_probe else "input")
    with session.stage(f"running {inputs} in {runtime}"):
        ran, results = meeting.run(), []
    if ran.failure:
        return Verification(batch.placed(ran.failure, ran.failure.example), cached=ran.cached)
    paired = [None if one.outputs is None else meeting.paired(at, one) for at, one in enumerate(ran.answers)]
    try:
        with session.stage(f"judging {inputs}", len(paired)) as task, settling(session, batch, paired) as wait_for:
            for at, answer in enumerate(ran.answers):
                wait_for(at)
                results.append(_compared(meeting, at, answer, paired[at]))
                task.update(advance=1)
                found = results[-1].finding
                if ends_at_mismatch and found.status is Status.MISMATCH and found.loss is None:
                    break
        verified = Verification(results[0].finding, cached=ran.cached).with_results(results)
        for check in checks:
            verified = check.apply(meeting, ran, verified)
    except UnjudgedError as error:
        return Verification(error.finding)
    finding = status.with_placement(verified.finding, ran.placement)
    return replace(verified, finding=finding, placement=finding.placement)


def _compared(meeting: Meeting, at: int, answer: GraphAnswer, paired: Sequence[Array | None] | None) -> InputResult:
    batch = meeting.batch
    if paired is None:
        return InputResult(batch.placed(answer.finding, at))
    right = batch.answers[at]
    if meeting.runtime in TARGETS and meeting.graph.facts.has_float16:
        right = right.on_a_target_with_half_sums()
    findings = [batch.placed(finding, at) for finding in compare(right, paired, batch.reference.tolerance)]
    compared = [
        number
        for number, (output, finding) in enumerate(zip(right.outputs, findings, strict=False))
        if finding.status is Status.PASS and finding.kind is not Kind.NOT_IN_FILE and output.holds_a_number
    ]
    outputs = [right.outputs[number] if output is None else output for number, output in enumerate(paired)]
    result = InputResult(answer.finding, outputs, compared=compared, branch=answer.branch, expected=right.outputs)
    shapes = tuple(feed.shape for feed in batch.feeds[at])
    return replace(result, input_shapes=shapes).with_findings(findings)
