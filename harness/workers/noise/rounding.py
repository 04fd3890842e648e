"""Eager with last-bit noise in every operator that rounds: Monte Carlo arithmetic.

A runtime may round any operator otherwise than eager does. Running the model a few times with such noise shows how
far that can move each element of each output, whatever its neighbours do. `table` gives the kind of operator:

- One that gave the exact answer (a view, a selection, a sum of small integers) gets none. Running it in float64
  as well tells, so no list of them is needed.
- A basic one (+, -, *, /) is rounded correctly everywhere, and only fusion changes it. Its result gets noise.
- Any other gets noise in its operands too, which shows the cancellation inside it.
- One that adds up n terms, in an order of the runtime's choice, gets sqrt(n)/4 times as much.
- One that runtimes compute by way of a number near 1, as `sigmoid`, also gets noise of that absolute size.
- One that interpolates also gets the noise of a rounded position.
- A Fourier transform also gets the noise of its rounded angles, which mix all its terms into each result.
- One that makes floats of integers, as `sigmoid` or `/` does, gets the noise that it would get for floats.
- ONNX stores a norm's `eps` and an activation's slope as float32, so a float64 call also gets that rounding.
- An integer kernel of a quantised model moves a few of its results by one step.

An operator that the table does not list counts as a function of each element if torch tags it so, and else as a sum.
It also gets whatever noise its decomposition shows, where torch has one. So `glu` gets that of the sigmoid inside it.

For a file that computes in a narrower dtype than its model, the noise is that dtype's. Every operand gets it too,
since the file has rounded its inputs and weights.
"""

from __future__ import annotations

import importlib
from typing import Any, Callable

import numpy as np
import torch

from harness.workers.intercept.operators import TorchCall, intercepted, is_our_own, memory_of
from harness.workers.noise.jitter import AMPLITUDES, Jitter, is_round, moved
from harness.workers.noise.table import (
    FUNCTION,
    LONGEST_CHIRP,
    OF_TORCH,
    SUM,
    Arithmetic,
    Roundoff,
    half_width_of,
    width_of,
)
from harness.workers.process import failures
from harness.workers.process.tensors import bare

_MOST_BIASED = 2048  # times the usual noise, for a long sum of equal terms, whose roundings all go one way
_FLIPPED = 0.03  # the share of an integer kernel's results that move by a step


