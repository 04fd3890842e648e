"""Eager with last-bit noise in every operator that rounds: Monte Carlo arithmetic.

A runtime may round any operator otherwise than eager does. Running the model a few times with such noise shows how
far that can move each element of each output, whatever its neighbours do. The noise follows the kind of operator:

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

For a file that computes in a narrower dtype than its model, the noise is that dtype's. Every operand gets it too,
since the file has rounded its inputs and weights.
"""

from __future__ import annotations

import math
import re
from typing import Any, Callable

import numpy as np
import torch

from harness.workers.intercept.operators import TorchCall, is_our_own
from harness.workers.noise.jitter import AMPLITUDES, Jitter, is_round, moved
from harness.workers.process import failures

_BASIC = ("add", "sub", "rsub", "mul", "div", "truediv", "true_divide", "sqrt", "reciprocal", "to_copy", "copy")
# Running these twice would change what they draw, or only cost time.
_UNTOUCHED = re.compile(
    r".*(rand|bernoulli|dropout|multinomial|empty|rrelu|view|_like).*|(log_)?normal|uniform|exponential|poisson|cauchy"
    r"|geometric|t|transpose|permute|expand|reshape|(un)?squeeze|slice|select|split.*|unbind|detach|alias|as_strided"
    r"|clone|cat|relu|embedding|max_pool.*|lift.*|set|resize.*|local_scalar_dense"
)
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "matmul": 0, "linear": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}
_CONVOLUTION = re.compile(r"(mkldnn_)?convolution|conv(_transpose)?\dd")
_ADDS_UP = re.compile(
    r"(nan|cum)?(sum|prod)|(nan)?mean|(var|std)(_mean)?|trace|.*(norm|avg_pool|embedding_bag|loss|dist|linalg|fft"
    r"|attention|transformer|rnn|lstm|gru|_backward|einsum|trilinear|_aa$|col2im).*|addbmm|(index|scatter)_(add|reduce)"
)
_NORMALISES = re.compile(r".*(softmax|sumexp)")
_HAS_EPS = re.compile(r".*(batch|group|instance|layer|rms)_norm.*")
_HAS_FLOAT32_SLOPE = re.compile(r"hardsigmoid|hardswish|leaky_relu|[cs]?elu")
_GRIDS = re.compile(r"linspace|arange|affine_grid.*|.*_window")
# The size that an operator's absolute error goes with, from its first operand and its result.
_ABSOLUTE: tuple[tuple[Any, Callable[[Any, Any], Any]], ...] = (
    (re.compile(r"sigmoid|tanh|erfc?|softplus|log_s(igmoid.*|oftmax)|log.*exp2?|.*(rnn|lstm|gru).*"), lambda x, y: 0.5),
    (re.compile(r"gelu|silu|mish"), lambda x, y: np.abs(x) / 2),
    (re.compile(r"[cs]?elu"), lambda x, y: (x < 0) / 2),
    # These exist to be exact near 0, so the way round by 1 is only rounding while it keeps three digits.
    (re.compile(r"log1p|expm1|a?sinh|atanh"), lambda x, y: np.minimum(np.abs(y) * 2**11, 1)),
    (re.compile(r"upsample_.*(linear|cubic).*|grid_sampler.*"), lambda x, y: _across_a_rounded_position(x, y)),
)
_FOURIER = re.compile(r"fft_(r2c|c2c|c2r)")
_LONGEST_CHIRP = 512  # terms, beyond which the rounded angles of a transform are given no more noise
_MOST_BIASED = 2048  # times the usual noise, for a long sum of equal terms, whose roundings all go one way
_FLIPPED = 0.03  # the share of an integer kernel's results that move by a step


