"""Where a file that the harness did not export parts from its model, and which nodes of a quantised one add noise."""

from collections.abc import Sequence

from harness.diagnose.blame import STRICT, Attribution
from harness.diagnose.errors import needed
from harness.diagnose.nodes import graph_job, inner_values
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts import Feed, File
from harness.facts.explain import Node, NoisyChannels, Parting, Site
from harness.graphs.file import GraphFile
from harness.judge.closeness import inner_tolerance
from harness.results.explanation import Place
from harness.results.metrics import Loss
from harness.results.vocabulary import Party
from harness.results.wording import listed
from harness.runner.calls import call, workers

MOST_RANKED = 10
WRONG_GRAPH = "the file computes something else than the model. Whatever exported or changed it did that"


def first_parting(
    trial: Trial, graph: GraphFile, example: int, verdict: Attribution
) -> tuple[Attribution, list[Place]]:
    """Return the place, and the verdict in its light."""
    saved = graph_job(trial, call(workers.diagnose.cuts.weights, File(str(graph.path))))
    weights = [Feed.of(tensor, saved.folder) for tensor in needed(saved, "read the file's weights")]
    nodes, found = parting_of(trial, graph, trial.examples.feeds[example], weights)
    if found.node is None and not found.operator:
        return verdict, []
    node = None if found.node is None else nodes[found.node]
    if found.other_weights:
        names = listed(found.other_weights)
        verdict = Attribution(
            Party.UNKNOWN,
            f"the file holds other weights than the model, first for {names}. It may come from another checkpoint",
        )
        return verdict, [
            _place(
                node, found.site, f"the values are the model's up to here, where the file has other weights for {names}"
            )
        ]
    verdict = Attribution(Party.EXPORTER, WRONG_GRAPH) if verdict.party is Party.EXPORTER else verdict
    eager = f", where PyTorch runs {found.operator}" if found.operator else ""
    return verdict, [
        _place(node, found.site, f"the values are the model's up to here{eager}. The weights are not the cause")
    ]


def parting_of(
    trial: Trial, graph: GraphFile, example: Sequence[Feed], weights: Sequence[Feed] = ()
) -> tuple[Sequence[Node], Parting]:
    nodes, values = _observed(trial, graph, example)
    closeness = inner_tolerance(trial.reference.rule.precision)
    job = call(workers.diagnose.parting.first, trial.function, example, nodes, values, weights, closeness)
    return nodes, needed(trial.job(job), "compare the inner values")


def noisiest(trial: Trial, graph: GraphFile, example: int, loss: Loss) -> list[Place]:
    """Where the loss is that of some channels, it is their noise that ranks the nodes."""
    channels = None
    if loss.channels:
        answer = trial.examples.answers[example]
        output = next(array for at, array in enumerate(answer.outputs) if answer.label(at) == loss.output)
        indices = [index for first, last in loss.channels.runs for index in range(first, last + 1)]
        channels = NoisyChannels(output.feed, loss.channels.axis, indices)
    nodes, values = _observed(trial, graph, trial.examples.feeds[example])
    job = call(workers.diagnose.parting.noise, trial.function, trial.examples.feeds[example], nodes, values, channels)
    places = []
    for added in needed(trial.job(job), "compare the inner values")[:MOST_RANKED]:
        start = "" if added.before is None else f" from {added.before:.1f} dB"
        places.append(
            _place(nodes[added.node], added.site, f"the signal-to-noise ratio falls{start} to {added.after:.1f} dB")
        )
    return places


def _observed(trial: Trial, graph: GraphFile, example: Sequence[Feed]) -> tuple[Sequence[Node], dict[str, Feed]]:
    nodes = needed(graph_job(trial, call(workers.diagnose.cuts.outline, File(str(graph.path)))), "read the graph")
    if values := inner_values(trial, graph, STRICT, example):
        return nodes, values
    raise HarnessError("the graph's inner values could not be had, since ONNX Runtime does not run it")


def _place(node: Node | None, site: Site, detail: str) -> Place:
    return Place(
        operations=(node.op_type,) if node else (),
        node=node.op_type if node else None,
        node_name=node.name if node else "",
        source=site.source,
        code=site.code,
        module=site.module,
        detail=detail,
    )
