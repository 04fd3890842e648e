"""A call of a module, in the form that an example has. Calls of one form differ only in sizes and values."""

from __future__ import annotations

import hashlib
import inspect
import re
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
import torch

from harness.workers.auditing.calls import parameters, positional_names
from harness.workers.model import caches, pytree
from harness.workers.process import tensors
from harness.workers.process.failures import CannotCarryError
from harness.workers.programs.log import Value

_NUMBERS = (*pytree.NUMBERS, np.integer, np.floating)


class ModuleCall(NamedTuple):
    example: Any  # a tuple of arguments, or a dict of keywords
    leaves: Sequence[Any]  # its tensors and numbers
    form: str

    @classmethod
    def of(cls, module: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> ModuleCall:
        """Raise CannotCarryError if no graph could take the call."""
        example = _example(module, arguments, keywords)
        leaves = [leaf.value for leaf in pytree.keyed_leaves(example, "")]
        for leaf in leaves:
            if not (leaf is None or isinstance(leaf, (torch.Tensor, str, torch.dtype, *_NUMBERS))):
                raise CannotCarryError(f"it takes a {type(leaf).__name__}")
            if isinstance(leaf, torch.Tensor) and (leaf.layout != torch.strided or leaf.is_quantized):
                raise CannotCarryError("it takes a sparse or quantised tensor")
        if pytree.holds(example, pytree.is_output_only):
            raise CannotCarryError("it takes a distribution")
        if not any(isinstance(leaf, torch.Tensor) for leaf in leaves):
            raise CannotCarryError("it takes no tensor")
        form = hashlib.sha256(repr(list(_described(example))).encode()).hexdigest()[:16]
        return cls(example, list(filter(is_carried, leaves)), form)

    @property
    def has_past(self) -> bool:
        held = (node for node in pytree.nodes(self.example) if caches.is_cache(node))
        return any(pytree.holds(cache, lambda leaf: torch.is_tensor(leaf) and leaf.dim() > 1) for cache in held)

    def copied(self) -> Any:
        return copied(self.example)


def is_carried(leaf: Any) -> bool:
    return isinstance(leaf, (torch.Tensor, *_NUMBERS))


def carried_leaves(example: Any) -> list[Any]:
    return [leaf.value for leaf in pytree.keyed_leaves(example, "") if is_carried(leaf.value)]


def copied(tree: Any) -> Any:
    """Return a copy with ordinary tensors, though the script may be in inference mode."""

    def plain(_: Any, leaf: Any) -> Any:
        return leaf.item() if isinstance(leaf, np.generic) else pytree.cloned(leaf)

    with getattr(torch, "inference_mode", torch.set_grad_enabled)(False):
        return pytree.rebuilt(tree, plain)


def value_of(leaf: Any) -> Value:
    if not isinstance(leaf, torch.Tensor):
        array = np.asarray(leaf)
        return Value(array, array.dtype.name, lambda: tensors.write(array))
    dtype = str(leaf.dtype).rpartition(".")[2]
    try:
        array = tensors.as_numpy(leaf)
    except (TypeError, RuntimeError):
        raise CannotCarryError(f"it deals in a {leaf.layout} tensor of {dtype}") from None
    return Value(array, dtype, lambda: tensors.write_torch(leaf))


def _example(module: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """It makes no difference whether an argument is given by position or by name, or a None is left to its default."""
    names, defaults = positional_names(module), {one.name: one.default for one in parameters(module)}
    if len(arguments) > len(names):
        if keywords:
            raise CannotCarryError("it takes both *args and keywords")
        return tuple(arguments)
    given = {**dict(zip(names, arguments)), **keywords}
    order = {name: at for at, name in enumerate([*defaults, *sorted(given.keys() - defaults.keys())])}
    kept = [name for name in given if not (given[name] is None and defaults.get(name, inspect.Parameter.empty) is None)]
    kept.sort(key=order.__getitem__)
    if kept == names[: len(kept)]:
        return tuple(given[name] for name in kept)
    return {name: given[name] for name in kept}


def _described(node: Any) -> Iterator[Any]:
    inner = pytree.children(node)
    if isinstance(node, torch.Tensor):
        yield node.dim(), node.dtype
    elif isinstance(node, _NUMBERS) and not isinstance(node, bool):
        yield "int" if isinstance(node, (int, np.integer)) else "float"
    elif inner is None:
        yield re.sub(r" at 0x\w+", "", repr(node))
    else:
        yield type(node).__name__, len(inner), caches.python_state(node) if caches.is_cache(node) else None
    for child in inner or ():
        yield child.key
        yield from _described(child.value)
