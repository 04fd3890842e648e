"""The jobs that edit an exported file, and that ask what it holds."""

from __future__ import annotations

import collections
import os
import shutil
from typing import Sequence

import onnx
import onnx_ir as ir

from harness.facts import Failure, File
from harness.workers.onnx import graphs, surgery
from harness.workers.process import failures, jobs


def edit(graph: File, sidecars: Sequence[str], source: str) -> Sequence[Failure]:
    """Execute the very source that users are shown, on a copy of the file. Return how it failed, if it did."""
    shutil.copy(graph.path, os.path.join(jobs.folder(), surgery.GRAPH))
    for name in sidecars:
        shutil.copy(os.path.join(os.path.dirname(graph.path), name), jobs.folder())
    os.chdir(jobs.folder())
    try:
        exec(compile(source, "<graph edit>", "exec", dont_inherit=True), {"__name__": "__main__"})
    except Exception as error:
        return [failures.observed(error)]
    return []


def with_bodies(graph: File, operators: Sequence[str]) -> Sequence[str]:
    """Return those of the operators that ONNX defines by others, at the file's opset."""
    imports = graphs.load(graph.path).opset_import
    opset = next((one.version for one in imports if one.domain in ("", "ai.onnx")), 1)
    schemas = [onnx.defs.get_schema(operator, opset) for operator in operators if onnx.defs.has(operator, opset)]
    return [schema.name for schema in schemas if schema.has_function or schema.has_context_dependent_function]


def input_dtypes(graph: File) -> dict[str, Sequence[str]]:
    """Return, for each type of node, the dtypes that its inputs are known to have."""
    inferred = onnx.shape_inference.infer_shapes(graphs.load(graph.path))
    found: dict[str, set[str]] = collections.defaultdict(set)
    for node in ir.from_proto(inferred).graph.all_nodes():
        found[node.op_type].update(value.dtype.name for value in node.inputs if value is not None and value.dtype)
    return {operator: sorted(dtypes) for operator, dtypes in found.items()}
