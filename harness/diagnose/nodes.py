"""A runtime's fault: the nodes that give a wrong output, or none, on right inputs."""

import itertools
from collections.abc import Sequence
from typing import TypeVar

from harness.diagnose.blame import WITNESSES, CrossCheck
from harness.diagnose.errors import needed
from harness.diagnose.reduction import Piece, Reduction, fails_alike
from harness.diagnose.repro.graph_script import GraphRepro
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts import Feed, File
from harness.facts.explain import Cut
from harness.graphs.feeding import bind
from harness.graphs.file import GRAPH, GraphFile, surgery_role, written_graph
from harness.graphs.running import answers_of
from harness.judge.arrays import Array
from harness.judge.closeness import against
from harness.judge.finding import PASS, Finding, Kind, WrongCount, worst
from harness.judge.outcome import Outcome
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import Job, call, workers

T = TypeVar("T")
_WHATEVER_THE_INPUTS = (Kind.LACKS_OPERATOR, Kind.LACKS_ATEN, Kind.LACKS_FUNCTIONS)


class NodeSearch:
    def __init__(self, trial: Trial, graph: GraphFile, case: CrossCheck) -> None:
        self._trial, self._graph, self._case = trial, graph, case
        self._file = File(str(graph.path))  # without an identity, so that its many cuts stay out of the store
        self.nodes = needed(graph_job(self._trial, call(workers.diagnose.cuts.outline, self._file)), "read the graph")
        self._values: dict[str, Feed] = {}
        ran = [name for name in WITNESSES if case.said(name) is Status.MISMATCH]
        self._witness = next((name for name in (*case.right, *ran) if name != case.runtime), None)

    def search(self) -> Reduction:
        finding, steps = self._case.finding, range(len(self.nodes))
        reduction = Reduction(self._probe, finding)
        lacking = finding.status is Status.UNSUPPORTED
        named = [at for at in steps if lacking and set(finding.operators) & set(self.nodes[at].holds)]
        self._values = self._right_values()
        # An operator is missing whatever the node's inputs, so there is nothing to try.
        if not self._values or (named and finding.kind in _WHATEVER_THE_INPUTS):
            reduction.found = {(at,): finding for at in named}
        else:
            reduction.try_alone(steps)
            if not reduction.found or finding.status is Status.MISMATCH:
                reduction.try_together(steps)
        return reduction

    def repro(self, piece: Piece, longest: int | None) -> GraphRepro | None:
        """The piece with its inputs' axes cropped to `longest`, if it still fails so."""
        if not self._values or self._witness is None:
            return None
        made, graph, feeds = self._cut([piece], longest, spelt=True)
        right = self._run(graph, self._witness, feeds)
        if isinstance(right, Finding):
            return None
        actual = self._run(graph, self._case.runtime, feeds)
        finding = actual if isinstance(actual, Finding) else _compared(right, actual, len(piece))
        if not fails_alike(self._case.finding, finding):
            return None
        weights = {name: Feed.of(tensor, graph.path.parent) for name, tensor in made.weights.items()}
        expected = [output.feed for output in right]
        return GraphRepro(made.source, weights, feeds, expected, self._witness, finding)

    def _right_values(self) -> dict[str, Feed]:
        """Every tensor of the failing example, from a witness. The accused never sees them exposed."""
        example = self._trial.examples.feeds[self._case.finding.example]
        return inner_values(self._trial, self._graph, self._witness, example) if self._witness else {}

    def _probe(self, pieces: Sequence[Piece]) -> list[Finding] | Finding:
        made, graph, feeds = self._cut(pieces, None, spelt=False)
        if not any(made.outputs):
            return PASS
        actual = self._run(graph, self._case.runtime, feeds)
        if isinstance(actual, Finding):
            return actual
        if len(actual) != sum(map(len, made.outputs)):
            return WrongCount(
                Kind.OUTPUT_COUNT, Stage.COMPARE, actual=len(actual), expected=sum(map(len, made.outputs))
            )
        rest = iter(actual)
        return [
            _compared([Array.fed(self._values[n]) for n in names], list(itertools.islice(rest, len(names))), len(piece))
            for piece, names in zip(pieces, made.outputs, strict=True)
        ]

    def _cut(
        self, pieces: Sequence[Piece], longest: int | None, *, spelt: bool
    ) -> tuple[Cut, GraphFile, dict[str, Feed]]:
        outcome = graph_job(
            self._trial, call(workers.diagnose.cuts.cut, self._file, pieces, self._values, longest, spelt)
        )
        made = needed(outcome, "cut the graph")
        feeds = {name: Feed.of(tensor, outcome.folder) for name, tensor in made.feeds.items()}
        return made, _written(self._trial, outcome), feeds

    def _run(self, graph: GraphFile, runtime: str, feeds: dict[str, Feed]) -> list[Array] | Finding:
        (result,) = answers_of(self._trial.session, graph, runtime, [feeds])
        return result.finding if result.outputs is None else list(result.outputs)


def inner_values(trial: Trial, graph: GraphFile, runtime: str, example: Sequence[Feed]) -> dict[str, Feed]:
    """Return every tensor that the graph computes on one example, and its inputs. Nothing, if the run fails."""
    bound = bind(graph, trial.reference.inputs, [example], trial.scratch)
    feeds = bound if isinstance(bound, Finding) else bound.examples[0]
    if isinstance(feeds, Finding):
        return {}
    exposed = graph_job(trial, call(workers.diagnose.cuts.expose, File(str(graph.path))))
    names = needed(exposed, "expose the graph's values")
    (result,) = answers_of(trial.session, _written(trial, exposed), runtime, [feeds])
    if result.outputs is None or len(result.outputs) != len(names):
        return {}
    return {**feeds, **{name: output.feed for name, output in zip(names, result.outputs, strict=True)}}


def graph_job(trial: Trial, wanted: Job[T]) -> Outcome[T]:
    return trial.session.job(surgery_role(trial.session), wanted, trial.scratch)


def _written(trial: Trial, outcome: Outcome[T]) -> GraphFile:
    if graph := written_graph(trial.session, outcome, GRAPH):
        return graph
    raise HarnessError("the harness could not read a graph that it wrote")


def _compared(right: Sequence[Array], actual: Sequence[Array], nodes: int) -> Finding:
    return worst([PASS, *(against(one, other, nodes) for one, other in zip(right, actual, strict=False))])
