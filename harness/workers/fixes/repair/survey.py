"""The jobs that evaluate the original graph."""

from __future__ import annotations

import collections
import importlib
import os
from typing import Any, Sequence

import numpy as np
import onnx
import onnx_ir as ir
from onnx.reference import ReferenceEvaluator

from harness.facts import STRING, Example, File
from harness.facts.repair import GraphChange, Survey
from harness.workers.exporters import exporting
from harness.workers.fixes.repair import PLACEHOLDERS, BadFileError, ObstacleError, nodes, operators, reading
from harness.workers.fixes.repair.dependence import Dependence, DependsOn
from harness.workers.fixes.repair.evaluation import Evaluator, Scopes
from harness.workers.fixes.repair.groups import NodeGroups
from harness.workers.inputs.fitting import Accepted, InputSearch, InputsRejectedError
from harness.workers.onnx import graphs, surgery
from harness.workers.process import jobs, tensors

DRAFT = "draft.onnx"
LOWEST_OPSET = 18  # the lowest that both exporters write
_ADVICE = "Give inputs that it accepts with --inputs FILE.npz"


def warm() -> None:
    exporting.warm("torchscript")
    for module in ("assembly", "edges", "noise", "translation"):
        importlib.import_module(f"{__package__}.{module}")
    ReferenceEvaluator(onnx.helper.make_node("Abs", ["x"], ["y"]))  # which imports every operator


def survey(original: File, inputs: Sequence[File]) -> Survey:
    """Run the original and write the draft. Return its answers and the nodes to replace, or what prevents that."""
    try:
        model = reading.load(original.path)
        given = [reading.load_inputs(file.path, model.graph) for file in inputs]
        changes = _changes_on_loading(model)
        obstacles = _forbidden_operators(model)
        return Survey(obstacles=obstacles) if obstacles else _survey(model, given, changes)
    except BadFileError as error:
        return Survey(unreadable=str(error))
    except ObstacleError as error:
        return Survey(obstacles=[str(error)])


def _changes_on_loading(model: Any) -> list[GraphChange]:
    changes: list[GraphChange] = [
        GraphChange("a call of a local function", "its body", model.meta[reading.CALL_COUNT]),
        GraphChange("a sparse tensor", "a dense one", model.meta[surgery.SPARSE_COUNT]),
    ]
    return [change for change in changes if change.count]


def _forbidden_operators(model: Any) -> list[str]:
    """Describe every operator of the graph that may not be run. This is asked before any operator is run."""
    found = {}
    for node in model.graph.all_nodes():
        name = surgery.aten_name(node)
        try:
            if name and name not in found:
                found[name] = ""
                operators.overloads(name)
        except ObstacleError as error:
            found[str(name)] = f"{nodes.place(node)}: {error}"
    return list(filter(None, found.values()))


def _survey(model: Any, given: list[dict[str, Any]], changes: list[GraphChange]) -> Survey:
    nodes.drop_dead(model.graph)
    evaluator = Evaluator(model)
    search = _search(evaluator, given)
    runs = search.runs()
    _check_conclusive(search, runs, is_given=bool(given))
    scopes: Scopes = collections.defaultdict(list)
    for run in runs:
        for graph, of_graph in run.scopes.items():
            scopes[graph] += of_graph
    dependence = Dependence(model.graph, evaluator.bound, scopes)
    changes += _annotate(model, scopes, dependence)
    groups = NodeGroups(evaluator.bound, scopes, dependence)
    groups.replace(model.graph)
    nodes.drop_dead(model.graph)
    changes += [GraphChange(what, "a Constant", count) for what, count in groups.folded.items()]
    opset = model.opset_imports.get("", LOWEST_OPSET)
    model.opset_imports.update({"": opset, PLACEHOLDERS: 1})
    ir.save(model, os.path.join(jobs.folder(), DRAFT))
    return Survey(
        examples=[_written(run) for run in runs],
        sizes=[search.sizes(run) for run in runs],
        groups=groups.found,
        changes=changes,
        opset=max(opset, LOWEST_OPSET) if groups.found else opset,
    )


