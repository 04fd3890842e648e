"""A piece as it stood at its first call, and the calls that are kept as its examples."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple, Sequence

import torch

from harness.facts import CaseFunction
from harness.facts.programs import Sketch
from harness.workers.model import pytree
from harness.workers.model.attributes import Attributes
from harness.workers.model.subject import Subject
from harness.workers.process import jobs
from harness.workers.programs.forms import ModuleCall, copied, value_of
from harness.workers.programs.sketching import sketch

SPREAD = (1, 2, 4, 16, 64)  # the calls of a piece that are kept whatever their sizes


class Kept(NamedTuple):
    number: int  # among the program's calls
    example: Any
    extents: dict[tuple[int, int], float]


class Held:
    """It keeps the calls that show the lowest and the highest of each size and each number."""

    def __init__(self, module: Any, *, keeps_examples: bool) -> None:
        self.module, self._keeps_examples = module, keeps_examples
        self._attributes = Attributes(module) if keeps_examples else None
        self._kept: dict[Any, Kept] = {}
        self._calls = 0

    def consider(self, call: ModuleCall, number: int, *, is_wanted: bool) -> None:
        self._calls += 1
        extents = dict(_extents(call))
        labels: list[Any] = [number] if self._keeps_examples and (is_wanted or self._calls in SPREAD) else []
        for place, extent in extents.items():
            if not (self._keeps_examples or place[1] < 0):
                continue
            for sign in (-1, 1):
                known = self._kept.get((place, sign))
                if known is None or sign * extent > sign * known.extents[place]:
                    labels.append((place, sign))
        if labels or not self._kept:
            self._kept.update(dict.fromkeys(labels or [number], Kept(number, call.copied(), extents)))

    @property
    def examples(self) -> list[Kept]:
        """The first is the one that is exported from, and exporters freeze a size of 0 or 1."""
        kept = sorted({one.number: one for one in self._kept.values()}.values(), key=lambda one: one.number)
        varying = [place for place in kept[0].extents if len({one.extents[place] for one in kept}) > 1]
        first = max(kept, key=lambda one: sum(one.extents[place] > 1 for place in varying if place[1] >= 0))
        return [first, *(one for one in kept if one is not first)]

    def make_runnable(self) -> None:
        """Models are judged with gradients on. One that only runs without gets frozen weights."""

        def call() -> bool:
            module, (example, *_) = self.build()
            module(**copied(example)) if isinstance(example, dict) else module(*copied(example))
            return True

        if not jobs.isolated(call).value:
            for weight in self.module.parameters():
                weight.requires_grad_(False)

    def build(self) -> tuple[Any, list[Any]]:
        assert self._attributes is not None
        self._attributes.restore()
        return self.module.eval(), [kept.example for kept in self.examples]


def replayed(case: CaseFunction, example: int) -> Sequence[Sketch]:
    """The job that calls a held module on one of its examples."""
    subject = Subject(case)
    leaves = pytree.output_leaves(subject.call(subject.examples.values(example))[0])
    return [sketch(value.array, value.dtype) for value in (value_of(leaf.value) for leaf in leaves)]


def _extents(call: ModuleCall) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield the size of each axis of each tensor, and each number as an axis of -1."""
    for at, leaf in enumerate(call.leaves):
        if isinstance(leaf, torch.Tensor):
            yield from (((at, axis), size) for axis, size in enumerate(leaf.shape))
        else:
            yield (at, -1), leaf
