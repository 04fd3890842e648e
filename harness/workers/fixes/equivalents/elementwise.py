"""Operators on single elements. Their equivalents are right at zero, far from it and on NaN."""

from __future__ import annotations

import functools
from typing import Any

import torch


def hypot(input: Any, other: Any) -> Any:
    """Compute hypot in float64, where the square of no float32 overflows."""
    if torch.float64 in (input.dtype, other.dtype):
        raise NotImplementedError
    return (input.double() * input.double() + other.double() * other.double()).sqrt().to((input + other).dtype)


def extreme_of_two(operator: str, input: Any, other: Any) -> Any:
    """Take the larger or smaller of two. fmax and fmin ignore NaN, and maximum and minimum return it."""
    wins = input > other if "max" in operator else input < other
    telling = other if operator in ("fmax", "fmin") else input
    return torch.where(wins | (telling != telling), input, other)


def clamp(input: Any, min: Any = None, max: Any = None) -> Any:
    """Clamp by comparisons. TVM's Relu and Clip lose NaN, and ONNX Runtime cannot fuse the two in float64."""
    if not input.is_floating_point():
        raise NotImplementedError
    for bound, beyond in ((min, torch.lt), (max, torch.gt)):
        if bound is not None:
            limit = bound if torch.is_tensor(bound) else torch.tensor(bound, dtype=input.dtype)
            input = torch.where(beyond(input, limit), limit, input)
    return input


def clamp_max(input: Any, max: Any) -> Any:
    return clamp(input, None, max)


def hardtanh(input: Any, min_val: float = -1, max_val: float = 1) -> Any:
    return clamp(input, min_val, max_val)


def square(input: Any, exponent: Any) -> Any:
    """Square by multiplying. ONNX Runtime takes a Pow for the start of an RMSNorm, even where the axes differ."""
    if torch.is_tensor(exponent) or exponent != 2 or not input.is_floating_point():
        raise NotImplementedError
    return input * input


def log_sigmoid(input: Any) -> Any:
    """Compute log(sigmoid(x)) without the sigmoid, which rounds to 0 long before its logarithm is out of range."""
    return input.masked_fill(input > 0, 0) - _log1p((-input.abs()).exp())


def _log1p(small: Any) -> Any:
    """ONNX has no log1p, so what the sum with 1 loses is put back as a factor."""
    rounded = 1 + small
    return torch.where(rounded == 1, small, rounded.log() * small / (rounded - 1))


def log1p(input: Any) -> Any:
    if not input.is_floating_point():
        raise NotImplementedError
    return torch.where(input > 1, (1 + input).log(), _log1p(input))


def expm1(input: Any) -> Any:
    """ONNX has no expm1, and exp(x) - 1 cancels near 0."""
    if not input.is_floating_point():
        raise NotImplementedError
    return torch.where(input.abs() < 1, (input / 2).tanh() * (input.exp() + 1), input.exp() - 1)


def signbit(input: Any) -> Any:
    return _is_negative(input) if input.is_floating_point() else input < 0


def copysign(input: Any, other: Any) -> Any:
    if not (input.is_floating_point() and torch.is_tensor(other)):
        raise NotImplementedError
    return input.abs() * (1 - 2 * signbit(other).to(input.dtype))


def logaddexp(input: Any, other: Any) -> Any:
    """Only the difference is exponentiated, which cannot overflow."""
    gap = (input - other).abs().masked_fill(input == other, 0)
    return torch.where(input > other, input, other) + _log1p((-gap).exp())


def softplus(input: Any, beta: float = 1, threshold: float = 20) -> Any:
    return torch.where(input * beta > threshold, input, -log_sigmoid(-input * beta) / beta)


def atan2(input: Any, other: Any) -> Any:
    y, x = (side if side.is_floating_point() else side.float() for side in (input, other))
    if y.dtype != x.dtype and not (input.is_floating_point() and other.is_floating_point()):
        raise NotImplementedError
    angle = torch.where((y == 0) & (x == 0), y, y / x).atan()
    return torch.where(_is_negative(x), torch.where(_is_negative(y), angle - torch.pi, angle + torch.pi), angle)


def on_floats(operator: str, input: Any, *arguments: Any, **keywords: Any) -> Any:
    """Promote integers to floats first, as eager does."""
    if input.is_floating_point() or input.is_complex():
        raise NotImplementedError
    return getattr(input.float(), operator)(*arguments, **keywords)


def _is_negative(values: Any) -> Any:
    """Tell which values are negative, and count -0.0 among them."""
    return (values < 0) | (values.reciprocal() < 0)


def divide(input: Any, other: Any, rounding_mode: str | None = None) -> Any:
    """Divide integers without the floats that dynamo takes them through."""
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode is None or torch.result_type(input, other).is_floating_point:
        raise NotImplementedError
    floored = floor_divide(input, other)
    return torch.where((floored < 0) & (floored * other != input), floored + 1, floored)


def floor_divide(input: Any, other: Any) -> Any:
    """Divide and round down. The lowest integer over -1 kills both runtimes."""
    if not torch.is_tensor(other) or other.is_floating_point() or not other.dtype.is_signed:
        return _floored(input, other)
    negates = other == -1
    quotient = _floored(input, other.masked_fill(negates, 1))
    return torch.where(negates, -quotient, quotient)


def _floored(first: Any, second: Any) -> Any:
    """TorchScript's exporter truncates in floor_divide, and dynamo takes the integers of div through float32."""
    if torch.jit.is_tracing() or torch.result_type(first, second).is_floating_point:
        return torch.div(first, second, rounding_mode="floor")
    return torch.floor_divide(first, second)


def bernoulli(input: Any) -> Any:
    """Draw by a comparison. ONNX Runtime's Bernoulli gives 1 with the probability that 0 should have."""
    return (torch.rand_like(input) < input).to(input.dtype)


EQUIVALENTS: dict[str, Any] = {
    "bernoulli": bernoulli,
    "hypot": hypot,
    "pow": square,
    "log_sigmoid": log_sigmoid,
    "log1p": log1p,
    **dict.fromkeys(["expm1", "special_expm1"], expm1),
    "signbit": signbit,
    "copysign": copysign,
    "logaddexp": logaddexp,
    "softplus": softplus,
    "div": divide,
    "floor_divide": floor_divide,
    "relu": functools.partial(clamp, min=0),
    "relu6": functools.partial(clamp, min=0, max=6),
    "hardtanh": hardtanh,
    "clamp_max": clamp_max,
    **dict.fromkeys(["clamp", "clip", "clamp_min"], clamp),
    **dict.fromkeys(["atan2", "arctan2"], atan2),
    **{name: functools.partial(on_floats, name) for name in ("angle", "logsumexp")},
    **{name: functools.partial(extreme_of_two, name) for name in ("fmax", "fmin", "maximum", "minimum")},
}
