"""One piece for a module's first call and its later ones, where those only add a cache or a state.

The first call is then given zeros for what it lacks, with no length along an axis that grows. Whether the module
answers that as it did the first call is for the controller to find out.
"""

from __future__ import annotations

import itertools
from typing import Any, Sequence

import torch

from harness.facts.programs import Piece, Zeros
from harness.workers.model import pytree
from harness.workers.programs.forms import carried_leaves, is_carried
from harness.workers.programs.holding import Held


def zeros_for(first: Piece, later: Piece, held: Held) -> list[Zeros] | None:
    """Return what the first call lacks, or None if the calls differ in more than that. `held` is the later piece."""
    if not (set(first.inputs) < set(later.inputs) and len(first.outputs) == len(later.outputs)):
        return None
    examples = [dict(zip(later.inputs, carried_leaves(kept.example))) for kept in held.examples]
    lacking = [name for name in later.inputs if name not in first.inputs]
    if not all(torch.is_tensor(examples[0][name]) for name in lacking):
        return None

    def sizes(name: str, axis: int) -> tuple[int, ...]:
        return tuple(example[name].shape[axis] for example in examples)

    shared = [(name, axis) for name in first.inputs for axis in range(getattr(examples[0][name], "ndim", 0))]
    leaders = {sizes(*place): place for place in reversed(shared)}
    found = []
    for name in lacking:
        axes = [sizes(name, axis) for axis in range(examples[0][name].dim())]
        shape = [its[0] if len(set(its)) == 1 else leaders.get(its, 0) for its in axes]
        found.append(Zeros(name, str(examples[0][name].dtype).rpartition(".")[2], shape))
    return found


def filled(zeros: Zeros, given: dict[str, Any]) -> Any:
    shape = [size if isinstance(size, int) else given[size[0]].shape[size[1]] for size in zeros.shape]
    return torch.zeros(shape, dtype=getattr(torch, zeros.dtype))


class Joint:
    """Its examples are one to export from, then the first calls, and then the later ones."""

    def __init__(self, first: Piece, later: Piece, held: tuple[Held, Held], zeros: Sequence[Zeros]) -> None:
        self._first, self._later, self._held, self._zeros = first, later, held, zeros

    def build(self) -> tuple[Any, list[Any]]:
        module, later = self._held[1].build()
        firsts = [dict(zip(self._first.inputs, carried_leaves(example))) for example in self._held[0].build()[1]]
        completed = [{**given, **{one.name: filled(one, given) for one in self._zeros}} for given in firsts]
        return module, [self._refilled(later[0], values) for values in [self._both(), *completed]] + later

    def _both(self) -> dict[str, Any]:
        """Exporters freeze a size of 0 or 1, so join the first call's many new tokens to the next call's cache."""
        first, later = (
            dict(zip(piece.inputs, carried_leaves(min(held.examples, key=lambda kept: kept.number).example)))
            for piece, held in zip((self._first, self._later), self._held)
        )
        for name, own in first.items():
            pairs = zip(getattr(own, "shape", ()), getattr(later[name], "shape", ()))
            for axis, (size, next_size) in enumerate(pairs):
                if next_size > size:  # a mask, which covers the cache too
                    later[name] = torch.cat([later[name].narrow(axis, 0, size), own], axis)
                elif next_size < size:
                    later[name] = own
        return later

    def _refilled(self, example: Any, values: dict[str, Any]) -> Any:
        numbers = itertools.count()
        return pytree.rebuilt(
            example, lambda _, leaf: values[self._later.inputs[next(numbers)]] if is_carried(leaf) else leaf
        )
