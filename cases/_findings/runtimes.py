"""The wrong answers of runtimes in docs/findings.md that neither the catalogue nor a sweep shows under their call."""

from __future__ import annotations

from math import inf

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .._data import Case, Function, ramp


def add_past_32_bits() -> Case:
    return Function(lambda x: torch.add(x, 1)), torch.tensor([2**40])


def amax_of_infinity() -> Case:
    return Function(lambda x: x.amax(1)), torch.tensor([[-inf, -inf], [1.0, 2.0]])


def atan2_of_positive_numbers() -> Case:
    return Function(torch.atan2), (ramp(2), torch.ones(2))


def div_mul_fusion() -> Case:
    one = torch.ones(1, 1)
    return Function(lambda x, y: torch.div(one, x) * y), (ramp(2), ramp(2))


def div_mul_fusion_integers() -> Case:
    product = Function(lambda x, y: torch.div(torch.tensor(1), x, rounding_mode="trunc") * y)
    return product, (torch.tensor([3]), torch.tensor([6]))


def erf_of_small_halves() -> Case:
    return Function(torch.erf), torch.tensor([0.001, 0.003, 0.01, 0.03]).half()


def hardsigmoid_as_gate() -> Case:
    return Function(lambda x, gate: x * F.hardsigmoid(gate.relu())), (ramp(1, 1, 2, 2), torch.ones(1, 1, 2, 2))


def index_by_negative_range() -> Case:
    return Function(lambda x: x[torch.arange(-x.shape[0], 0)]), ramp(3), ramp(2)


def interpolate_doubles() -> Case:
    enlarge = Function(lambda x: F.interpolate(x, scale_factor=2.0) - 2**24)
    return enlarge, torch.tensor([[[2.0**24 + 1]]], dtype=torch.float64)


def layer_norm_far_from_zero() -> Case:
    return nn.LayerNorm(4), 3000 + torch.tensor([[-1, 0.5, 1.25, -0.6]])


def log_of_exponential_plus_number() -> Case:
    return Function(lambda x, y: (x.exp() + y).log()), (ramp(2), torch.full((2,), 9.0))


def logaddexp_of_small_numbers() -> Case:
    return Function(torch.logaddexp), (ramp(2), torch.full((2,), 0.5))


def matmul_transposed_by_vector() -> Case:
    return Function(lambda x, vector: torch.matmul(x.permute(1, 0), vector)), (ramp(2, 2), torch.tensor([1.0, 0.0]))


def max_pool_window_in_padding() -> Case:
    return nn.MaxPool1d(2, 2, 1, ceil_mode=True), ramp(1, 1, 3)


def mean_of_many_halves() -> Case:
    return Function(torch.mean), torch.full((8192,), 20.0).half()


def nan_to_num_of_quotient() -> Case:
    return Function(lambda x, y: torch.nan_to_num(x / y)), (ramp(2), torch.full((2,), 0.5))


def where_quotient_is_nan() -> Case:
    def divide(x: Tensor, y: Tensor) -> Tensor:
        quotient = x / y
        return torch.where(quotient.isnan(), y, quotient)

    return Function(divide), (ramp(2), torch.full((2,), 0.5))


def written_layer_norm_fourth_power() -> Case:
    gain, bias = torch.ones(2), ramp(2)

    def normalise(x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        return centred / (centred.pow(4).mean(-1, keepdim=True) + 1e-5).sqrt() * gain + bias

    return Function(normalise), torch.tensor([[4.0, 0.0]])


def written_rms_norm_wide_eps() -> Case:
    gain, eps = ramp(2), torch.full((1, 1, 1), 0.01)
    return Function(lambda x: x / (x.pow(2).mean(-1, keepdim=True) + eps).sqrt() * gain), ramp(2, 2)
