"""The job that runs a model in plain PyTorch on real inputs."""

from __future__ import annotations

import contextlib
import functools
import random
from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np
import torch

from harness.facts import CaseFunction, Example, Feed
from harness.facts.data import Pace, Slot, UsersFile
from harness.workers.data import streaming
from harness.workers.data.entries import Entry, entries
from harness.workers.model.subject import Subject
from harness.workers.process import failures, tensors


def stream(
    case: CaseFunction,
    outputs: Sequence[str],
    source: UsersFile,
    slots: Sequence[Slot],
    pace: Pace,
    wrapped: CaseFunction | None,
) -> bool:
    """One model answers all the inputs in turn, as in a program. They may be written for a model that it wraps."""
    subject = Subject(case, outputs)
    owner = Subject(wrapped).examples if wrapped else subject.examples

    def answer(entry: Entry) -> Example:
        saved = entry.saved(slots, named=owner.named if source.function else None)
        values = owner.read([Feed.of(tensor, tensors.destination()) for tensor in saved])
        if wrapped:
            given = {(name.replace(".", "_"),): value for name, value in zip(owner.inputs.values(), values)}
            values = [given.get(keys, own) for keys, own in zip(subject.examples.inputs, subject.examples.values(0))]
        with _generators_kept():
            call = subject.observed(values)
            again = subject.observed(values, 1).outputs if call.drew else call.outputs
        if call.failure:
            link, line = call.failure.chain[0], f" at {call.failure.line}" if call.failure.line else ""
            raise failures.RefusedError(f"{entry.place}: PyTorch rejects it{line}, with {link.type}: {link.message}")
        return replace(call, accesses=(), keys=(), repeat=None if again == call.outputs else again, is_probe=True)

    return streaming.stream(((entry.name, functools.partial(answer, entry)) for entry in entries(source, slots)), pace)


@contextlib.contextmanager
def _generators_kept() -> Iterator[None]:
    """A call seeds them, after which the user's function would draw the same input each time."""
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()
    yield
    torch.set_rng_state(states[0])
    np.random.set_state(states[1])
    random.setstate(states[2])
