"""The job that turns a draft and its translations into the repaired file."""

from __future__ import annotations

import contextlib
import os
from typing import Any

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxscript import optimizer, version_converter

from harness.facts import File
from harness.facts.repair import Assembly, GraphChange
from harness.workers.fixes.repair import PLACEHOLDERS, nodes, reading
from harness.workers.onnx import graphs
from harness.workers.process import failures, jobs

REPAIRED = "repaired.onnx"


def assemble(
    draft: File,
    original: File,
    translations: dict[str, File],
    opset: int,
    sidecar: str,
    fold: bool,
    final_opset: int | None,
) -> Assembly:
    """Write the repaired file, with each placeholder of the draft replaced by its translation.

    The original's external weights lie beside it, and `sidecar` is the file name for the result's. With `fold`,
    arithmetic on constants is replaced by its results. With `final_opset`, the whole is converted to that opset, and
    gets the lowest IR version that can hold it.
    """
    model, folder = ir.load(draft.path), os.path.dirname(original.path)
    ir.external_data.set_base_dir(model.graph, folder)
    external, interface = reading.has_external_weights(model), _interface(model)
    changes, given_version = _plain_constants(model), model.ir_version
    model.ir_version = min(given_version, onnx.IR_VERSION)  # ONNX's checker refuses any later one
    before = model.opset_imports[""]
    if before != opset:
        _convert(model, opset)
        ir.external_data.set_base_dir(model.graph, folder)  # the converter's new constants have lost it
        if model.opset_imports[""] != opset:
            return Assembly(f"ONNX's converter cannot take its standard nodes from opset {before} to {opset}")
        changes.append(GraphChange(f"opset {before}", f"opset {opset}", 1))
    for name, translation in translations.items():
        function = _as_function(name, translation.path)
        model.functions[function.identifier()] = function
    passes.InlinePass()(model)
    if final_opset not in (None, opset):
        passes.RemoveUnusedOpsetsPass()(model)
        with contextlib.suppress(RuntimeError, ir.passes.PassError):
            _convert(model, final_opset)
        ir.external_data.set_base_dir(model.graph, folder)
        if model.opset_imports[""] != final_opset:
            return Assembly(f"ONNX's converter cannot take it from opset {opset} to {final_opset}")
        changes.append(GraphChange(f"opset {opset}", f"opset {final_opset}", 1))
    if fold and optimizer.fold_constants(model, onnx_shape_inference=True).modified:
        changes.append(GraphChange("arithmetic on constants and fixed sizes", "its results", 1))
    nodes.drop_dead(model.graph)
    _plain_constants(model)
    changes += _unused_indices(model)
    for tidy in (passes.RemoveUnusedNodesPass, passes.RemoveUnusedOpsetsPass, passes.NameFixPass):
        tidy()(model)
    _restore(model, interface)
    needed = onnx.helper.find_min_ir_version_for(
        [onnx.helper.make_opsetid("", final_opset or opset)], ignore_unknown=True
    )
    version = max(0 if final_opset else model.ir_version, needed, 4)  # before 4, every weight had to be an input
    if version < given_version:
        changes.append(GraphChange(f"IR version {given_version}", f"IR version {version}", 1))
    model.ir_version = version
    path = os.path.join(jobs.folder(), REPAIRED)
    ir.save(model, path, external_data=sidecar if external else None, size_threshold_bytes=_smallest_external(model))
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as error:
        return Assembly(f"ONNX's checker refuses the result: {failures.clean(str(error)).splitlines()[0]}")
    return Assembly(graph=graphs.inspect(File(path)), changes=changes)


def _interface(model: Any) -> list[tuple[str, Any, Any]]:
    return [(value.name, value.type, value.shape) for value in (*model.graph.inputs, *model.graph.outputs)]


def _restore(model: Any, interface: list[tuple[str, Any, Any]]) -> None:
    """Give the inputs and outputs their types and shapes back, since shape inference renames and fixes dynamic axes."""
    values = [*model.graph.inputs, *model.graph.outputs]
    if [value.name for value in values] != [name for name, _, _ in interface]:
        raise RuntimeError("a pass changed the graph's inputs or outputs")
    for value, (_, kind, shape) in zip(values, interface):
        value.type, value.shape = kind, shape


def _convert(model: Any, opset: int | None) -> None:
    """Convert the model to another opset, and copy over the metadata that ONNX's converter drops."""
    old = model.graph
    noted = {value.name: value for node in old.all_nodes() for value in node.outputs if value.name}
    noted.update((value.name, value) for value in old.inputs)
    version_converter.convert_version(model, opset, fallback=True)
    pairs = [(old, model.graph)]
    for value in [*model.graph.inputs, *(value for node in model.graph.all_nodes() for value in node.outputs)]:
        if value.name in noted:
            pairs += [(noted[value.name], value), (noted[value.name].producer(), value.producer())]
    for source, target in pairs:
        if source is not None and target is not None:
            target.doc_string = source.doc_string
            target.metadata_props.update(source.metadata_props)


def _as_function(name: str, path: str) -> Any:
    """Turn a translation into the function that its placeholders call. A function has constants for weights."""
    graph, constants = ir.load(path).graph, []
    for weight in list(graph.initializers.values()):
        constant = ir.node("Constant", [], {"value": weight.const_value})
        constant.outputs[0].name = weight.name
        constants.append(constant)
        ir.convenience.replace_all_uses_with(weight, constant.outputs[0], replace_graph_outputs=True)
    graph.initializers.clear()
    graph.extend(constants)
    graph.sort()
    for node in graph.all_nodes():
        node.metadata_props.clear()  # dynamo's notes are stack traces through this machine's folders
    for output in graph.outputs:
        output.type = output.shape = None  # the draft knows these better
    return ir.Function(PLACEHOLDERS, name, graph=graph, attributes=())


def _plain_constants(model: Any) -> list[GraphChange]:
    """Give each Constant a `value` attribute, which is the only form that TVM reads."""
    constants = filter(nodes.is_constant, model.graph.all_nodes())
    found = [node for node in constants if set(node.attributes) & set(nodes.PLAIN_FORMS)]
    for node in found:
        array = nodes.constant_of(node)
        node.attributes.clear()
        node.attributes.add(ir.AttrTensor("value", ir.tensor(array)))
    return [GraphChange("a Constant in another form", "one with `value`", len(found))] if found else []


def _unused_indices(model: Any) -> list[GraphChange]:
    """Remove MaxPool's second output where nothing uses it, since TVM refuses it."""
    pools = [node for node in model.graph.all_nodes() if (node.domain, node.op_type) == ("", "MaxPool")]
    found = [node for node in pools if len(node.outputs) == 2 and not nodes.is_used(node.outputs[1])]
    for node in found:
        node.resize_outputs(1)
    return [GraphChange("MaxPool with unused indices", "MaxPool without", len(found))] if found else []


def _smallest_external(model: Any) -> int:
    """Return a size threshold that keeps every external weight external."""
    weights = [value.const_value for graph in model.graphs() for value in graph.initializers.values()]
    return min([256, *(weight.nbytes for weight in weights if isinstance(weight, ir.ExternalTensor))])
