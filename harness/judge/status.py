"""The finding of a cell that stopped before there were values to compare."""

import re
from typing import Any

from msgspec.structs import replace

from harness.facts import Failure
from harness.facts.eager import Eager
from harness.facts.graphs import Graph
from harness.facts.runs import NodePlacement, Run
from harness.judge.finding import Finding, Kind, RuntimeFailure
from harness.judge.messages import missing_operators, root, root_cause
from harness.judge.outcome import End, Outcome
from harness.results.records import Placement
from harness.results.vocabulary import Stage, Status

ONEDNN = "DnnlExecutionProvider"  # which takes so few operators that the CPU often runs the very one under test
OLDEST_OPSET = 7  # for which ONNX Runtime has kernels
_ENDINGS = {End.CRASH: Kind.CRASH, End.MEMORY: Kind.OUT_OF_MEMORY, End.TIMEOUT: Kind.TIMEOUT}


def of_unfinished(outcome: Outcome[Any], stage: Stage) -> Finding:
    """Judge a job of a library under test that gave no value. `stage` is where such a job starts."""
    stage = outcome.stage or stage
    return Finding(_ENDINGS[outcome.end], stage, outcome.detail) if outcome.end in _ENDINGS else of_ours(outcome, stage)


def of_ours(outcome: Outcome[Any], stage: Stage) -> Finding:
    """Judge a job of the harness's own that gave no value, which is nobody else's failure."""
    return Finding(Kind.OUR_FAILURE, Stage.ENVIRONMENT if outcome.end is End.BROKEN else stage, outcome.detail)


def of_eager_failure(eager: Eager, failure: Failure) -> Finding:
    what = f"the model raises in eager on example {eager.failed_example}: " if eager.failed_example else ""
    return Finding(Kind.EAGER_RAISES, Stage.EAGER, what + users_mistake(failure))


def users_mistake(failure: Failure) -> str:
    """Describe a failure of the user's own code: where, what, and the next step where there is one."""
    link = failure.chain[0]
    if link.type in ("WrongModelError", "NoOutputError"):
        return link.message
    text = root_cause(Failure(failure.chain[:1]))
    missing = root(failure) if link.type != "ModuleNotFoundError" else link
    if missing.type == "ModuleNotFoundError" and "'" in missing.message:
        package = missing.message.split("'")[1].partition(".")[0]
        text += f". Add the package that provides it, such as --with {package}"
    return f"{failure.line}: {text}" if failure.line else text


def of_export_failure(failure: Failure) -> Finding:
    if missing := missing_operators(failure):
        return Finding(Kind.NO_TRANSLATION, Stage.EXPORT, operators=tuple(missing))
    return Finding(Kind.EXPORTER_RAISES, Stage.EXPORT, root_cause(failure))


def with_placement(finding: Finding, observed: NodePlacement | None) -> Finding:
    """What the CPU computed is no evidence about the provider that was asked for."""
    placement = Placement(observed.provider, observed.taken, observed.nodes, tuple(observed.left)) if observed else None
    if placement and not placement.taken:
        return Finding(Kind.NO_NODE_TAKEN, Stage.LOAD, placement.provider, placement=placement)
    if placement and placement.left and placement.provider == ONEDNN and finding.status is Status.PASS:
        return Finding(Kind.NODES_LEFT, Stage.LOAD, placement.provider, placement=placement)
    return replace(finding, placement=placement)


def needs_checker(run: Run) -> bool:
    return not run.loaded and not run.lacks


def of_run_failure(title: str, run: Run, graph: Graph, objection: Failure | None) -> RuntimeFailure:
    """`objection` is that of ONNX's checker, where `needs_checker` said to ask it."""
    assert run.failure is not None
    said = run.lacks.what if run.lacks else root_cause(run.failure)
    words = dict.fromkeys(re.findall(r"\w+", (run.lacks and run.lacks.quoted) or said))
    held = {*graph.operators, *graph.functions, *(["ATen"] if graph.aten_ops else [])}
    found = RuntimeFailure(
        Kind.CANNOT_RUN,
        Stage.RUN if run.loaded else Stage.LOAD,
        said,
        runtime=title,
        operators=tuple(filter(held.__contains__, words)) or tuple(filter(None, [run.operator])),
        node="" if run.operator in words else run.operator,
        opset=graph.opset,
        aten_ops=tuple(graph.aten_ops),
    )
    if run.lacks and not words.keys().isdisjoint(graph.functions):
        return replace(found, kind=Kind.LACKS_FUNCTIONS)
    if run.lacks and not words.keys().isdisjoint(("ATen", *graph.aten_ops)):
        return replace(found, kind=Kind.LACKS_ATEN)
    if run.lacks and run.lacks.is_kernel:
        is_old = graph.opset is not None and graph.opset < OLDEST_OPSET
        return replace(found, kind=Kind.LACKS_OLD_OPSET if is_old else Kind.LACKS_KERNEL)
    if run.lacks and run.lacks.is_version:
        return replace(
            found, kind=Kind.LACKS_VERSION, highest_ir=run.lacks.highest_ir, highest_opset=run.lacks.highest_opset
        )
    if run.lacks:
        return replace(found, kind=Kind.LACKS_OPERATOR if run.lacks.is_operator else Kind.LACKS_FEATURE)
    if objection:
        return replace(found, kind=Kind.INVALID_GRAPH, checker=root_cause(objection))
    return found if run.loaded else replace(found, kind=Kind.CANNOT_LOAD)


def refuses_a_static_axis(failure: Failure) -> bool:
    """Say whether dynamo failed because an axis that was declared dynamic became static."""
    said = ("specialized it to be a constant", "static shape of")
    return any(words in link.message for link in failure.chain for words in said)