class Rounding:
    """An interceptor for one run."""

    def __init__(self, seed: int, precision: str | None = None) -> None:
        self._jitter, self._precision = Jitter(seed), precision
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
        operands = [each for each in call.arguments if isinstance(each, torch.Tensor)]
        if _UNTOUCHED.fullmatch(call.name) or "out" in call.keywords:
            return call.make()
        if "quantize_per" in call.name or any(each.is_quantized for each in operands):
            return self._quantised(call)
        if not any(map(_is_float, operands)):
            result = call.make()
            promoted = _on_floats(call, result)
            if promoted is None:
                return self._grid(result) if _GRIDS.fullmatch(call.name) else result
            call = promoted
        if self._precision:
            call = self._with_narrow_operands(call)
        if call.name in _PRODUCTS or _CONVOLUTION.fullmatch(call.name):
            return self._product(call)
        if not call.in_place:
            return self._noisy(call, _made_on_copy(call))
        plain = _made_on_copy(call)
        noisy = self._noisy(call, plain)
        return call.make() if noisy is plain else _written(call, noisy)

    def _with_narrow_operands(self, call: TorchCall) -> TorchCall:
        def narrowed(tensor: Any) -> Any:
            values = _array(tensor)
            is_rounded = _array(torch.from_numpy(np.array(values)).to(getattr(torch, str(self._precision)))) != values
            step = np.abs(values) * self._amplitude(tensor) / 2 + (2.0**-24 if self._precision == "float16" else 0)
            return _stored(moved(values, step * is_rounded * self._jitter.by_value(values)), tensor.clone())

        # The other factor's noise stands for that of a weight, and what is written in place must stay itself.
        is_product = call.name in _PRODUCTS or _CONVOLUTION.fullmatch(call.name)
        places = [_PRODUCTS.get(call.name, 0)] if is_product else range(call.in_place, len(call.arguments))
        arguments = enumerate(call.arguments)
        return call._replace(
            arguments=tuple(narrowed(one) if at in places and _is_float(one) else one for at, one in arguments)
        )

    def _amplitude(self, tensor: Any, width: float = 1.0) -> float:
        """float16 is added up in float32, so the number of terms does not widen its own noise."""
        if self._precision is None:
            return width * AMPLITUDES[_dtype(tensor)]
        return max(width * max(AMPLITUDES[_dtype(tensor)], AMPLITUDES["float32"]), AMPLITUDES[self._precision])

    def _noisy(self, call: TorchCall, plain: Any) -> Any:
        results = [each for each in _members(plain) if _is_float(each) and each.numel()]
        operands = [each for each in call.arguments if _is_float(each)]
        if not results:
            return plain
        if _ADDS_UP.fullmatch(call.name):
            if _are_round([*results, *operands]):
                return plain
            width = _width(call, operands, results)
            shaken = _with_operands(_with_stored_eps(call), lambda each: self._shaken(each, width))
        else:
            absolute = any(names.fullmatch(call.name) for names, _ in _ABSOLUTE)
            rounded = True if absolute else _rounded(call, results[0])
            if not np.any(rounded):
                return plain
            if call.name in _BASIC:
                return self._nudged(plain, rounded) if plain is results[0] else plain
            width = _width(call, operands, results) if _NORMALISES.fullmatch(call.name) else 1.0
            shaken = _with_operands(call, lambda each: self._nudged(each, ~_is_round(each)))
        return _with_results(_made_on_copy(shaken), plain, lambda each, old: self._finished(call, each, old, width))

    def _product(self, call: TorchCall) -> Any:
        """The weights are left alone: they are large, and noise in the other factor does the same."""
        at = _PRODUCTS.get(call.name, 0)
        factor = call.arguments[at]
        if not _is_float(factor):
            return call.make()
        if _are_round([each for each in call.arguments if _is_float(each)]) and _are_round([_made_on_copy(call)]):
            return call.make()
        terms = factor.shape[-1] if call.name in _PRODUCTS else call.arguments[1][0].numel()
        width = _width_of(terms, factor)
        arguments = (*call.arguments[:at], self._shaken(factor, width), *call.arguments[at + 1 :])
        return self._shaken(call._replace(arguments=arguments).make(), width, in_place=True)

    def _finished(self, call: TorchCall, result: Any, plain: Any, width: float) -> Any:
        """The result of a call on noisy operands, with noise of its own."""
        values, before = _array(result), _array(plain)
        if values.shape != before.shape:
            return plain
        values = np.where(np.isfinite(values) & np.isfinite(before), values, before)  # noise may leave its domain
        size = np.abs(values)
        for names, absolute in _ABSOLUTE:
            if names.fullmatch(call.name):
                size = size + absolute(_array(call.arguments[0]), values)
        if _HAS_FLOAT32_SLOPE.fullmatch(call.name) and _dtype(result) == "float64":
            sloped = np.minimum(np.abs(_array(call.arguments[0])), 3) if "hard" in call.name else values
            size = size + np.abs(sloped) * 2.0**-24 / AMPLITUDES["float64"]
        if _FOURIER.fullmatch(call.name):
            size = size + _across_rounded_angles(call, result) / width
        factors = self._jitter.by_position(values) if _ADDS_UP.fullmatch(call.name) else self._jitter.by_value(before)
        return _stored(moved(values, size * factors * self._amplitude(result, width)), result)

    def _nudged(self, tensor: Any, where: Any) -> Any:
        values = _array(tensor)
        shift = values * self._jitter.by_value(values) * where * self._amplitude(tensor)
        return _stored(moved(values, shift), tensor.clone())

    def _shaken(self, tensor: Any, width: float, in_place: bool = False) -> Any:
        values = _array(tensor)
        shift = values * self._jitter.by_position(values) * self._amplitude(tensor, width)
        return _stored(moved(values, shift), tensor if in_place else tensor.clone())

    def _grid(self, result: Any) -> Any:
        """Evenly spaced points are all as uncertain as the largest."""
        if not _is_float(result) or _are_round([result]):
            return result
        values = _array(result)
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
            values = _array(result)
            return _stored(moved(values, np.sign(self._jitter.by_position(values)) * 0.51 * self.step), result)
        if getattr(result, "is_quantized", False) and not call.in_place:
            self._ran_integer_kernel, self.step = True, result.q_scale()
            draws = self._jitter.random.uniform(-1, 1, tuple(result.shape))
            flips = np.sign(draws) * (np.abs(draws) < _FLIPPED)
            values = result.dequantize() + torch.from_numpy(np.asarray(flips * self.step, np.float32))
            return torch.quantize_per_tensor(values, self.step, result.q_zero_point(), result.dtype)
        return result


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
        return _array(next(each for each in _members(made) if _is_float(each) and each.numel()))

    try:
        # float64 has nothing wider, so it is taken to round where float32 would.
        narrow = made_in(torch.float32) if result.dtype == torch.float64 else _array(result)
        wide = made_in(torch.float64)
    except (RuntimeError, TypeError, StopIteration):  # not every operator takes every dtype
        return True
    return (narrow != wide) & (narrow == narrow) if narrow.shape == wide.shape else True


