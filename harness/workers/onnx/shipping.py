"""The job that gives a graph the form in which it is handed over."""

from __future__ import annotations

import os
from typing import Any, Mapping

import onnx
import onnx_ir as ir

from harness.facts import File
from harness.facts.graphs import Renaming
from harness.workers.onnx import graphs, renaming, surgery
from harness.workers.process import jobs

MOST_EMBEDDED = 1 << 30  # bytes of weights. An ONNX file holds at most 2 GB
_NOTES = ("doc_string", "metadata_props")  # where exporters put stack traces, source lines and paths
_LIBRARY_DOMAINS = ("pkg.onnxscript.", "pkg.torch.")
_LOCAL_DOMAIN = "local"


def pack(graph: File, sidecar: str, metadata: Mapping[str, str], names: Renaming | None = None) -> bool:
    """Write the graph with only this metadata, as one file if it fits, and else with its weights in `sidecar`."""
    path = os.path.join(jobs.folder(), surgery.GRAPH)
    model = surgery.load(graph.path)
    if names:
        renaming.rename(model, names)
    is_large = _write(model, path, sidecar)
    del model  # which may hold all the weights
    proto = graphs.load(path)
    drop_notes(proto)
    onnx.helper.set_model_props(proto, dict(metadata))
    with open(path, "wb") as stream:
        stream.write(proto.SerializeToString())
    return is_large


def drop_notes(message: Any) -> None:
    """Follow ONNX's own schema, so that no kind of part is missed at any depth."""
    for field in message.DESCRIPTOR.fields:
        if field.name in _NOTES:
            message.ClearField(field.name)
        elif field.message_type is not None:
            held = getattr(message, field.name)
            if not hasattr(held, "DESCRIPTOR"):
                for part in held:
                    drop_notes(part)
            elif message.HasField(field.name):
                drop_notes(held)


def number_functions(model: Any) -> None:
    """dynamo_export makes a function of each submodule, and names it and its nodes after the file of its class."""
    own = [key for key in model.functions if key[0].startswith("pkg.") and not key[0].startswith(_LIBRARY_DOMAINS)]
    names = {key: f"function_{number}" for number, key in enumerate(own)}
    for body in (model.graph, *model.functions.values()):
        for number, node in enumerate(body.all_nodes()):
            name = names.get(node.op_identifier())
            if name:
                node.domain, node.op_type, node.name = _LOCAL_DOMAIN, name, f"{name}_call_{number}"
        for domain in {key[0] for key in own}.intersection(body.opset_imports):
            del body.opset_imports[domain]
            body.opset_imports[_LOCAL_DOMAIN] = 1
    for key in list(model.functions):  # all are put back, to keep their order
        function = model.functions.pop(key)
        if key in names:
            function.domain, function.name = _LOCAL_DOMAIN, names[key]
        model.functions[function.identifier()] = function


def _write(model: Any, path: str, sidecar: str) -> bool:
    number_functions(model)
    weights = [value.const_value for inner in model.graphs() for value in inner.initializers.values()]
    is_large = sum(weight.nbytes for weight in weights) > MOST_EMBEDDED
    if is_large:
        ir.save(model, path, external_data=sidecar, convert_attributes=True)
    else:
        ir.save(ir.external_data.load_to_model(model), path)
    return is_large
