"""The status of a cell that stopped before there were values to compare."""

from typing import Any

from msgspec.structs import replace

from harness.facts import Checked, Eager, End, Failure, Graph, Outcome, Run
from harness.judge.finding import Finding
from harness.judge.messages import missing_operators, root, root_cause, signature
from harness.results.records import Placement
from harness.results.vocabulary import Stage, Status


def of_unfinished(outcome: Outcome[Any], stage: Stage) -> Finding:
    """For a job of a library under test that gave no value. `stage` is where such a job starts."""
    stage = outcome.stage or stage
    if outcome.end in (End.BROKEN, End.FAULT):
        return of_ours(outcome, stage)
    status = Status.TIMEOUT if outcome.end is End.TIMEOUT else Status.CRASH
    return Finding(status, stage, f"at stage {stage}, {outcome.detail}", signature(outcome.detail))


def of_ours(outcome: Outcome[Any], stage: Stage) -> Finding:
    """For a job of the harness's own that gave no value, which is nobody else's failure."""
    stage = Stage.ENVIRONMENT if outcome.end is End.BROKEN else stage
    return Finding(Status.HARNESS_ERROR, stage, outcome.detail, signature(outcome.detail))


def of_eager_failure(eager: Eager, failure: Failure) -> Finding:
    what = f"the model raises in eager on example {eager.failed_example}: " if eager.failed_example else ""
    return Finding(Status.HARNESS_ERROR, Stage.EAGER, what + users_mistake(failure), "the model does not run in eager")


def users_mistake(failure: Failure) -> str:
    """A failure of the user's own code: where, what, and the next step where there is one."""
    link = failure.chain[0]
    if link.type == "WrongModelError":
        return link.message
    text = root_cause(Failure(failure.chain[:1]))
    missing = root(failure) if link.type != "ModuleNotFoundError" else link
    if missing.type == "ModuleNotFoundError" and "'" in missing.message:
        package = missing.message.split("'")[1].partition(".")[0]
        text += f". Add the package that provides it, such as --with {package}"
    return f"{failure.line}: {text}" if failure.line else text


def of_export_failure(failure: Failure) -> Finding:
    if missing := missing_operators(failure):
        text = f"the exporter has no translation for {', '.join(missing)}"
        return Finding(Status.EXPORT_ERROR, Stage.EXPORT, text, text)
    text = root_cause(failure)
    return Finding(Status.EXPORT_ERROR, Stage.EXPORT, text, signature(text))


def with_placement(finding: Finding, placement: Placement | None) -> Finding:
    """What the CPU computed is no evidence about the provider that was asked for."""
    if placement is None:
        return finding
    provider, left = placement.provider, ", ".join(placement.left)
    share = f"{provider} took {placement.taken} of {placement.nodes} nodes, and left {left or 'nothing'} to the CPU"
    if not placement.taken:
        return Finding(Status.UNSUPPORTED, Stage.LOAD, share, f"{provider} took no node", placement=placement)
    return replace(finding, detail=". ".join(filter(None, (finding.detail, left and share))), placement=placement)


def needs_checker(run: Run) -> bool:
    return run.stage is Stage.LOAD and not run.lacks


def of_run_failure(title: str, run: Run, example: int, graph: Graph, checked: Checked | None) -> Finding:
    assert run.failure is not None
    if run.lacks:
        text = f"{title} lacks {run.lacks}"
        if any(name in run.lacks.replace(",", " ").split() for name in graph.functions):
            return Finding(
                Status.UNSUPPORTED, run.stage, f"{text}, which the graph defines", f"{title} lacks local functions"
            )
        if any(name in run.lacks.replace(",", " ").split() for name in ("ATen", *graph.aten_ops)):
            left = ", ".join(graph.aten_ops)
            return Finding(
                Status.UNSUPPORTED, run.stage, f"{text}; the graph holds {left}", f"{title} lacks ATen nodes"
            )
        return Finding(Status.UNSUPPORTED, run.stage, text, signature(text))
    text = root_cause(run.failure)
    if checked and checked.failure:
        said = root_cause(checked.failure)
        detail = f"{title} refuses the graph: {text}. So does ONNX's checker: {said}"
        return Finding(Status.INVALID_GRAPH, Stage.LOAD, detail, signature(said))
    doing = "load the graph" if run.stage is Stage.LOAD else f"run example {example}"
    return Finding(Status.RUNTIME_ERROR, run.stage, f"{title} could not {doing}: {text}", signature(f"{title}: {text}"))
