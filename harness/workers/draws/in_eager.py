"""Making eager draw the shared noise. Each random operator is written as its distribution's function of that noise."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np
import torch

from harness.facts.draws import CATEGORICAL, NORMAL, UNIFORM, Draw, SharedNoise
from harness.workers.decisions import lines
from harness.workers.draws import tables
from harness.workers.intercept import operators
from harness.workers.intercept.operators import TorchCall

MOST_INTEGERS = 1 << 24  # a graph draws integers as float32, which cannot tell more of them apart


@contextlib.contextmanager
def drawing(noise: SharedNoise) -> Iterator[list[Draw]]:
    """A context for one call of a model. It gives the list of the draws so far, those left to torch included."""
    draws: list[Draw] = []

    def intercept(call: TorchCall) -> Any:
        form, before = _FORMS.get(call.name), torch.get_rng_state()
        result = call.make()
        # An empty draw leaves the generator as it was, and must keep its number all the same.
        is_empty = form and isinstance(result, torch.Tensor) and not result.numel()
        if torch.equal(before, torch.get_rng_state()) and not is_empty:
            return result
        form = form if form and _is_shareable(call, result) else None
        start = noise.start(len(draws))
        draws.append(_described(call, form, result))
        if form and start is not None:
            if not is_empty:
                result.detach().copy_(form.values(_Given(call, result, form.kind, start, noise.mirrored)))
            torch.set_rng_state(before)
        return result

    with operators.in_front(intercept):
        yield draws


class _Given(NamedTuple):
    call: TorchCall
    result: Any  # torch's own, which has the shape and the dtype
    kind: str
    start: int
    mirrored: bool

    def array(self, *shape: int) -> Any:
        return tables.noise(self.kind, self.start, shape or self.result.shape)

    def tensor(self) -> Any:
        return torch.from_numpy(self.array()).to(torch.float64 if self.result.dtype == torch.float64 else torch.float32)


def _normal(given: _Given) -> Any:
    first = int(given.call.in_place)
    return given.tensor() * given.call.argument(first + 1, "std", 1) + given.call.argument(first, "mean", 0)


def _uniform(given: _Given) -> Any:
    low, high = given.call.argument(1, "from", 0), given.call.argument(2, "to", 1)
    return given.tensor() * (high - low) + low


def _bernoulli(given: _Given) -> Any:
    call = given.call
    chance = call.argument(1, "p", 0.5 if call.in_place else call.argument(0, "input", None))
    return given.tensor().to(chance.dtype if isinstance(chance, torch.Tensor) else torch.float32) < chance


def _exponential(given: _Given) -> Any:
    uniform = given.tensor()
    return (uniform if given.mirrored else 1 - uniform).log() / -given.call.argument(1, "lambd", 1)


def _integers(given: _Given) -> Any:
    low, high = _limits(given.call)
    return torch.from_numpy(np.asarray(np.floor(given.array() * np.float32(high - low) + np.float32(low))))


def _limits(call: TorchCall) -> list[Any]:
    numbers = [argument for argument in call.arguments if isinstance(argument, int)]
    numbers += [call.keywords[name] for name in ("low", "high") if name in call.keywords]
    return [0, *numbers] if len(numbers) == 1 else numbers


def _categorical(given: _Given) -> Any:
    weights, count = given.call.argument(0, "input", None), given.result.shape[-1]
    weights = weights.reshape(-1, weights.shape[-1]).double()
    if given.call.argument(2, "replacement", False):
        factors = torch.from_numpy(np.exp(given.array(count, *weights.shape).astype(np.float64)))
        return (weights * factors).argmax(2).t().reshape(given.result.shape)
    factors = torch.from_numpy(np.exp(given.array(*weights.shape).astype(np.float64)))
    return (weights * factors).topk(count)[1].reshape(given.result.shape)


class _Form(NamedTuple):
    kind: str
    values: Callable[[_Given], Any]


_FORMS = {
    **dict.fromkeys(("randn", "randn_like"), _Form(NORMAL, _Given.tensor)),
    **dict.fromkeys(("rand", "rand_like"), _Form(UNIFORM, _Given.tensor)),
    **dict.fromkeys(("randint", "randint_like"), _Form(UNIFORM, _integers)),
    "normal": _Form(NORMAL, _normal),
    "uniform": _Form(UNIFORM, _uniform),
    "bernoulli": _Form(UNIFORM, _bernoulli),
    "exponential": _Form(UNIFORM, _exponential),
    "multinomial": _Form(CATEGORICAL, _categorical),
}


def _is_shareable(call: TorchCall, result: Any) -> bool:
    if "complex" in str(result.dtype):
        return False
    if call.name.startswith("randint"):
        limits = _limits(call)
        return len(limits) == 2 and max(abs(limits[0]), abs(limits[1]), limits[1] - limits[0]) <= MOST_INTEGERS
    # A parameter that the call has written its result over is lost.
    parameters = [value for value in call.arguments[call.in_place :] if isinstance(value, torch.Tensor)]
    return operators.memory_of(result) not in set(map(operators.memory_of, parameters)) - {0}


def _described(call: TorchCall, form: _Form | None, result: Any) -> Draw:
    frame = lines.models_frame()
    source, code = _place(lines.Line.of(frame)) if frame else ("", "")
    return Draw(call.name, form.kind if form else None, result.numel() if form else 0, source, code)


@functools.lru_cache(maxsize=None)
def _place(line: lines.Line) -> tuple[str, str]:
    return line.source, line.decision("").code
