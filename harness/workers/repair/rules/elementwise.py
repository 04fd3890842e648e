"""Rules for operators on single elements. They are right at zero, far from it and on NaN."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json


def hypot(call: Json, given: Json) -> Any:
    """Compute hypot in float64, where the square of no float32 overflows."""
    first, second = given["self"], given["other"]
    if torch.float64 in (first.dtype, second.dtype):
        raise NotImplementedError
    return (first.double() * first.double() + second.double() * second.double()).sqrt().to((first + second).dtype)


def extreme_of_two(call: Json, given: Json) -> Any:
    """Take the larger or smaller of two. fmax and fmin ignore NaN, and maximum and minimum return it."""
    first, second, name = given["self"], given["other"], call["operator"]
    wins = first > second if "max" in name else first < second
    telling = second if name in ("fmax", "fmin") else first
    return torch.where(wins | (telling != telling), first, second)


def clamp(call: Json, given: Json) -> Any:
    """Clamp by comparisons, which keep NaN.

    TVM's Relu and Clip lose it, and ONNX Runtime cannot fuse the two in float64.
    """
    values = given["self"]
    if not values.is_floating_point():
        raise NotImplementedError
    named = [given.get(name, given.get(f"{name}_val")) for name in ("min", "max")]
    for bound, beyond in zip({"relu": [0], "relu6": [0, 6]}.get(call["operator"], named), (torch.lt, torch.gt)):
        if bound is not None:
            limit = bound if torch.is_tensor(bound) else torch.tensor(bound, dtype=values.dtype)
            values = torch.where(beyond(values, limit), limit, values)
    return values


def square(call: Json, given: Json) -> Any:
    """Square by multiplying. ONNX Runtime takes a Pow for the start of an RMSNorm, even where the axes differ."""
    if call["arguments"]["exponent"] != 2 or not given["self"].is_floating_point():
        raise NotImplementedError
    return given["self"] * given["self"]


def log_sigmoid(call: Json, given: Json) -> Any:
    """Compute log(sigmoid(x)) without the sigmoid, which rounds to 0 long before its logarithm is out of range."""
    values = given["self"]
    small = (-values.abs()).exp()
    rounded = 1 + small  # ONNX has no log1p, so what this sum loses is put back as a factor
    return values.masked_fill(values > 0, 0) - torch.where(rounded == 1, small, rounded.log() * small / (rounded - 1))


def atan2(call: Json, given: Json) -> Any:
    y, x = given["self"], given["other"]
    if not (y.is_floating_point() and x.is_floating_point()):
        raise NotImplementedError
    angle = torch.where((y == 0) & (x == 0), y, y / x).atan()
    return torch.where(_is_negative(x), torch.where(_is_negative(y), angle - torch.pi, angle + torch.pi), angle)


def _is_negative(values: Any) -> Any:
    """Tell which values are negative, and count -0.0 among them."""
    return (values < 0) | (values.reciprocal() < 0)


def floors(call: Json) -> bool:
    return bool(call["operator"] == "floor_divide" or call["arguments"].get("rounding_mode") == "floor")


def floor_divide(call: Json, given: Json) -> Any:
    """Divide and round down.

    TorchScript's exporter truncates instead, and the lowest integer over -1 kills both runtimes.
    """
    if not floors(call):
        raise NotImplementedError
    first, second = given["self"], given["other"]
    if not torch.is_tensor(second) or second.is_floating_point() or not second.dtype.is_signed:
        return torch.div(first, second, rounding_mode="floor")
    negates = second == -1
    quotient = torch.div(first, second.masked_fill(negates, 1), rounding_mode="floor")
    return torch.where(negates, -quotient, quotient)


RULES = {
    "hypot": hypot,
    "pow": square,
    "log_sigmoid": log_sigmoid,
    **dict.fromkeys(["atan2", "arctan2"], atan2),
    **dict.fromkeys(["div", "floor_divide"], floor_divide),
    **dict.fromkeys(["fmax", "fmin", "maximum", "minimum"], extreme_of_two),
    **dict.fromkeys(["relu", "relu6", "hardtanh", "clamp", "clip", "clamp_min", "clamp_max"], clamp),
}