def _on_floats(call: TorchCall, result: Any) -> TorchCall | None:
    """Return the same call on floats, if this one only promotes its integer operands."""
    if call.in_place or not _is_float(result) or not any(isinstance(each, torch.Tensor) for each in call.arguments):
        return None
    floats = tuple(each.to(result.dtype) if isinstance(each, torch.Tensor) else each for each in call.arguments)
    promoted = call._replace(arguments=floats)
    return promoted if np.array_equal(_array(promoted.make()), _array(result), equal_nan=True) else None


def _width(call: TorchCall, operands: list[Any], results: list[Any]) -> float:
    """How many times the usual noise a call gets for the number of terms that it adds up."""
    largest = max(operands, key=lambda each: int(each.numel()))
    if "embedding_bag" in call.name:
        return _width_of(call.arguments[1].numel(), largest)
    terms = largest.numel() // (_statistics(call) or min(each.numel() for each in results))
    terms = terms if terms > 1 else max(largest.shape, default=1)
    is_biased = largest.element_size() > 2 and _repeats_itself(largest)
    biased = min(terms / 32, _MOST_BIASED) if is_biased else 0
    return max(_width_of(terms, largest), biased)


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


def _across_a_rounded_position(image: Any, result: Any) -> Any:
    """Where to interpolate is itself rounded, which moves a value by its slope times its distance from the corner."""
    size = np.zeros_like(result)
    for axis in range(2, result.ndim):
        slope = np.maximum(*(np.abs(result - np.roll(result, side, axis)) for side in (1, -1)))
        size += np.nan_to_num(slope, posinf=0) * max(image.shape[axis], result.shape[axis]) / 4
    return size


