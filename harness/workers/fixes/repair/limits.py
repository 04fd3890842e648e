"""The job that refuses a file before any work is spent on it. It needs only onnx, so torch is not started for it.

A few bytes can stand for an enormous graph: twenty functions that each call the next one twice are a million
nodes. So each function is measured once, and a call adds the size of the function that it calls. Nothing is expanded.
docs/repair.md states the limits.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Iterable, Sequence

import onnx

from harness.facts import File
from harness.workers.fixes.repair import BadFileError
from harness.workers.onnx import graphs

MOST_NODES = 100_000
MOST_FUNCTIONS = 10_000
MOST_ADDED_BYTES = 2 << 30  # protobuf cannot write a larger file
DEEPEST_CALL = 100
DEEPEST_SUBGRAPH = 24  # protobuf cannot read much more than 30 levels
MOST_LOOP_TURNS = 100_000  # in one run of the graph. Only running it can tell, so the evaluator counts these


def reasons_to_refuse(file: File) -> Sequence[str]:
    """Return the first sign that the file is not ONNX or is past a limit, or an empty list."""
    try:
        model = _parse(file.path)
        if len(model.functions) > MOST_FUNCTIONS:
            raise past_limit(f"it has more than {MOST_FUNCTIONS:,} functions")
        _Measurer(model).measure(model.graph, callers=())
    except BadFileError as error:
        return [str(error)]
    return []


def past_limit(what: str) -> BadFileError:
    return BadFileError(f"{what}, which is the limit for a file that the harness reads")


_CALLS_TOO_DEEP = f"its functions call each other more than {DEEPEST_CALL} deep"
_SUBGRAPHS_TOO_DEEP = f"its subgraphs are nested more than {DEEPEST_SUBGRAPH} deep"


def _parse(path: str) -> Any:
    with open(path, "rb") as stream:
        content = stream.read()
    if content[4:8] == b"ORTM":  # where a FlatBuffers file names its schema
        raise BadFileError(
            "it is in ONNX Runtime's own ORT format (.ort), which the harness does not read. "
            "Give the .onnx file that it was converted from"
        )
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's own class, which differs between its implementations
        if "MaxDepth" in str(error):
            raise past_limit(_SUBGRAPHS_TOO_DEEP) from error
        raise BadFileError("it is truncated, or not an ONNX file") from error
    if not (model.ir_version and model.graph.output and model.opset_import):
        raise BadFileError("it is truncated, or not an ONNX file: it lacks a graph or its opsets")
    return model


@dataclasses.dataclass
class _Size:
    """The size that a graph or a function has once every call in it is replaced by the function's body."""

    nodes: int = 0  # the calls count too, since each takes work to replace
    added_bytes: int = 0  # by copies of functions, and by making sparse tensors dense
    references: int = 0  # the attributes that take their value from a caller
    call_depth: int = 0
    subgraph_depth: int = 0

    def include(self, inner: _Size) -> None:
        self.nodes += inner.nodes
        self.added_bytes += inner.added_bytes
        self.references += inner.references
        self.call_depth = max(self.call_depth, inner.call_depth)
        self.subgraph_depth = max(self.subgraph_depth, inner.subgraph_depth)
        if self.nodes > MOST_NODES:
            raise past_limit(f"with its functions expanded it has more than {MOST_NODES:,} nodes")
        if self.added_bytes > MOST_ADDED_BYTES:
            raise past_limit(f"expanding its functions and sparse tensors adds more than {MOST_ADDED_BYTES >> 30} GB")
        if self.call_depth > DEEPEST_CALL:
            raise past_limit(_CALLS_TOO_DEEP)
        if self.subgraph_depth > DEEPEST_SUBGRAPH:
            raise past_limit(_SUBGRAPHS_TOO_DEEP)


class _Measurer:
    def __init__(self, model: Any) -> None:
        self._functions = {_identifier(function, function.name): function for function in model.functions}
        self._sizes: dict[tuple[str, str, str], _Size] = {}

    def measure(self, body: Any, callers: tuple[Any, ...], depth: int = 0) -> _Size:
        """Measure a graph or a function that lies inside the calls of `callers`, and `depth` subgraphs deep."""
        if depth > DEEPEST_SUBGRAPH:
            raise past_limit(_SUBGRAPHS_TOO_DEEP)
        size = _Size()
        size.include(_Size(added_bytes=_dense_bytes(getattr(body, "sparse_initializer", ()))))
        for node in body.node:
            sparse = [attribute.sparse_tensor for attribute in node.attribute if attribute.HasField("sparse_tensor")]
            references = sum(bool(attribute.ref_attr_name) for attribute in node.attribute)
            size.include(_Size(nodes=1, added_bytes=_dense_bytes(sparse), references=references))
            for graph in graphs.subgraphs(node):
                inner = self.measure(graph, callers, depth + 1)
                size.include(dataclasses.replace(inner, subgraph_depth=inner.subgraph_depth + 1))
            if _identifier(node, node.op_type) in self._functions:
                size.include(self._measure_call(node, callers, depth))
        return size

    def _measure_call(self, node: Any, callers: tuple[Any, ...], depth: int) -> _Size:
        identifier = _identifier(node, node.op_type)
        function = self._functions[identifier]
        if identifier in callers:
            raise BadFileError(f"its function {function.name!r} calls itself, which ONNX does not allow")
        if len(callers) >= DEEPEST_CALL:
            raise past_limit(_CALLS_TOO_DEEP)
        if identifier not in self._sizes:
            self._sizes[identifier] = self.measure(function, (*callers, identifier), depth)
            self._sizes[identifier].include(_Size(added_bytes=function.ByteSize()))
        body = self._sizes[identifier]
        # Any reference in the body may become a copy of the largest attribute that this call gives it.
        largest = max((attribute.ByteSize() for attribute in (*node.attribute, *function.attribute_proto)), default=0)
        added_bytes = body.added_bytes + body.references * largest
        return dataclasses.replace(body, added_bytes=added_bytes, call_depth=body.call_depth + 1)


def _identifier(message: Any, name: str) -> tuple[str, str, str]:
    """Return what pairs a node with a function. ONNX's own domain has two spellings."""
    return "" if message.domain == "ai.onnx" else message.domain, name, message.overload


def _dense_bytes(sparse_tensors: Iterable[Any]) -> int:
    return sum(abs(math.prod(tensor.dims)) * _element_bytes(tensor.values.data_type) for tensor in sparse_tensors)


def _element_bytes(data_type: int) -> int:
    if data_type not in onnx.helper.get_all_tensor_dtypes():
        raise BadFileError("it is damaged: a sparse tensor has no known type")
    return int(onnx.helper.tensor_dtype_to_np_dtype(data_type).itemsize)
