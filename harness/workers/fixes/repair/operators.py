"""The torch operators that a file may name. A file is data, so it may name tensor operators and nothing else."""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import Any, Callable, NamedTuple

import torch

from harness.workers.fixes.repair import ObstacleError


class Overload(NamedTuple):
    """One form of a torch operator."""

    schema: Any
    function: Callable[..., Any]


def size(self: Any, dim: int | None = None) -> Any:
    shape = torch._shape_as_tensor(self).to(torch.int64)  # TVM computes with a shape only after a Cast
    return shape if dim is None else shape[dim % self.dim()]


def _numel(self: Any) -> Any:
    return functools.reduce(operator.mul, [size(self, axis) for axis in range(self.dim())], torch.tensor(1))


def _number(dtype: Any = None) -> Callable[[Any], Any]:
    return lambda self: (self.reshape(()) if self.dim() else self).to(dtype or self.dtype)


def _range_length(start: Any, stop: Any, step: Any) -> Any:
    return (-torch.div(start - stop, step, rounding_mode="floor")).clamp(min=0)


# TorchScript's own operators on numbers. In an ONNX graph a number is a tensor without axes.
_NUMBER_OPERATORS: dict[str, tuple[str, Callable[..., Any]]] = {
    "size": ("Tensor self, int? dim=None", size),
    "numel": ("Tensor self", _numel),
    "len": ("Tensor self", lambda self: size(self, 0)),
    "dim": ("Tensor self", lambda self: torch.tensor(self.dim())),
    "Bool": ("Tensor self", _number(torch.bool)),
    "Int": ("Tensor self", _number(torch.int64)),
    "IntImplicit": ("Tensor self", _number(torch.int64)),
    "Float": ("Tensor self", _number(torch.float32)),
    "FloatImplicit": ("Tensor self", _number(torch.float32)),
    "ScalarImplicit": ("Tensor self", _number()),
    "item": ("Tensor self", _number()),
    "__range_length": ("Tensor start, Tensor stop, Tensor step", _range_length),
    "__derive_index": ("Tensor turn, Tensor start, Tensor step", lambda turn, start, step: start + turn * step),
}
SIZE_OPERATORS = ("size", "numel", "len", "dim")
_TENSORS = ("Tensor", "List[Tensor]")
_READS_MEMORY = ("as_strided", "_reshape_alias", "resize", "set_")


def overloads(name: str) -> list[Overload]:
    """Return the forms of a tensor operator. Raise ObstacleError for any other name."""
    if name in _NUMBER_OPERATORS:
        parameters, function = _NUMBER_OPERATORS[name]
        return [Overload(torch._C.parse_schema(f"number::{name}({parameters}) -> Tensor"), function)]
    if (name + "_").startswith(_READS_MEMORY):
        raise ObstacleError("its answer depends on how a tensor lies in memory, which the file does not record")
    # The exporter drops the last underscore of every name, even that of __and__.
    if name.isidentifier() and name.isascii():
        for spelling in (name, name + "_"):
            schemas = [
                form for form in torch._C._jit_get_schemas_for_operator(f"aten::{spelling}") if _on_tensors(form)
            ]
            if schemas:
                packet = getattr(torch.ops.aten, spelling)
                return [Overload(form, getattr(packet, form.overload_name or "default")) for form in schemas]
    raise ObstacleError(f"torch {torch.__version__} has no tensor operator of that name, and only those are run")


def find(name: str, overload: str) -> Overload:
    return next(form for form in overloads(name) if form.schema.overload_name == overload)


def _on_tensors(schema: Any) -> bool:
    if not schema.returns or any(str(result.type) not in _TENSORS for result in schema.returns):
        return False
    if any(parameter.is_out or "file" in parameter.name for parameter in schema.arguments):
        return False
    # The interpreter's own operators, such as aten::save, are not the dispatcher's.
    with contextlib.suppress(RuntimeError):
        torch._C._dispatch_find_schema_or_throw(schema.name, schema.overload_name)
        return True
    return False