class Rounding:
    """An interceptor for one run."""

    def __init__(self, seed: int, precision: str | None = None, half_sums: bool = False) -> None:
        self._jitter, self._precision, self._half_sums = Jitter(seed), precision, half_sums
        self._ran_integer_kernel = False
        self.step = 0.0  # of the last quantisation, if there was one
        self.lost = ""  # the first of our own exceptions, which left an operator without its noise

    def __call__(self, call: TorchCall) -> Any:
        try:
            return self._with_noise(call)
        except Exception as error:
            # Noise can make an operand illegal, as a probability above 1. The other operators still get theirs.
            failures.observed(error)  # which raises a failure of the machine
            if is_our_own(error):
                self.lost = self.lost or f"{call.name}: {failures.summary(error)}"
            return call.make()

    def _with_noise(self, call: TorchCall) -> Any:
        operands = [argument for argument in call.arguments if isinstance(argument, torch.Tensor)]
        roundoff = OF_TORCH.get(call.name)
        if (roundoff and roundoff.arithmetic is Arithmetic.EXACT) or "out" in call.keywords:
            return call.make()
        if "quantize_per" in call.name or any(operand.is_quantized for operand in operands):
            return self._quantised(call)
        if not any(map(_is_float, operands)):
            before, result = torch.get_rng_state(), call.make()
            promoted = _on_floats(call, result) if torch.equal(before, torch.get_rng_state()) else None
            if promoted is None:
                return self._grid(result) if roundoff and roundoff.arithmetic is Arithmetic.GRID else result
            call = promoted
        if roundoff is None and _draws_or_views(call):
            return call.make()
        if self._precision:
            call = self._with_narrow_operands(call, roundoff)
        if roundoff and roundoff.multiplies:
            return self._product(call, roundoff)
        plain = _made_on_copy(call)
        noisy = self._noisy(call, plain, roundoff) if roundoff else self._unlisted(call, plain)
        if not call.in_place:
            return noisy
        return call.make() if noisy is plain else _written(call, noisy)

    def _unlisted(self, call: TorchCall, plain: Any) -> Any:
        results = [result for result in _members(plain) if _is_float(result) and result.numel()]
        if not results or not np.any(_rounded(call, results[0])):
            return plain
        noisy = self._noisy(call, plain, FUNCTION if _is_pointwise(call, results[0]) else SUM)
        decomposition = _decomposition(call)
        if decomposition is None or noisy is plain:
            return noisy
        # Only the noise is taken from it, since its answer need not be the kernel's.
        parts = call._replace(function=decomposition)
        try:
            without = _members(_made_on_copy(parts))
            with intercepted(self):
                within = _members(_made_on_copy(parts))
        except Exception as error:
            failures.observed(error)  # which raises a failure of the machine
            return noisy
        for result, one, other in zip(_members(noisy), within, without):
            if _is_float(result) and _is_float(one) and result.shape == one.shape == other.shape:
                _stored(moved(as_real(result), as_real(one - other)), result)
        return noisy

    def _with_narrow_operands(self, call: TorchCall, roundoff: Roundoff | None) -> TorchCall:
        def narrowed(tensor: Any) -> Any:
            values = as_real(tensor)
            is_rounded = as_real(torch.from_numpy(np.array(values)).to(getattr(torch, str(self._precision)))) != values
            step = np.abs(values) * self._amplitude(tensor) / 2 + (2.0**-24 if self._precision == "float16" else 0)
            return _stored(moved(values, step * is_rounded * self._jitter.by_value(values)), tensor.clone())

        # The other factor's noise stands for that of a weight, and what is written in place must stay itself.
        places = [roundoff.factor] if roundoff and roundoff.multiplies else range(call.in_place, len(call.arguments))
        arguments = enumerate(call.arguments)
        return call._replace(
            arguments=tuple(narrowed(one) if at in places and _is_float(one) else one for at, one in arguments)
        )

    def _amplitude(self, tensor: Any, width: float = 1.0) -> float:
        """float16 is added up in float32, so the number of terms does not widen its own noise."""
        if self._precision is None:
            return width * AMPLITUDES[_dtype(tensor)]
        return max(width * max(AMPLITUDES[_dtype(tensor)], AMPLITUDES["float32"]), AMPLITUDES[self._precision])

    def _noisy(self, call: TorchCall, plain: Any, roundoff: Roundoff) -> Any:
        results = [result for result in _members(plain) if _is_float(result) and result.numel()]
        operands = [argument for argument in call.arguments if _is_float(argument)]
        if not results:
            return plain
        if roundoff.arithmetic is Arithmetic.SUM:
            if _are_round([*results, *operands]):
                return plain
            width = _width(call, operands, results)
            stored = _with_stored_eps(call) if roundoff.stores_eps else call
            shaken = _with_operands(stored, lambda operand: self._shaken(operand, width))
        else:
            rounded = True if roundoff.absolute else _rounded(call, results[0])
            if not np.any(rounded):
                return plain
            if roundoff.arithmetic is Arithmetic.BASIC:
                return self._nudged(plain, rounded) if plain is results[0] else plain
            width = _width(call, operands, results) if roundoff.normalises else 1.0
            shaken = _with_operands(call, lambda operand: self._nudged(operand, ~_is_round(operand)))
        return _with_results(
            _made_on_copy(shaken), plain, lambda result, old: self._finished(call, roundoff, result, old, width)
        )

    def _product(self, call: TorchCall, roundoff: Roundoff) -> Any:
        """The weights are left alone: they are large, and noise in the other factor does the same."""
        at, factor = roundoff.factor, call.arguments[roundoff.factor]
        if not _is_float(factor):
            return call.make()
        if _are_round(list(filter(_is_float, call.arguments))) and _are_round([_made_on_copy(call)]):
            return call.make()
        terms = factor.shape[-1] if roundoff.arithmetic is Arithmetic.PRODUCT else call.arguments[1][0].numel()
        width = width_of(terms, factor.element_size())
        times = half_width_of(terms) if self._half_sums and "float16" in (self._precision, _dtype(factor)) else 1.0
        arguments = (*call.arguments[:at], self._shaken(factor, width, times), *call.arguments[at + 1 :])
        return self._shaken(call._replace(arguments=arguments).make(), width, times, in_place=True)

    def _finished(self, call: TorchCall, roundoff: Roundoff, result: Any, plain: Any, width: float) -> Any:
        """Return the result of a call on noisy operands, with noise of its own."""
        values, before = as_real(result), as_real(plain)
        if values.shape != before.shape:
            return plain
        values = np.where(np.isfinite(values) & np.isfinite(before), values, before)  # noise may leave its domain
        size = np.abs(values)
        if roundoff.absolute:
            size = size + roundoff.absolute(as_real(call.arguments[0]), values)
        if roundoff.slope and _dtype(result) == "float64":
            size = size + np.abs(roundoff.slope(as_real(call.arguments[0]), values)) * 2.0**-24 / AMPLITUDES["float64"]
        if roundoff.is_fourier:
            size = size + _across_rounded_angles(call, result) / width
        is_sum = roundoff.arithmetic is Arithmetic.SUM
        factors = self._jitter.by_position(values) if is_sum else self._jitter.by_value(before)
        return _stored(moved(values, size * factors * self._amplitude(result, width)), result)

    def _nudged(self, tensor: Any, where: Any) -> Any:
        values = as_real(tensor)
        shift = values * self._jitter.by_value(values) * where * self._amplitude(tensor)
        return _stored(moved(values, shift), tensor.clone())

    def _shaken(self, tensor: Any, width: float, times: float = 1.0, in_place: bool = False) -> Any:
        values = as_real(tensor)
        shift = values * self._jitter.by_position(values) * self._amplitude(tensor, width) * times
        return _stored(moved(values, shift), tensor if in_place else tensor.clone())

    def _grid(self, result: Any) -> Any:
        """Evenly spaced points are all as uncertain as the largest."""
        if not _is_float(result) or _are_round([result]):
            return result
        values = as_real(result)
        return _stored(
            moved(values, self._jitter.by_position(values) * abs(values).max() * self._amplitude(result)), result
        )

    def _quantised(self, call: TorchCall) -> Any:
        first = call.arguments[0]
        if "quantize_per" in call.name and not call.name.startswith("de"):
            self.step = float(torch.as_tensor(call.arguments[1]).max())
            nudged = self._nudged(first, ~_is_round(first)) if _is_float(first) else first
            return call._replace(arguments=(nudged, *call.arguments[1:])).make()
        result = call.make()
        if call.name == "dequantize" and self._ran_integer_kernel and _is_float(result):
            # Any element may be one of the few that move, and the judge doubles what it sees.
            values = as_real(result)
            return _stored(moved(values, np.sign(self._jitter.by_position(values)) * 0.51 * self.step), result)
        if getattr(result, "is_quantized", False) and not call.in_place:
            self._ran_integer_kernel, self.step = True, result.q_scale()
            draws = self._jitter.random.uniform(-1, 1, tuple(result.shape))
            flips = np.sign(draws) * (np.abs(draws) < _FLIPPED)
            values = result.dequantize() + torch.from_numpy(np.asarray(flips * self.step, np.float32))
            return torch.quantize_per_tensor(values, self.step, result.q_zero_point(), result.dtype)
        return result


