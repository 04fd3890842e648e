"""The job that gives a graph the form in which it is handed over."""

from __future__ import annotations

import os
from typing import Mapping

import onnx_ir as ir

from harness.facts import File
from harness.workers import jobs, surgery

MOST_EMBEDDED = 1 << 30  # bytes of weights. An ONNX file holds at most 2 GB


def pack(graph: File, sidecar: str, metadata: Mapping[str, str]) -> bool:
    """Write the graph with this metadata, as one file if it fits, and else with its weights in `sidecar`."""
    model, path = surgery.load(graph.path), os.path.join(jobs.folder(), surgery.GRAPH)
    model.metadata_props.update(metadata)
    for node in model.graph.all_nodes():
        node.metadata_props.pop("pkg.torch.onnx.stack_trace", None)  # which names the folders of this machine
    weights = [value.const_value for inner in model.graphs() for value in inner.initializers.values()]
    is_large = sum(weight.nbytes for weight in weights) > MOST_EMBEDDED
    if is_large:
        ir.save(model, path, external_data=sidecar, convert_attributes=True)
    else:
        ir.save(ir.external_data.load_to_model(model), path)
    return is_large
