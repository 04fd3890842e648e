"""The job that runs a model on its own state, in plain PyTorch."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import torch

from harness.facts import CaseFunction, Failure, Feed, SavedTensor
from harness.facts.feedback import Plan, Trace
from harness.workers.feedback.loop import Machine, traced
from harness.workers.model import pytree
from harness.workers.model.subject import Subject
from harness.workers.process import failures, tensors


def run(case: CaseFunction, outputs: Sequence[str], plans: Sequence[Plan]) -> Sequence[Trace]:
    subject, traces = Subject(case, outputs), []
    for plan in plans:
        subject.renew()
        subject.seed()
        traces.append(traced(_Model(subject), plan, is_reference=True))
    return traces


class _Model(Machine):
    """Between steps, bfloat16 is held as float32."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._first = subject, subject.examples.values(0)

    def call(self, inputs: Sequence[Any]) -> Sequence[Any]:
        with self._subject.drawing():
            result = self._subject.examples.call(self._subject.model, self._values(inputs))
        leaves = {leaf.access: leaf.value for leaf in pytree.output_leaves(result)}
        if set(leaves) != set(self._subject.order):
            raise ValueError("the model returns other outputs than on its first example")
        return [leaves[access] for access in self._subject.order]

    def failure(self, error: Exception) -> Failure:
        return failures.observed(error)

    def read(self, feed: Feed) -> Any:
        return self.array(tensors.read_torch(feed))

    def array(self, output: Any) -> Any:
        return tensors.as_numpy(output) if isinstance(output, torch.Tensor) else np.asarray(output)

    def saved_inputs(self, inputs: Sequence[Any]) -> Sequence[SavedTensor]:
        return self._subject.saved(self._values(inputs))

    def saved(self, output: Any) -> SavedTensor:
        return tensors.write_torch(output)

    def _values(self, inputs: Sequence[Any]) -> list[Any]:
        """Return copies, since a model may change its inputs in place."""
        return [
            torch.from_numpy(np.array(array)).to(first.dtype) if isinstance(first, torch.Tensor) else array.item()
            for first, array in zip(self._first, inputs)
        ]