def _draws_or_views(call: TorchCall) -> bool:
    """Another run would draw other numbers, and a noisy copy is no view. The generator is left as it was."""
    before = torch.get_rng_state()
    result = _made_on_copy(call)
    drew = not torch.equal(before, torch.get_rng_state())
    torch.set_rng_state(before)
    operands, results = (set(map(memory_of, filter(_is_float, side))) for side in (call.arguments, _members(result)))
    return drew or bool(operands & results - {0})


def _is_pointwise(call: TorchCall, result: Any) -> bool:
    """Before torch 2.0 operators have no such tag, and the shapes must tell."""
    tag = getattr(getattr(torch, "Tag", None), "pointwise", None)
    if tag is not None and hasattr(call.function, "tags"):
        return tag in call.function.tags
    return all(operand.shape == result.shape or operand.numel() == 1 for operand in filter(_is_float, call.arguments))


def _decomposition(call: TorchCall) -> Callable[..., Any] | None:
    """Old releases have few decompositions or none. Of those that they lack, only `glu` hides a gate."""
    table = importlib.import_module("torch._decomp").decomposition_table if hasattr(torch, "_decomp") else {}
    found: Callable[..., Any] | None = table.get(call.function)
    return _glu if found is None and call.name == "glu" else found


def _glu(tensor: Any, dim: int = -1) -> Any:
    values, gate = tensor.chunk(2, dim)
    return values * gate.sigmoid()


