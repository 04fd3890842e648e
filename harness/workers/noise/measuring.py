"""The job that measures how far each element of eager's answer may move without being wrong."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, Optional, Sequence

import numpy as np
import torch

from harness.facts import CaseFunction, Feed
from harness.facts.noise import Doubt, Noise, Spread
from harness.workers.intercept import operators
from harness.workers.intercept.operators import Interceptor
from harness.workers.model.subject import Subject, is_float
from harness.workers.noise.jitter import Envelope
from harness.workers.noise.rounding import Rounding, as_real
from harness.workers.noise.unspecified import HIGHEST_FIRST, LOWEST_FIRST, Choices
from harness.workers.process import failures, jobs, tensors

RANDOM_ORDERS = 8
STRAGGLERS = 8  # elements, so few that a run may well settle none of them by chance
# It runs one example, in float64 if its second argument says so, and returns the output tensors.
Run = Callable[[Optional[Interceptor], bool], Sequence[Any]]


def measure(
    case: CaseFunction, outputs: Sequence[str], examples: Sequence[Sequence[Feed]], noise: Noise
) -> Sequence[Spread]:
    subject = Subject(case, outputs)
    # From torch 2.5, eager's plain attention widens halves to float32. A graph rounds each step to 16 bits.
    if hasattr(torch.backends.cuda, "allow_fp16_bf16_reduction_math_sdp"):
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)

    def run(example: Sequence[Feed], interceptor: Interceptor | None, wide: bool) -> list[Any]:
        subject.renew()
        values = subject.examples.read(example)
        if wide:
            torch.set_default_dtype(torch.float64)
            subject.model.double()
            values = [value.double() if is_float(value) else value for value in values]
        try:
            found = subject.call(
                values, within=(lambda _: operators.intercepted(interceptor)) if interceptor else None
            )[1]
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            subject.renew()
            replacing = operators.by_replacing_functions(interceptor or operators.TorchCall.make)
            found = subject.call(values, within=lambda _: replacing)[1]
        return [output.value for output in found]

    def spread(at: int) -> Spread:
        its = functools.partial(run, examples[at])
        return _settling(its, noise.runs, noise.doubts[at]) if noise.doubts else spread_of(its, noise)

    def spreads(some: Sequence[int]) -> list[Spread]:
        """Noise may lead an operator to an index that it dies of, which says nothing about the graph."""
        if len(some) == 1 or not noise.wide:  # a run in float64 changes the model
            ending = subject.untouched(lambda: list(map(spread, some)))
            if ending.end != "crash":
                return list(jobs.value_of(ending))
            if len(some) == 1:
                return [Spread(lost=f"in the runs with noise, {ending.reply['detail']}")]
        return [found for at in some for found in spreads([at])]

    return spreads(range(len(examples)))


def spread_of(run: Run, noise: Noise) -> Spread:
    """Measure one example's spread: under other choices where torch leaves them open, or else under noise."""
    if noise.other_choices:
        watching = Choices(None)
        plain = run(watching, False)
        if not watching.met:
            return Spread(leaves_choices=False)
        orders = range(LOWEST_FIRST, HIGHEST_FIRST + 1 + RANDOM_ORDERS)
        envelopes = _envelopes(plain, [functools.partial(run, Choices(order), False) for order in orders])[0]
        lowest_first = [tensors.write_torch(output) for output in run(Choices(LOWEST_FIRST), False)]
        return _saved(envelopes, lowest_first=lowest_first)
    order = LOWEST_FIRST if noise.lowest_first else None
    roundings = [Rounding(seed, noise.precision, noise.half_sums) for seed in range(noise.runs)]
    choosers = [Choices(order, rounding) for rounding in roundings]
    attempts = [functools.partial(run, chooser, False) for chooser in choosers]
    # This shows an error of eager's own that is more than last bits.
    attempts += [functools.partial(run, Choices(order), True)] if noise.wide else []
    envelopes, errors = _envelopes(run(Choices(order) if noise.lowest_first else None, False), attempts)
    lost = [rounding.lost for rounding in roundings if rounding.lost]
    lost += [failures.summary(error) for error in errors if operators.is_our_own(error)]
    if len(errors) >= noise.runs:
        lost.append(f"the model raises in the runs with noise: {failures.summary(errors[0])}")
    step, met = max(rounding.step for rounding in roundings), any(chooser.met for chooser in choosers)
    return _saved(envelopes, step=step, leaves_choices=met, lost=next(iter(lost), ""))


def _settling(run: Run, most: int, doubt: Doubt) -> Spread:
    """Make the next of the usual runs with noise, until they explain a runtime's answer or no longer get nearer to it.

    That answer only decides how many runs there are. Where anything goes amiss there is no spread, and the usual
    runs will say why.
    """
    plain = list(map(_copied, run(None, False)))
    if len(plain) != len(doubt.actual):
        return Spread()
    envelopes, needed = list(map(Envelope, plain)), {}
    for envelope, before in zip(envelopes, doubt.so_far):
        envelope.spread = np.array(tensors.read(before))
    for at, (values, actual, relative) in enumerate(zip(plain, doubt.actual, doubt.relative)):
        if actual and actual.shape == values.shape:
            with np.errstate(all="ignore"):
                needed[at] = (np.abs(tensors.read(actual) - values) - relative * np.abs(values)) / doubt.spreads
    runs, left, step = doubt.runs, sum(values.size for values in plain) * 2, 0.0
    while runs < most:
        rounding = Rounding(runs)
        try:
            outputs = run(Choices(None, rounding), False)
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            return Spread()
        if rounding.lost or len(outputs) != len(plain):
            return Spread()
        for envelope, output in zip(envelopes, outputs):
            envelope.add(_copied(output))
        runs, step = runs + 1, max(step, rounding.step)
        before_it, left = left, sum(int((its > envelopes[at].spread).sum()) for at, its in needed.items())
        if not left or left > max(STRAGGLERS, 0.9 * before_it):
            break
    return _saved(envelopes, step=step, runs=runs)


def _envelopes(
    plain: Sequence[Any], attempts: Iterable[Callable[[], Sequence[Any]]]
) -> tuple[list[Envelope], list[Exception]]:
    """A run that raises is left out, and its exception is returned."""
    envelopes, errors = [Envelope(_copied(output)) for output in plain], []
    for attempt in attempts:
        try:
            outputs = attempt()
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            errors.append(error)
            continue
        for envelope, output in zip(envelopes, outputs if len(outputs) == len(plain) else ()):
            envelope.add(_copied(output))
    return envelopes, errors


def _saved(envelopes: Sequence[Envelope], **more: Any) -> Spread:
    spreads = [tensors.write(envelope.spread) for envelope in envelopes]
    return Spread(spreads, [envelope.reshaped for envelope in envelopes], **more)


def _copied(tensor: Any) -> Any:
    return np.array(as_real(tensor))
