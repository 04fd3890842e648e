"""A model function under observation: its model, its examples, and calls of one on the other."""

from __future__ import annotations

import contextlib
import random
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

import numpy as np
import torch

from harness.facts import CaseFunction, Example, SavedTensor
from harness.workers.draws import in_eager
from harness.workers.model import caches, distributions, functions, gradients, pytree, state
from harness.workers.model.examples import Examples
from harness.workers.process import failures, jobs, processes, tensors

T = TypeVar("T")
Within = Callable[[Sequence[Any]], Any]  # given the inputs of a call, it returns a context for that call


class Output(NamedTuple):
    access: str  # the Python that reaches it from `out`
    label: str
    value: Any


class Subject:
    def __init__(self, case: CaseFunction, order: Sequence[str] = ()) -> None:
        """`order` holds the accesses of the first example's outputs, once those are known."""
        self._case = case
        self.model, examples = functions.build(case)
        self.examples = Examples(self.model, examples)
        self.order, self.noise = order, case.noise
        self._snapshot: dict[str, Any] | None = None

    @property
    def weights(self) -> int:
        """Count the elements of its parameters. A lazy module has none until it is called."""
        return sum(weight.numel() for weight in self.model.parameters() if "Uninitialized" not in type(weight).__name__)

    def untouched(self, work: Callable[[], T], seconds: int = 0) -> jobs.Ending[T]:
        """Attempt `work` so that whatever it does to the model is forgotten."""
        if processes.CAN_FORK:
            return jobs.isolated(work, seconds)
        dtype = torch.get_default_dtype()
        try:
            return jobs.Ending(jobs.attempt(work))
        finally:
            torch.set_default_dtype(dtype)
            self.model = functions.build(self._case)[0]

    def renew(self) -> None:
        """Build the model again if a call has changed it. Even a cached table must not carry into the next run."""
        before, self._snapshot = self._snapshot, state.snapshot(self.model)
        if before is not None and self._snapshot != before:
            self.model = functions.build(self._case)[0]
            self._snapshot = state.snapshot(self.model)

    def seed(self, offset: int = 0) -> None:
        functions.seed(functions.SEED + offset)

    def drawing(self) -> Any:
        """Return a context for one call of the model, in which it draws the shared noise if it has any."""
        return in_eager.drawing(self.noise) if self.noise else contextlib.nullcontext()

    def call(self, values: Sequence[Any], seed: int = 0, within: Within | None = None) -> tuple[Any, list[Output]]:
        """Run the model on copies of these graph inputs, `within` a context, and return its result and outputs."""
        values = [pytree.cloned(value) for value in values]
        training = self._case.gradients
        if training:
            gradients.train_without_dropout(self.model)
            leaves, values = gradients.tracked(values)
        self.seed(seed)
        # By default not under no_grad, where attention layers take a fast path that answers otherwise for padding.
        with within(values) if within else contextlib.nullcontext(), self.drawing():
            result = self.examples.call(self.model, values)
            outputs = self._outputs(result)
            if training:
                inputs = dict(zip(self.examples.inputs.values(), leaves))
                named = gradients.of([output.value for output in outputs], self.model, inputs)
                outputs += [Output(label, label, value) for label, value in named.items()]
        return result, outputs

    def observed(self, values: Sequence[Any], seed: int = 0, within: Within | None = None) -> Example:
        """Make one call, and save its outputs or describe its failure."""
        self.seed(seed)
        before = generator_states()
        try:
            result, outputs = self.call(values, seed, within)
        except Exception as error:
            return Example(failure=failures.observed(error))
        return Example(
            inputs=self.saved(values),
            outputs=tuple(tensors.write_torch(output.value, "output", output.access) for output in outputs),
            accesses=[output.access for output in outputs],
            labels=[output.label for output in outputs],
            keys=[leaf.keys for leaf in pytree.output_leaves(result)],
            plain=pytree.is_plain(result),
            holds_list=pytree.holds(result, lambda node: isinstance(node, list)),
            holds_distribution=pytree.holds(result, distributions.is_distribution),
            non_finite=sum(non_finite(output.value) for output in outputs),
            nans=sum(int((output.value != output.value).sum()) for output in outputs if is_float(output.value)),
            drew=generator_states() != before,
        )

    def optional(self, values: Sequence[Any], seconds: int = 0) -> Example | None:
        """Observe the untouched model on inputs that the user did not give, and that it need not accept."""
        example = self.untouched(lambda: self.observed(values), seconds).value
        return example if example and not example.failure else None

    def saved(self, values: Sequence[Any]) -> tuple[SavedTensor, ...]:
        names = self.examples.inputs.values()
        return tuple(tensors.write_torch(value, "input", name) for name, value in zip(names, values))

    def _outputs(self, result: Any) -> list[Output]:
        """A dict's outputs pair by key, so they come in the first example's order whatever order it has."""
        places = {access: place for place, access in enumerate(self.order)}
        leaves, place = list(pytree.output_leaves(result)), -1
        for leaf in leaves:  # a list may have grown, and its new members follow the old
            place = places.setdefault(leaf.access, place)
        leaves.sort(key=lambda leaf: places[leaf.access])
        return [Output(leaf.access, _label(number, leaf), leaf.value) for number, leaf in enumerate(leaves, 1)]


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def non_finite(value: Any) -> int:
    return value.numel() - int(torch.isfinite(value.double()).sum()) if is_float(value) else 0


def _label(number: int, leaf: pytree.Leaf) -> str:
    named, cached = any(isinstance(key, str) for key in leaf.keys), caches.name_within(leaf.keys)
    if cached:
        return f"output 'present.{cached}'"
    return f"output {'.'.join(map(str, leaf.keys))!r}" if named else f"output {number}"


def generator_states() -> tuple[Any, ...]:
    numpy_state: Any = np.random.get_state()
    return torch.get_rng_state().numpy().tobytes(), numpy_state[1].tobytes(), numpy_state[2], random.getstate()