def _search(evaluator: Evaluator, given: list[dict[str, Any]]) -> InputSearch:
    inputs = graphs.fed_inputs(ir.to_proto(evaluator.graph))
    for wanted in inputs:
        if wanted.dtype in (None, STRING):
            raise ObstacleError(f"the input {wanted.name} is not a tensor of numbers, so the graph cannot be run")
        if wanted.shape is None and not given:
            raise ObstacleError(f"the file does not say how many axes the input {wanted.name} has. {_ADVICE}")
    try:
        return InputSearch(inputs, evaluator.run, list(map(evaluator.run, given)))
    except InputsRejectedError as error:
        raise ObstacleError(f"the original does not run on the given inputs: {error}") from None


def _check_conclusive(search: InputSearch, runs: list[Accepted], is_given: bool) -> None:
    """Refuse runs that prove nothing: an output that is always NaN or empty, or an axis that never varied."""
    if not runs:
        raise ObstacleError(f"the original runs on none of the generated inputs: {search.rejection}. {_ADVICE}")
    for number, outputs in enumerate(zip(*(run.outputs for run in runs)), 1):
        if all(np.all(output != output) for output in outputs):
            raise ObstacleError(f"output {number} is NaN or empty on every input, which proves nothing. {_ADVICE}")
    unvaried = search.unvaried(runs)
    if unvaried and not is_given:
        said = f"the axis {unvaried[0]!r} is dynamic, but the original ran at only one size of it"
        raise ObstacleError(f"{said}: {search.rejection}. {_ADVICE}")


def _written(run: Accepted) -> Example:
    return Example(
        inputs=list(map(tensors.write, run.feeds.values())),
        outputs=list(map(tensors.write, run.outputs)),
    )


def _annotate(model: Any, scopes: Scopes, dependence: Dependence) -> list[GraphChange]:
    """Give values the types that they were seen to have. ATen graphs hold few, and some of those are stale."""
    changes = []
    for node in model.graph.all_nodes():
        for value in node.outputs:
            seen = [scope.get(value, ()) for scope in scopes.get(node.graph, ())]
            if not seen or not all(isinstance(array, np.ndarray) for array in seen):
                continue
            dtype, declared = ir.DataType.from_numpy(seen[0].dtype), reading.declared_sizes(value)
            is_output = value in model.graph.outputs
            if is_output and value.dtype not in (None, ir.DataType.UNDEFINED, dtype):
                raise ObstacleError(
                    f"the file gives its output {value.name} as {value.dtype.numpy()}, and its nodes give "
                    f"{seen[0].dtype}, so what it means is in doubt"
                )
            value.type = ir.TensorType(dtype)
            if not is_output:
                fixed = dependence.shape[value] is DependsOn.NOTHING
                value.shape = ir.Shape(seen[0].shape) if fixed else _consistent_shape(value, None, seen)
                continue
            value.shape = _consistent_shape(value, declared, seen)
            if declared not in (None, reading.declared_sizes(value)):
                what = f"the shape {declared} of the output {value.name}, which its nodes contradict"
                changes.append(GraphChange(what, str(value.shape), 1))
    return changes


def _consistent_shape(value: Any, declared: Sequence[int | str] | None, seen: Sequence[Any]) -> Any:
    """Return the declared shape, without the sizes that a run contradicts."""
    ranks = {array.ndim for array in seen}
    if len(ranks) > 1:
        return None
    if declared is None or ranks != {len(declared)}:
        return ir.Shape([None] * ranks.pop())
    kept = [isinstance(size, str) or all(array.shape[at] == size for array in seen) for at, size in enumerate(declared)]
    return ir.Shape([size if keep else None for size, keep in zip(value.shape, kept)])