def _across_rounded_angles(call: TorchCall, result: Any) -> Any:
    """Each result of a transform errs by a share of the typical one, however small it is itself.

    A length that is no power of two is transformed by way of a chirp, whose angles and their errors grow with it.
    """
    axes, values = tuple(call.arguments[1]), np.nan_to_num(_array(result), posinf=0, neginf=0).astype(np.float64)
    pair = tuple(range(result.dim(), values.ndim))
    lengths = [max(call.arguments[0].shape[axis], result.shape[axis]) for axis in axes]
    growth = sum(min(length, _LONGEST_CHIRP) / 2 if length & (length - 1) else 1 for length in lengths)
    return np.sqrt(np.mean(values**2, axes + pair, keepdims=True)) * growth


def _repeats_itself(tensor: Any) -> bool:
    """Say whether most of the terms that round are equal to others, in long runs or as a few values all over."""
    values = _array(tensor).reshape(-1)
    for sample in (values[:4096], values[:: values.size // 4096 | 1]):
        rounding = sample[~is_round(sample, _dtype(tensor))]
        if (rounding[1:] == rounding[:-1]).sum() * 2 > rounding.size or 0 < np.unique(
            rounding
        ).size * 16 < rounding.size:
            return True
    return False


def _width_of(terms: int, operand: Any) -> float:
    return max(1.0, math.sqrt(terms) / 4) if operand.element_size() > 2 else 1.0  # halves are added up in float32


def _are_round(tensors: list[Any]) -> bool:
    """A glance at the first elements mostly settles it."""
    glance = all(is_round(_array(each).flat[:64], _dtype(each)).all() for each in tensors)
    return glance and all(_is_round(each).all() for each in tensors)


def _is_round(tensor: Any) -> Any:
    return is_round(_array(tensor), _dtype(tensor))


def _made_on_copy(call: TorchCall) -> Any:
    """The call's result, with its arguments left as they are."""
    first = [each.clone() if call.in_place and isinstance(each, torch.Tensor) else each for each in call.arguments[:1]]
    return call._replace(arguments=(*first, *call.arguments[1:])).make()


def _written(call: TorchCall, result: Any) -> Any:
    call.arguments[0].copy_(result)
    return call.arguments[0]


def _with_operands(call: TorchCall, change: Callable[[Any], Any]) -> TorchCall:
    return call._replace(arguments=tuple(change(each) if _is_float(each) else each for each in call.arguments))


def _with_stored_eps(call: TorchCall) -> TorchCall:
    if not _HAS_EPS.fullmatch(call.name):
        return call
    stored = (float(np.float32(each)) if isinstance(each, float) else each for each in call.arguments)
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


def _array(tensor: Any) -> Any:
    """As float32 or float64, with a complex number as a pair. It may share the tensor's memory."""
    tensor = tensor.detach()
    if hasattr(tensor, "resolve_conj"):
        tensor = tensor.resolve_conj().resolve_neg()
    if "complex" in str(tensor.dtype):
        tensor = torch.view_as_real(tensor)
    return (tensor.float() if tensor.element_size() == 2 else tensor).numpy()


def _stored(values: Any, tensor: Any) -> Any:
    """Write an array of `_array`'s form into the tensor, which keeps its strides."""
    source = torch.from_numpy(np.array(values, copy=True) if not np.ndim(values) else values)
    tensor.data.copy_(torch.view_as_complex(source.contiguous()) if "complex" in str(tensor.dtype) else source)
    return tensor
