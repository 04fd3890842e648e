"""The jobs that measure how far each element of eager's answer may move without being wrong."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, Sequence

import numpy as np
import torch

from harness.workers import Json, failures, jobs, operators, tensors
from harness.workers.jitter import Envelope
from harness.workers.rounding import Rounding
from harness.workers.subject import Subject, is_float
from harness.workers.unspecified import HIGHEST_FIRST, LOWEST_FIRST, Choices

RANDOM_ORDERS = 8
Arrays = Sequence[Any]


def rounding(case: Json, examples: list[list[Json]], runs: int, wide: bool, lowest_first: bool) -> list[Json]:
    """Measure each example's spread over noisy runs and, if `wide`, over one in float64."""
    subject = Subject(case)
    order = LOWEST_FIRST if lowest_first else None

    def measure(values: list[Any]) -> Json:
        noises = [Rounding(seed) for seed in range(runs)]
        choosers = [Choices(order, noise) for noise in noises]
        attempts: list[Callable[[], Arrays]] = [
            functools.partial(_arrays, subject, values, chooser) for chooser in choosers
        ]
        attempts += [lambda: _in_float64(subject, values, Choices(order))] if wide else []
        found = envelope(_arrays(subject, values, Choices(order) if lowest_first else None), attempts)
        step = max(noise.step for noise in noises)
        return dict(found, step=step, leaves_choices=any(chooser.met for chooser in choosers))

    # Noise may lead an operator to an index that it dies of, which says nothing about the graph.
    replies = [subject.untouched(functools.partial(measure, subject.examples.read(each))) for each in examples]
    return [{} if reply["end"] == "crash" else jobs.value_of(reply) for reply in replies]


def choices(case: Json, example: list[Json]) -> Json:
    """Give the answer with ties in ONNX's order, and the spread over other orders, if anything is left open."""
    subject = Subject(case)
    values, watching = subject.examples.read(example), Choices(None)

    def measure() -> Json:
        plain = _arrays(subject, values, watching)
        if not watching.met:
            return {}
        orders = range(LOWEST_FIRST, HIGHEST_FIRST + 1 + RANDOM_ORDERS)
        found = envelope(plain, [functools.partial(_arrays, subject, values, Choices(each)) for each in orders])
        subject.renew()
        run = subject.observed(values, within=operators.intercepted(Choices(LOWEST_FIRST)))
        return {"spread": found, "lowest_first": run["outputs"]} if "outputs" in run else {}

    found: Json = subject.untouched(measure).get("value", {})
    return found


def envelope(plain: Arrays, attempts: Iterable[Callable[[], Arrays]]) -> Json:
    """Save how far some other runs are from the plain one. A run that raises is left out."""
    envelopes = [Envelope(array) for array in plain]
    for attempt in attempts:
        try:
            arrays = attempt()
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            continue
        for one, array in zip(envelopes, arrays if len(arrays) == len(plain) else ()):
            one.add(array)
    return {
        "spreads": [tensors.write(one.spread) for one in envelopes],
        "reshaped": [one.reshaped for one in envelopes],
    }


def as_array(tensor: Any) -> Any:
    """Return a copy in which 16-bit floats are float32, and a complex number is a pair."""
    tensor = tensor.detach().cpu()
    tensor = tensor.resolve_conj().resolve_neg() if hasattr(tensor, "resolve_neg") else tensor
    tensor = torch.view_as_real(tensor) if "complex" in str(tensor.dtype) else tensor
    return np.array((tensor.float() if is_float(tensor) and tensor.element_size() == 2 else tensor).numpy())


def _arrays(subject: Subject, values: list[Any], interceptor: Any) -> Arrays:
    subject.renew()
    try:
        outputs = subject.call(values, within=interceptor and operators.intercepted(interceptor))[1]
    except Exception as error:
        failures.observed(error)  # which raises a failure of the machine
        subject.renew()
        outputs = subject.call(values, within=interceptor and operators.by_replacing_functions(interceptor))[1]
    return [as_array(output.value) for output in outputs]


def _in_float64(subject: Subject, values: list[Any], interceptor: Any) -> Arrays:
    """This shows an error of eager's own that is more than last bits. It changes the model, so it comes last."""
    subject.renew()
    torch.set_default_dtype(torch.float64)
    subject.model.double()
    wide = [value.double() if is_float(value) else value for value in values]
    return [as_array(output.value) for output in subject.call(wide, within=operators.intercepted(interceptor))[1]]
