"""Opening a user's ONNX file and inputs, which are data and never trusted."""

from __future__ import annotations

import itertools
import os
import zipfile
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from harness.workers.fixes.repair import BadFileError, ObstacleError
from harness.workers.onnx import graphs, surgery

CALL_COUNT = "function calls"  # the key in a model's `meta` that says how many the main graph made
_DAMAGE = (ir.serde.SerdeError, ir.passes.PassError, onnx.checker.ValidationError, IndexError, TypeError, ValueError)


def load(path: str) -> Any:
    """Return the model with its nodes in order and its functions expanded.

    The file must have passed `limits`, and the controller must have checked where its weights lie.
    """
    folder = os.path.dirname(path)
    try:
        model = surgery.load(path)
        if model.ir_version > onnx.IR_VERSION:
            _check_understood(path)
        _check_defined(model)
        model.meta[CALL_COUNT] = sum(node.op_identifier() in model.functions for node in model.graph.all_nodes())
        _expand_functions(model)
        ir.external_data.set_base_dir(model.graph, folder)  # a function's default attributes have only now arrived
        for tensor in _tensors(model):
            if isinstance(tensor, ir.ExternalTensor):
                _check_length(tensor)
            tensor.numpy()  # which raises if the data does not fit the shape
    except _DAMAGE as error:
        raise BadFileError(f"it is damaged: {error.__cause__ or error}") from error
    return model


def has_external_weights(model: Any) -> bool:
    return any(isinstance(tensor, ir.ExternalTensor) for tensor in _tensors(model))


def fed_inputs(graph: Any) -> list[Any]:
    """Return the inputs that must be fed. Old exporters list the weights as inputs too."""
    return [value for value in graph.inputs if not value.is_initializer()]


def declared_sizes(value: Any) -> list[int | str] | None:
    """Return each axis's size, or its name if it is dynamic. Return None if the file gives no shape."""
    if value.shape is None:
        return None
    return [
        size if isinstance(size, int) and size >= 0 else getattr(size, "value", None) or f"{axis} of {value.name}"
        for axis, size in enumerate(value.shape)
    ]


def load_inputs(path: str, graph: Any) -> dict[str, Any]:
    """Return the arrays of an .npz file by input name, after checking that they fit the graph."""
    name, wanted = os.path.basename(path), fed_inputs(graph)
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise BadFileError(f"--inputs {name} is not an .npz file of plain arrays, as numpy.savez writes") from error
    names = [value.name for value in wanted]
    if set(arrays) != set(names):
        raise BadFileError(f"--inputs {name} holds {sorted(arrays)}, and the graph takes {names}")
    for value in wanted:
        array, sizes = np.asarray(arrays[value.name]), declared_sizes(value)
        fits = sizes is None or (
            len(sizes) == array.ndim and all(isinstance(a, str) or a == b for a, b in zip(sizes, array.shape))
        )
        if not fits or value.dtype is None or array.dtype != value.dtype.numpy():
            takes = f"{value.dtype and value.dtype.numpy()} {sizes}"
            raise BadFileError(
                f"--inputs {name} has {value.name} as {array.dtype} {list(array.shape)}, and the graph takes {takes}"
            )
    return {key: arrays[key] for key in names}


def _expand_functions(model: Any) -> None:
    numbers = itertools.count()

    def give_fresh_names(function: Any) -> bool:
        """Rename the body before each copy. InlinePass's own search for free names is quadratic in the calls."""
        for node in function.all_nodes():
            for part in (node, *node.outputs):
                part.name = f"{part.meta.setdefault('first name', part.name or node.op_type)}_{next(numbers)}"
        return True

    passes.RemoveUnusedFunctionsPass()(model)  # `limits` measured only those that are called
    passes.TopologicalSortPass()(model)
    passes.InlinePass(criteria=give_fresh_names)(model)


def _tensors(model: Any) -> list[Any]:
    weights = [value.const_value for graph in model.graphs() for value in graph.initializers.values()]
    attributes = [attribute for node in model.graph.all_nodes() for attribute in node.attributes.values()]
    return weights + [attribute.value for attribute in attributes if attribute.type == ir.AttributeType.TENSOR]


def _check_length(tensor: Any) -> None:
    """The graph need not state a weight's length, and then only its shape tells."""
    if (tensor.offset or 0) + (tensor.length or tensor.nbytes) > os.path.getsize(tensor.path):
        raise BadFileError(f"it keeps the weight {tensor.name!r} in {str(tensor.location)!r}, which is truncated")


def _check_understood(path: str) -> None:
    """A file of a later IR version can be written in an earlier one only if it uses nothing that is new."""
    proto = graphs.load(path)
    size = proto.ByteSize()
    proto.DiscardUnknownFields()
    if proto.ByteSize() != size:
        raise ObstacleError(
            f"it has IR version {proto.ir_version}, and uses fields that onnx {onnx.__version__} does not know "
            f"(IR version {onnx.IR_VERSION}), so rewriting it would lose them"
        )


def _check_defined(model: Any) -> None:
    used = [value for node in model.graph.all_nodes() for value in node.inputs if value is not None]
    for value in (*used, *model.graph.outputs):
        if value.producer() is None and not (value.is_graph_input() or value.is_initializer()):
            raise BadFileError(f"it is damaged: nothing in it gives the value {value.name!r}")
