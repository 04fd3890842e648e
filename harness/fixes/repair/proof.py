"""The oracles of a repair: what the original graph gives, and what torch gives for one of its calls."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.facts import Example, Feed, Noise, Spread
from harness.facts.repair import NodeGroup
from harness.fixes.repair.jobs import RepairJobs, our_failure
from harness.graphs.file import GraphFile
from harness.judge import wording
from harness.judge.finding import Finding, worst
from harness.judge.outcome import Outcome
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.references.eager import Measure, Oracle
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.verify.verify import Verification, answers_of, verify


def oracle_of(
    examples: Sequence[Example], folder: Path, measure: Measure, tolerance: UserTolerance = AUTOMATIC
) -> Oracle:
    oracle = Oracle(measure, tolerance)
    oracle.add(examples, folder)
    return oracle


def group_oracle(
    jobs: RepairJobs, group: NodeGroup, examples: Sequence[Example], folder: Path, tolerance: UserTolerance = AUTOMATIC
) -> Oracle:
    """Return torch's answers to one group's call."""

    def measure(samples: Sequence[Sequence[Feed]], noise: Noise) -> Outcome[Sequence[Spread]]:
        return jobs.run(call(workers.fixes.repair.leeway.of_call, group.call, samples, noise))

    return oracle_of(examples, folder, measure, tolerance)


def by_name(graph: GraphFile, examples: Sequence[Sequence[Feed]]) -> list[dict[str, Feed]]:
    return [dict(zip((wanted.name for wanted in graph.facts.inputs), feeds, strict=True)) for feeds in examples]


def take_answers(session: Session, oracle: Oracle, graph: GraphFile, runtime: str) -> bool:
    """Have the oracle expect what this graph gives in that runtime. Return False if it does not run there."""
    results = answers_of(session, graph, runtime, by_name(graph, oracle.feeds))
    _refuse_ours(worst(result.finding for result in results))
    if any(result.outputs is None for result in results):
        return False
    pairs = zip(oracle.answers, results, strict=True)
    oracle.answers = [replace(answer, outputs=result.outputs) for answer, result in pairs]
    return True


def proof(session: Session, graph: GraphFile, oracle: Oracle, runtime: str) -> Verification:
    """Verify a graph. A failure of our own is raised, so that it never counts against a translation."""
    verified = verify(session, graph, oracle, runtime)
    _refuse_ours(verified.finding)
    return verified


def _refuse_ours(finding: Finding) -> None:
    if finding.status is Status.HARNESS_ERROR:
        raise our_failure(wording.detail(finding))
