"""The oracles of a repair: what the original graph gives, and what torch gives for one of its calls."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.engine.feeding import Feed
from harness.engine.graph import GraphFile
from harness.engine.oracle import FEW_RUNS, MANY_RUNS, Oracle, leeway_of
from harness.engine.session import Session
from harness.engine.verify import Verification, answers_of, verify
from harness.facts import Example, Outcome, Spread
from harness.judge import wording
from harness.judge.arrays import arrays
from harness.judge.compare import Answer, Leeway
from harness.judge.finding import Finding
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.repair.facts import NodeGroup
from harness.repair.jobs import RepairJobs, our_failure
from harness.results.vocabulary import Status

# Given the inputs of each example and a number of noisy runs, it measures each example's spread.
Measure = Callable[[Sequence[Sequence[Feed]], int], Outcome[list[Spread]]]


def oracle_of(
    examples: Sequence[Example], folder: Path, measure: Measure, tolerance: UserTolerance = AUTOMATIC
) -> Oracle:
    feeds = [[Feed.of(tensor, folder / tensor.digest) for tensor in example.inputs] for example in examples]
    measured = functools.cache(lambda runs: measure(feeds, runs))

    def leeways(index: int) -> Iterator[Leeway]:
        for outcome in map(measured, (FEW_RUNS, MANY_RUNS)):
            if outcome.value is not None:
                yield leeway_of(outcome.value[index], outcome.folder, len(examples[index].outputs))

    answers = [
        Answer(outputs=arrays(example.outputs, folder), leeways=functools.partial(leeways, index))
        for index, example in enumerate(examples)
    ]
    return Oracle(feeds, answers, tolerance)


def group_oracle(jobs: RepairJobs, group: NodeGroup, examples: Sequence[Example], folder: Path) -> Oracle:
    """Return torch's answers to one group's call."""

    def measure(samples: Sequence[Sequence[Feed]], runs: int) -> Outcome[list[Spread]]:
        key = (group.call, [example.inputs for example in examples], runs)
        return jobs.run("leeway:of_call", list[Spread], key, call=group.call, samples=samples, runs=runs)

    return oracle_of(examples, folder, measure)


def by_name(graph: GraphFile, examples: Sequence[Sequence[Feed]]) -> list[dict[str, Feed]]:
    return [dict(zip((wanted.name for wanted in graph.facts.inputs), feeds, strict=True)) for feeds in examples]


def answered_by(session: Session, oracle: Oracle, graph: GraphFile, runtime: str) -> Oracle | None:
    """Return the oracle with this graph's answers in that runtime, if it runs there."""
    answers = []
    for answer, result in zip(
        oracle.answers, answers_of(session, graph, runtime, by_name(graph, oracle.feeds)), strict=True
    ):
        _refuse_ours(result.finding)
        if result.outputs is None:
            return None
        answers.append(replace(answer, outputs=result.outputs))
    return Oracle(oracle.feeds, answers, oracle.tolerance)


def proof(session: Session, graph: GraphFile, oracle: Oracle, runtime: str) -> Verification:
    """Verify a graph. A failure of our own is raised, so that it never counts against a translation."""
    verified = verify(session, graph, oracle, runtime)
    _refuse_ours(verified.finding)
    return verified


def _refuse_ours(finding: Finding) -> None:
    if finding.status is Status.HARNESS_ERROR:
        raise our_failure(wording.detail(finding))
