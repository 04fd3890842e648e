"""Running a model without writes in place. TorchScript's exporter loses those that go through a view."""

from __future__ import annotations

import copy
import functools
import re
from typing import Any, Callable

import torch


def without_writes(model: Any) -> Any:
    """Return a twin of the model that makes a new tensor wherever the model writes into one."""

    @functools.wraps(model.forward)
    def forward(*args: Any, **kwargs: Any) -> Any:
        with Functional() as mode:
            result = model.forward(*args, **kwargs)
        return torch.utils._pytree.tree_map(mode.latest, result)

    twin = copy.copy(model)
    twin.forward = forward
    return twin


class Functional(torch.overrides.TorchFunctionMode):
    """Knows each view as a base and the steps that lead from there.

    A write goes to a copy, which is scattered into a new value of the base. The places are found by taking the same
    steps from a tensor of positions. A later read of any view takes its steps again, from that new value.
    """

    def __init__(self) -> None:
        super().__init__()
        self.views: dict[Any, tuple[Any, list[Any]]] = {}  # tensors are hashed by identity
        self.written: dict[Any, Any] = {}  # for a base, its new value

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        target: Any = args[0] if args else None
        out = kwargs.pop("out", None)
        args, kwargs = torch.utils._pytree.tree_map(self.latest, (args, kwargs))
        if torch.is_tensor(out):
            return self.write(out, function(*args, **kwargs))
        if out is not None or not torch.is_tensor(target):
            return function(*args, **kwargs, **({} if out is None else {"out": out}))
        if name == "copy_":
            return self.write(target, torch.as_tensor(args[1], dtype=target.dtype).expand_as(args[0]).clone())
        if name == "fill_diagonal_" and len(args) == target.dim() == 2 and not kwargs:
            return self.write(target, torch.as_tensor(args[1], dtype=target.dtype), _picked_diagonal)
        if name == "__setitem__":
            self.write(target, torch.as_tensor(args[2], dtype=target.dtype), lambda places: places[args[1]])
            return None
        if re.fullmatch("(un)?squeeze_|t_|transpose_", name):  # which change no element
            self.note(target, target, lambda tensor: getattr(tensor, name[:-1])(*args[1:], **kwargs))
            self.written.setdefault(self.views[target][0], self.views[target][0])
            return target
        if re.fullmatch("__i(and|or|xor|mod|pow|floordiv|.shift)__", name):
            return self.write(target, getattr(args[0], "__" + name[3:])(*args[1:]))
        if re.fullmatch("[a-z].*[^_]_", name) or kwargs.get("inplace"):
            return self.write(target, function(args[0].clone(), *args[1:], **kwargs))
        return self.read(target, function, args, kwargs)

    def read(self, target: Any, function: Any, args: Any, kwargs: Any) -> Any:
        """Make a call that writes nothing, and note which of its results are views of its first argument."""
        if function == torch.Tensor.data.__get__:  # which the tracer takes for a constant
            function = torch.Tensor.detach
        result = function(*args, **kwargs)
        if getattr(function, "__name__", "") == "diagonal":
            function = _picked_diagonal
        if result is args[0]:
            return target

        def step(at: int | None, tensor: Any) -> Any:
            made = function(tensor, *args[1:], **kwargs)
            return made if at is None else made[at]

        for at, part in enumerate(result) if isinstance(result, (tuple, list)) else [(None, result)]:
            if torch.is_tensor(part) and part is not args[0] and torch._C._is_alias_of(part, args[0]):
                self.note(part, target, functools.partial(step, at))
        return result

    def note(self, view: Any, source: Any, step: Callable[[Any], Any]) -> None:
        base, steps = self.views.get(source, (source, []))
        self.views[view] = base, [*steps, step]

    def latest(self, value: Any) -> Any:
        if not torch.is_tensor(value):
            return value
        base, steps = self.views.get(value, (value, []))
        if base not in self.written:
            return value
        return functools.reduce(lambda tensor, step: step(tensor), steps, self.written[base])

    def write(self, target: Any, values: Any, *further: Callable[[Any], Any]) -> Any:
        base, steps = self.views.get(target, (target, []))
        if steps or further:
            old = self.written.get(base, base)
            flat = old.reshape(-1)
            positions = torch.arange(flat.shape[0]).reshape(old.shape)
            places = functools.reduce(lambda tensor, step: step(tensor), [*steps, *further], positions)
            values = values[(0,) * (values.dim() - places.dim())].expand_as(places).reshape(-1)
            values = flat.scatter(0, places.reshape(-1), values).reshape(old.shape)
        self.written[base] = values
        return target


def _picked_diagonal(input: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    """Pick the elements. The exporter multiplies by an identity matrix of floats, which cannot hold every position."""
    others = [axis for axis in range(input.dim()) if axis not in (dim1 % input.dim(), dim2 % input.dim())]
    square = input.permute(*others, dim1 % input.dim(), dim2 % input.dim())[..., max(-offset, 0) :, max(offset, 0) :]
    steps = torch.arange(torch._shape_as_tensor(square)[-2:].min())
    return square.flatten(len(others)).index_select(len(others), steps * (square.shape[-1] + 1))
