"""What a script's export call says about its graph: which input is which, and what the graph must take."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness import wire
from harness.facts import File
from harness.facts.graphs import Graph
from harness.facts.script_exports import Argument, DeclaredAxis, DeclaredBound, Observed, ScriptExport
from harness.graphs.file import GraphFile, reader_role
from harness.graphs.pairing import few
from harness.judge.finding import Finding, FrozenAxis, IgnoredAxes, Kind, MisnamedInput
from harness.judge.messages import root_cause
from harness.models.catalogue import Case, GivenGraph
from harness.results.vocabulary import Stage
from harness.results.wording import counted
from harness.runner.calls import call, workers
from harness.runner.session import Session

if TYPE_CHECKING:
    import harness.workers.auditing.weights  # noqa: F401


def as_called(session: Session, case: Case, export: ScriptExport, graph: GraphFile) -> Case:
    """Each input of the graph gets the value from which the exporter made it, whatever it is called."""
    assert case.role is not None
    assert case.given is not None
    observed: Observed = wire.unpacked(json.loads(Path(export.observed).read_text(encoding="utf-8")))
    listed = session.job(case.role, call(workers.auditing.captured.arguments, case.for_worker))
    if listed.value is None or observed.failure:
        # Where the model's arguments cannot be carried, eager meets the same obstacle and names it first.
        why = root_cause(observed.failure) if observed.failure else listed.detail
        finding = Finding(Kind.OUR_FAILURE, Stage.EXPORT, f"the exporter's inputs could not be followed: {why}")
        return replace(case, source=replace(case.source, given=replace(case.given, finding=finding)))
    inputs = {name: listed.value[at] for name, at in observed.inputs.items()}
    findings = [*_misnamed(export, inputs, listed.value), *_fixed(observed.axes, graph.facts)]
    strays = tuple(_strays(observed.axes, export, graph.facts))
    if strays and not any(wanted.shape is None or None in wanted.shape for wanted in graph.facts.inputs):
        names = tuple(wanted.name for wanted in graph.facts.inputs)
        findings.append(IgnoredAxes(Kind.DECLARATION_IGNORED, Stage.EXPORT, keys=strays, inputs=names))
    ignored = [f"dynamic_axes names {few(strays)}, which the graph lacks"] if strays else []
    given = replace(
        case.given,
        declared={name: argument.name for name, argument in inputs.items()},
        finding=next(iter(findings), None),
        notes=(*case.given.notes, *observed.notes, *ignored),
    )
    if observed.weights:
        given = _with_weights(session, given, observed, Path(export.observed).parent)
    bounds = tuple(_bounds(observed.axes, inputs))
    return replace(
        case, source=replace(case.source, given=given), listed=dataclasses.replace(case.listed, bounds=bounds)
    )


def _misnamed(export: ScriptExport, inputs: Mapping[str, Argument], passed: Sequence[Argument]) -> Iterator[Finding]:
    """A name misleads only where the call also passes the parameter that has it."""
    parameters = {argument.parameter for argument in passed if argument.is_tensor}
    for name, argument in inputs.items():
        is_chosen = name in export.input_names or export.exporter == "dynamo"  # TorchScript takes any variable's name
        if is_chosen and name in parameters and argument.parameter not in ("", name):
            yield MisnamedInput(Kind.MISNAMED_INPUT, Stage.COMPARE, input=name, parameter=argument.parameter)


def _fixed(axes: Sequence[DeclaredAxis], graph: Graph) -> Iterator[Finding]:
    shapes = {wanted.name: wanted.shape for wanted in graph.inputs}
    for declared in axes:
        shape, axis = shapes.get(declared.input) or (), declared.axis
        if axis is None or not -len(shape) <= axis < len(shape):
            continue
        if declared.must_be_dynamic and shape[axis] is not None:
            yield FrozenAxis(Kind.DECLARED_AXIS_FIXED, Stage.EXPORT, input=declared.input, axis=axis, fixed=shape[axis])


def _strays(axes: Sequence[DeclaredAxis], export: ScriptExport, graph: Graph) -> list[str]:
    """Return the keys of `dynamic_axes` that name nothing, which the exporter only warns of."""
    known = {*export.input_names, *graph.outputs, *(wanted.name for wanted in graph.inputs)}
    return list(dict.fromkeys(declared.input for declared in axes if declared.input not in known))


def _bounds(axes: Sequence[DeclaredAxis], inputs: Mapping[str, Argument]) -> Iterator[DeclaredBound]:
    for declared in axes:
        if declared.input in inputs and (declared.low, declared.high, declared.sizes) != (None, None, None):
            name = inputs[declared.input].name
            name = name if declared.axis is None else f"{name}.{declared.axis}"
            yield DeclaredBound(name, declared.low, declared.high, declared.sizes)


def _with_weights(session: Session, given: GivenGraph, observed: Observed, folder: Path) -> GivenGraph:
    """Judge a copy that holds the weights, so that the probes vary only the model's inputs."""
    path = folder / "with weights.onnx"
    job = call(workers.auditing.weights.put_back, File(str(given.path)), observed.weights, str(path))
    done = session.job(reader_role(session), job)
    if not done.value:
        why = f"the graph could not be given its weights: {done.detail}"
        return replace(given, finding=Finding(Kind.OUR_FAILURE, Stage.LOAD, why))
    note = f"the graph takes {counted(len(observed.weights), 'weight')} as inputs, and was given the exporter's own"
    return replace(given, path=path, notes=(*given.notes, note))