def _rounded(call: TorchCall, result: Any) -> Any:
    """Which elements of the first float result differ from those of the same call in float64."""

    def made_in(dtype: Any) -> Any:
        def converted(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return type(value)(map(converted, value))
            if _is_float(value):
                return value.float().to(dtype).clone() if value.dtype == torch.float64 else value.to(dtype)
            return dtype if isinstance(value, torch.dtype) and value.is_floating_point else value

        keywords = {name: converted(value) for name, value in call.keywords.items()}
        made = _made_on_copy(call._replace(arguments=converted(call.arguments), keywords=keywords))
        return as_real(next(value for value in _members(made) if _is_float(value) and value.numel()))

    try:
        # float64 has nothing wider, so it is taken to round where float32 would.
        narrow = made_in(torch.float32) if result.dtype == torch.float64 else as_real(result)
        wide = made_in(torch.float64)
    except (RuntimeError, TypeError, StopIteration):  # not every operator takes every dtype
        return True
    return (narrow != wide) & (narrow == narrow) if narrow.shape == wide.shape else True


def _on_floats(call: TorchCall, result: Any) -> TorchCall | None:
    """Return the same call on floats, if this one only promotes its integer operands."""
    if call.in_place or not _is_float(result) or not any(isinstance(value, torch.Tensor) for value in call.arguments):
        return None
    floats = tuple(value.to(result.dtype) if isinstance(value, torch.Tensor) else value for value in call.arguments)
    promoted = call._replace(arguments=floats)
    return promoted if np.array_equal(as_real(promoted.make()), as_real(result), equal_nan=True) else None


def _width(call: TorchCall, operands: list[Any], results: list[Any]) -> float:
    """How many times the usual noise a call gets for the number of terms that it adds up."""
    largest = max(operands, key=lambda value: int(value.numel()))
    if "embedding_bag" in call.name:
        return width_of(call.arguments[1].numel(), largest.element_size())
    terms = largest.numel() // (_statistics(call) or min(value.numel() for value in results))
    terms = terms if terms > 1 else max(largest.shape, default=1)
    is_biased = largest.element_size() > 2 and _repeats_itself(largest)
    biased = min(terms / 32, _MOST_BIASED) if is_biased else 0
    return max(width_of(terms, largest.element_size()), biased)


def _statistics(call: TorchCall) -> int | None:
    """Count the means that a norm takes, where its results do not hold them: before torch 1.12, they do not."""
    if call.name not in ("group_norm", "instance_norm", "layer_norm", "batch_norm"):
        return None
    shape = call.arguments[0].shape
    if call.name == "group_norm":
        return int(shape[0] * call.argument(1, "num_groups", 1))
    if call.name == "layer_norm":
        return int(np.prod(shape[: -np.size(call.argument(1, "normalized_shape", 1))]))
    if not call.argument(5, "training" if call.name == "batch_norm" else "use_input_stats", False):
        return None
    return int(shape[1] if call.name == "batch_norm" else shape[0] * shape[1])


def _across_rounded_angles(call: TorchCall, result: Any) -> Any:
    """Each result of a transform errs by a share of the typical one, however small it is itself.

    A length that is no power of two is transformed by way of a chirp, whose angles and their errors grow with it.
    """
    axes, values = tuple(call.arguments[1]), np.nan_to_num(as_real(result), posinf=0, neginf=0).astype(np.float64)
    pair = tuple(range(result.dim(), values.ndim))
    lengths = [max(call.arguments[0].shape[axis], result.shape[axis]) for axis in axes]
    growth = sum(min(length, LONGEST_CHIRP) / 2 if length & (length - 1) else 1 for length in lengths)
    return np.sqrt(np.mean(values**2, axes + pair, keepdims=True)) * growth


def _repeats_itself(tensor: Any) -> bool:
    """Say whether most of the terms that round are equal to others, in long runs or as a few values all over."""
    values = as_real(tensor).reshape(-1)
    for sample in (values[:4096], values[:: values.size // 4096 | 1]):
        rounding = sample[~is_round(sample, _dtype(tensor))]
        if (rounding[1:] == rounding[:-1]).sum() * 2 > rounding.size or 0 < np.unique(
            rounding
        ).size * 16 < rounding.size:
            return True
    return False


def _are_round(tensors: list[Any]) -> bool:
    """A glance at the first elements mostly settles it."""
    glance = all(is_round(as_real(value).flat[:64], _dtype(value)).all() for value in tensors)
    return glance and all(_is_round(value).all() for value in tensors)


def _is_round(tensor: Any) -> Any:
    return is_round(as_real(tensor), _dtype(tensor))


def _made_on_copy(call: TorchCall) -> Any:
    """The call's result, with its arguments left as they are."""
    first = [
        value.clone() if call.in_place and isinstance(value, torch.Tensor) else value for value in call.arguments[:1]
    ]
    return call._replace(arguments=(*first, *call.arguments[1:])).make()


def _written(call: TorchCall, result: Any) -> Any:
    call.arguments[0].copy_(result)
    return call.arguments[0]


def _with_operands(call: TorchCall, change: Callable[[Any], Any]) -> TorchCall:
    return call._replace(arguments=tuple(change(value) if _is_float(value) else value for value in call.arguments))


def _with_stored_eps(call: TorchCall) -> TorchCall:
    stored = (float(np.float32(value)) if isinstance(value, float) else value for value in call.arguments)
    return call._replace(arguments=tuple(stored))


def _with_results(result: Any, plain: Any, change: Callable[[Any, Any], Any]) -> Any:
    changed = [change(new, old) if _is_float(new) else new for new, old in zip(_members(result), _members(plain))]
    return type(result)(changed) if isinstance(result, (list, tuple)) else changed[0]


def _members(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def _is_float(value: Any) -> bool:
    plain = isinstance(value, torch.Tensor) and value.layout == torch.strided and value.device.type == "cpu"
    return plain and _dtype(value) in AMPLITUDES


def _dtype(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2].replace("complex64", "float32").replace("complex128", "float64")


def as_real(tensor: Any) -> Any:
    """Return an array in which 16-bit floats are float32, and a complex number is a pair. It may share the memory."""
    tensor = bare(tensor)
    if "complex" in str(tensor.dtype):
        tensor = torch.view_as_real(tensor)
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() == 2 else tensor).numpy()


def _stored(values: Any, tensor: Any) -> Any:
    """Write an array of `_array`'s form into the tensor, which keeps its strides."""
    source = torch.from_numpy(np.array(values, copy=True) if not np.ndim(values) else values)
    tensor.data.copy_(torch.view_as_complex(source.contiguous()) if "complex" in str(tensor.dtype) else source)
    return tensor
