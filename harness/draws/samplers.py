"""A runtime's own random nodes must draw what the copy draws in their place, afresh and each for itself."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.environments.matrix import matrix
from harness.facts.draws import CATEGORICAL, NORMAL, RandomNode
from harness.graphs.feeding import saved
from harness.graphs.file import GRAPH, GraphFile, surgery_role, written_graph
from harness.graphs.running import answers_of
from harness.judge.finding import PASS, Finding, Kind
from harness.references.reference import UnjudgedError
from harness.results.vocabulary import Stage
from harness.runner.calls import call, workers
from harness.runner.session import Session

COUNT = 1 << 15
# A right node passes either of these less than once in a billion tries.
WIDEST_GAP = math.sqrt(math.log(2e9) / (2 * COUNT))  # between two distribution functions
MOST_CORRELATION = 7 / math.sqrt(COUNT)
CHANCE, WEIGHTS = 0.2, (0.1, 0.0, 0.6, 0.3)  # for Bernoulli and Multinomial
_erf = np.vectorize(math.erf)


def sampled(session: Session, graph: GraphFile, runtime: str) -> Finding:
    """Run the graph's random nodes alone, twice. It may raise UnjudgedError."""
    done = session.job(surgery_role(session), call(workers.draws.in_graph.write_samplers, graph.file, COUNT))
    samplers, scratch = written_graph(session, done, GRAPH), session.store.scratch
    if done.value is None or samplers is None:
        raise UnjudgedError(done)
    with np.errstate(divide="ignore"):
        logits = np.tile(np.log(np.array(WEIGHTS, np.float32)) + 1, (COUNT, 1))
    feeds = {"chances": saved(np.full(COUNT, CHANCE, np.float32), scratch), "logits": saved(logits, scratch)}
    answers, title = answers_of(session, samplers, runtime, [feeds, feeds]), matrix().runtime_named(runtime).title
    if failed := next((answer for answer in answers if answer.outputs is None), None):
        said = f"{title} does not run the graph's random nodes alone ({failed.finding.said})"
        return Finding(Kind.UNSPECIFIED, Stage.COMPARE, said)
    first, second = ([output.read(0, COUNT).astype(float) for output in answer.outputs or ()] for answer in answers)
    nodes = done.value.shared
    for node, values, again in zip(nodes, first, second, strict=True):
        if fault := _fault(node, values, again):
            return Finding(Kind.WRONG_SAMPLER, Stage.COMPARE, fault, runtime=title, operators=(node.operator,))
    for one, other in itertools.combinations(range(len(nodes)), 2):
        if _are_correlated(first[one], first[other]):
            operators = tuple(dict.fromkeys((nodes[one].operator, nodes[other].operator)))
            return Finding(Kind.TIED_SAMPLERS, Stage.COMPARE, runtime=title, operators=operators)
    return PASS


def _fault(node: RandomNode, values: NDArray[Any], again: NDArray[Any]) -> str | None:
    if node.operator == "Bernoulli" or node.kind == CATEGORICAL:
        wanted = WEIGHTS if node.kind == CATEGORICAL else (1 - CHANCE, CHANCE)
        for value, chance in reversed(list(enumerate(wanted))):
            if abs((share := float(np.mean(values == value))) - chance) > (2 * WIDEST_GAP if chance else 0):
                return f"gives {value} in {share:.0%} of its draws where the probability is {chance:.0%}"
    elif _gap(node, values) > WIDEST_GAP:
        mean, deviation = node.centre, node.width
        if node.kind != NORMAL:
            mean, deviation = node.centre + node.width / 2, node.width / math.sqrt(12)
        return (
            f"draws a mean of {values.mean():.3g} and a deviation of {values.std():.3g}, "
            f"and not the {node.kind} distribution with {mean:.3g} and {deviation:.3g}"
        )
    return "draws the same numbers on every run" if _are_correlated(values, again) else None


def _gap(node: RandomNode, values: NDArray[Any]) -> float:
    """Return Kolmogorov's distance. Each value stands for all that round to it."""

    def share_below(points: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            scaled = (points - node.centre) / abs(node.width)
        return np.asarray((1 + _erf(scaled / math.sqrt(2))) / 2 if node.kind == NORMAL else np.clip(scaled, 0, 1))

    if not np.isfinite(values).all():
        return 1
    ordered, seen = np.sort(values), np.arange(COUNT) / COUNT
    step = np.spacing(np.abs(ordered).astype(np.float32))
    return float(max((seen - share_below(ordered + step)).max(), (share_below(ordered - step) - seen).max()))


def _are_correlated(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(one.std() and other.std() and abs(np.corrcoef(one, other)[0, 1]) > MOST_CORRELATION)
