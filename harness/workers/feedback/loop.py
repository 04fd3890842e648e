"""The loop that feeds outputs back. It is the same for eager and for any runtime, and needs no torch."""

from __future__ import annotations

import abc
import functools
import math
import time
from typing import Any, Sequence

import numpy as np

from harness.facts import Failure, Feed, SavedTensor
from harness.facts.feedback import Glimpse, Plan, Shake, Trace, WholeStep
from harness.workers.noise.jitter import AMPLITUDES, Jitter
from harness.workers.process import tensors

GLIMPSES = 8  # of each passage
GLIMPSED = 1 << 14  # elements of each output
DIVERGED = 1e30
MOST_KEPT_BYTES = 1 << 16  # of an input that is read only once
BIAS = 1 / 4  # of the usual noise, which makes it about one last bit


class Machine(abc.ABC):
    """A model or a graph. Its inputs are arrays, and its outputs are of its own kind, in the reference's order."""

    @abc.abstractmethod
    def call(self, inputs: Sequence[Any]) -> Sequence[Any]: ...

    @abc.abstractmethod
    def failure(self, error: Exception) -> Failure: ...

    def read(self, feed: Feed) -> Any:
        return tensors.read(feed)

    def array(self, output: Any) -> Any:
        return output

    def saved_inputs(self, inputs: Sequence[Any]) -> Sequence[SavedTensor]:
        return list(map(tensors.write, inputs))

    def saved(self, output: Any) -> SavedTensor:
        return tensors.write(output)


def traced(machine: Machine, plan: Plan, is_reference: bool) -> Trace:
    """A reference that diverges has no more right answers, so its stream ends before that passage."""
    feeder, started = _Feeder(machine, plan), time.monotonic()
    glimpses: list[list[Glimpse]] = []
    whole: list[WholeStep] = []
    done, was_finite = 0, feeder.state_is_finite()
    for passage, end in enumerate(plan.ends):
        begun = done
        if done >= plan.steps or (plan.seconds and done and (time.monotonic() - started) * end / done > plan.seconds):
            break
        glimpsed = {begun + math.ceil((end - begun) * part / GLIMPSES) for part in range(1, 1 + GLIMPSES)}
        glimpses.append([])
        for step in range(begun + 1, 1 + min(end, plan.steps)):
            inputs = feeder.inputs(step, passage)
            try:
                outputs = machine.call(inputs)
            except Exception as error:
                failure = machine.failure(error)
                return Trace(
                    done, glimpses, [*whole, WholeStep(step, passage, machine.saved_inputs(inputs), ())], failure
                )
            feeder.take(outputs)
            done = step
            if step in glimpsed:
                if is_reference and was_finite and not feeder.state_is_finite():
                    return Trace(begun, glimpses[:-1], whole, diverged=True)
                glimpses[-1].append(_glimpse(step, [None if one is None else machine.array(one) for one in outputs]))
        saved = [None if output is None else machine.saved(output) for output in outputs]
        whole.append(WholeStep(done, passage, machine.saved_inputs(inputs), saved))
    return Trace(done, glimpses, whole)


class _Feeder:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self._machine, self._plan = machine, plan
        self._read_once = functools.lru_cache(maxsize=1024)(machine.read)
        self._first = list(map(machine.read, plan.frames[0]))
        self._is_small = [getattr(array, "nbytes", math.inf) <= MOST_KEPT_BYTES for array in self._first]
        self._state = {pair.input: self._first[pair.input] for pair in plan.carried}
        self._jitter = Jitter(plan.shake.seed) if plan.shake else None

    def inputs(self, step: int, passage: int) -> list[Any]:
        found = []
        for at, feed in enumerate(self._plan.frame(step, passage)):
            if at in self._plan.halved:
                with np.errstate(over="ignore"):
                    array = self._state[at].astype(np.float16).astype(np.float32)
            elif at in self._state:
                array = self._state[at]
            elif at in self._plan.counting:
                array = self._first[at] + (step - 1) * feed.shape[-1]
            else:
                array = self._read_once(feed) if self._is_small[at] else self._machine.read(feed)
            found.append(self._shaken(array, feed.dtype, self._plan.shake) if self._plan.shake else array)
        return found

    def take(self, outputs: Sequence[Any]) -> None:
        """A file may give its state in another float type than it takes. A runtime may write over its last answer."""
        for pair in self._plan.carried:
            with np.errstate(over="ignore"):
                self._state[pair.input] = np.array(
                    self._machine.array(outputs[pair.output]), self._first[pair.input].dtype
                )

    def state_is_finite(self) -> bool:
        return all((np.abs(_numbers(array)) < DIVERGED).all() for array in self._state.values())

    def _shaken(self, array: Any, dtype: str, shake: Shake) -> Any:
        amplitude = AMPLITUDES.get({"complex64": "float32", "complex128": "float64"}.get(dtype, dtype))
        if amplitude is None or self._jitter is None:
            return array
        factors = BIAS if shake.is_biased else self._jitter.by_position(array)
        wide = array.astype(np.complex128 if "complex" in dtype else np.float64)
        with np.errstate(all="ignore"):
            return np.asarray(wide + wide * factors * amplitude).astype(array.dtype)


def _glimpse(step: int, outputs: Sequence[Any]) -> Glimpse:
    parts, shapes = [], []
    for output in outputs:
        numbers = np.zeros(0) if output is None else _numbers(output)
        stride = max(1, -(-numbers.size // GLIMPSED))
        while math.gcd(stride, numbers.size or 1) > 1:  # so that it meets every channel
            stride += 1
        parts.append(numbers.reshape(-1)[::stride])
        shapes.append(None if output is None else numbers.shape)
    return Glimpse(step, shapes, [part.size for part in parts], tensors.write(np.concatenate(parts)))


def _numbers(array: Any) -> Any:
    """A complex number is a pair, as in a graph. Text holds none."""
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    return np.zeros(0) if array.dtype.kind in "OSU" else array.astype(np.float64)
