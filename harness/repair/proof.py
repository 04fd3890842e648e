"""Running a new graph in a runtime, against the answers of what it replaces."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.engine.feeding import Feed
from harness.engine.graph import GraphFile, run_graph
from harness.engine.session import Session
from harness.environments.matrix import matrix
from harness.facts import Example, Noise, Outcome, Runs
from harness.judge import status
from harness.judge.arrays import Array, arrays
from harness.judge.compare import compare
from harness.judge.finding import Finding, worst
from harness.judge.tolerance import Given
from harness.repair.facts import NodeGroup
from harness.repair.jobs import RepairJobs, raise_if_our_failure
from harness.results.vocabulary import Stage


class Evidence:
    """Inputs, and the answers that a graph must give to them."""

    def __init__(self, examples: Sequence[Example], folder: Path, noise: Callable[[], Outcome[Noise]]) -> None:
        """`noise` gives the answers in float64, and is only called where values are not plainly close."""
        self.inputs = [[Feed.of(each, folder / each.digest) for each in example.inputs] for example in examples]
        self._expected = [arrays(example.outputs, folder) for example in examples]
        self._noise = functools.cache(noise)

    def feeds(self, graph: GraphFile) -> list[dict[str, Feed]]:
        return [dict(zip((each.name for each in graph.facts.inputs), feeds, strict=True)) for feeds in self.inputs]

    def take_answers(self, session: Session, graph: GraphFile, runtime: str) -> bool:
        """Expect from now on what this graph gives in that runtime. Return False if it does not run there."""
        ran = self._run(session, graph, runtime)
        runs = [run for run in (ran.value.runs if ran.value else ()) if run and not run.failure]
        if len(runs) == len(self.inputs):
            self._expected = [arrays(run.outputs, ran.folder) for run in runs]
        return len(runs) == len(self.inputs)

    def judge(self, session: Session, graph: GraphFile, runtime: str, given: Given = Given()) -> Finding:  # noqa: B008
        return worst(self.findings(session, graph, runtime, given))

    def findings(self, session: Session, graph: GraphFile, runtime: str, given: Given) -> list[Finding]:
        """Return a finding for each input, or a single one if the graph did not load or the process died."""
        ran, findings = self._run(session, graph, runtime), []
        if ran.value is None:
            return [status.of_unfinished(ran, Stage.LOAD)]
        for at, run in enumerate(ran.value.runs):
            assert run is not None
            if run.failure:
                findings.append(
                    status.of_run_failure(matrix().runtime_named(runtime).title, run, at + 1, graph.facts, None)
                )
            else:
                actual, witnesses = arrays(run.outputs, ran.folder), functools.partial(self._witnesses, at)
                findings.append(compare(self._expected[at], actual, example=at + 1, given=given, witnesses=witnesses))
        return [status.with_placement(each, ran.value.placement) for each in findings]

    def _run(self, session: Session, graph: GraphFile, runtime: str) -> Outcome[Runs]:
        ran = run_graph(session, graph, runtime, self.feeds(graph))
        raise_if_our_failure(ran)
        return ran

    def _witnesses(self, index: int) -> list[list[Array]]:
        noise = self._noise()
        return [arrays(outputs, noise.folder) for outputs in noise.value.witnesses[index]] if noise.value else []


def group_evidence(jobs: RepairJobs, group: NodeGroup, examples: Sequence[Example], folder: Path) -> Evidence:
    """Return torch's answers to one group's call, as evidence to judge its translations by."""

    def noise() -> Outcome[Noise]:
        key = (group.call, [example.inputs for example in examples])
        return jobs.run("translation:noise", Noise, key, call=group.call, samples=evidence.inputs)

    evidence = Evidence(examples, folder, noise)
    return evidence
