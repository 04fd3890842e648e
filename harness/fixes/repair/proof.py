"""The references of a repair: what the original graph gives, and what torch gives for one of its calls."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.facts import Example, Feed
from harness.facts.noise import Noise, Spread
from harness.facts.repair import NodeGroup
from harness.fixes.repair.jobs import RepairJobs, our_failure
from harness.graphs.file import GraphFile
from harness.graphs.running import answers_of
from harness.judge import wording
from harness.judge.finding import Finding, worst
from harness.judge.outcome import Outcome
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.references.file import FileReference
from harness.references.reference import Batch
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.verify.verification import Verification
from harness.verify.verify import verify


def group_batch(
    jobs: RepairJobs, group: NodeGroup, examples: Sequence[Example], folder: Path, tolerance: UserTolerance = AUTOMATIC
) -> Batch:
    """Return torch's answers to one group's call."""

    def measure(samples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None) -> Outcome[Sequence[Spread]]:
        return jobs.run(call(workers.fixes.repair.noise.of_call, group.call, samples, noise))

    return Batch.of(FileReference(measure, tolerance), examples, folder)


def by_name(graph: GraphFile, examples: Sequence[Sequence[Feed]]) -> list[dict[str, Feed]]:
    return [dict(zip((wanted.name for wanted in graph.facts.inputs), feeds, strict=True)) for feeds in examples]


def as_answered_by(session: Session, batch: Batch, graph: GraphFile, runtime: str) -> Batch | None:
    """Return the batch with what this graph gives in that runtime as its answers. None if it does not run there."""
    results = answers_of(session, graph, runtime, by_name(graph, batch.feeds))
    _refuse_ours(worst(result.finding for result in results))
    if any(result.outputs is None for result in results):
        return None
    pairs = zip(batch.answers, results, strict=True)
    return replace(batch, answers=[replace(answer, outputs=result.outputs) for answer, result in pairs])


def proof(session: Session, graph: GraphFile, batch: Batch, runtime: str) -> Verification:
    """Verify a graph. A failure of our own is raised, so that it never counts against a translation."""
    verified = verify(session, graph, batch, runtime)
    _refuse_ours(verified.finding)
    return verified


def _refuse_ours(finding: Finding) -> None:
    if finding.status is Status.HARNESS_ERROR:
        raise our_failure(wording.detail(finding))
