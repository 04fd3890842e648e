"""The wrong answers of exporters in docs/findings.md that neither the catalogue nor a sweep shows under their call."""

from __future__ import annotations

from math import inf, nan

import torch
from torch import nn
from torch.nn import functional as F

from .._data import Case, Function, ramp


def adaptive_avg_pool_unbatched() -> Case:
    return nn.AdaptiveAvgPool2d(1), ramp(1, 2, 2)


def adaptive_max_pool_unbatched() -> Case:
    return nn.AdaptiveMaxPool2d(1), ramp(1, 2, 2)


def all_of_bytes() -> Case:
    return Function(torch.all), torch.tensor([3], dtype=torch.uint8)


def atan2_of_nan() -> Case:
    return Function(torch.atan2), (torch.tensor([nan, 1.0]), torch.ones(2))


def batch_norm_training() -> Case:
    normalise = Function(lambda x, mean, variance: F.batch_norm(x, mean.clone(), variance.clone(), training=True))
    return normalise, (ramp(2, 1), torch.zeros(1), torch.ones(1))


def clamp_of_bytes() -> Case:
    return Function(lambda x: x.clamp(-1, 1)), torch.tensor([0, 5], dtype=torch.uint8)


def cosine_similarity_of_small_vectors() -> Case:
    return Function(F.cosine_similarity), (torch.tensor([[1e-5, 0.0]]), torch.tensor([[1e-5, 0.0]]))


def diagonal_beside_infinity() -> Case:
    return Function(torch.diagonal), torch.tensor([[1.0, inf], [3.0, 4.0]])


def div_of_large_integers() -> Case:
    divide = Function(lambda x, y: torch.div(x, y, rounding_mode="floor"))
    return divide, (torch.tensor([2**24 + 1]), torch.tensor([1]))


def embedding_bag_empty_max() -> Case:
    return nn.EmbeddingBag.from_pretrained(ramp(2, 2), mode="max"), (torch.tensor([0]), torch.tensor([0, 0]))


def index_put_accumulate_by_mask() -> Case:
    put = Function(lambda x, value: x.index_put((x > 0,), value, accumulate=True))
    return put, (torch.ones(1), torch.tensor(10.0))


def bitwise_left_shift_of_bytes() -> Case:
    return Function(lambda x: torch.bitwise_left_shift(x, 1)), torch.tensor([100], dtype=torch.uint8)


def log1p_small_value() -> Case:
    return Function(lambda x: x.log1p() / x), torch.tensor([1e-9])


def logaddexp_overflow() -> Case:
    return Function(torch.logaddexp), (torch.tensor([100.0, 1.0]), torch.zeros(2))


def narrow_from_the_end() -> Case:
    return Function(lambda x: x.narrow(0, -1, 1)), ramp(2)


def pad_circular_crop() -> Case:
    return Function(lambda x: F.pad(x, (-1, 0), mode="circular")), ramp(1, 1, 3)


def pairwise_distance_eps() -> Case:
    return Function(lambda x, y: F.pairwise_distance(x, y, eps=0.5)), (torch.tensor([[4.0]]), torch.tensor([[1.0]]))


def remainder_large_quotient() -> Case:
    return Function(lambda x: torch.remainder(x, 7)), torch.tensor([1e9])


def scaled_dot_product_attention_causal_half() -> Case:
    return Function(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True)), ramp(1, 1, 2, 2).half()


def scatter_reduce_max_of_infinity() -> Case:
    scatter = Function(lambda x, at, values: x.scatter_reduce(0, at, values, reduce="amax", include_self=False))
    return scatter, (torch.ones(2), torch.tensor([0]), torch.tensor([-inf]))


def std_keepdim_without_dim() -> Case:
    return Function(lambda x: torch.std(x, correction=0, keepdim=True)), ramp(2, 2)


def sub_double_scalar() -> Case:
    return Function(lambda x: torch.sub(x, 1700000001.0)), torch.tensor([1700000002.0], dtype=torch.float64)


def var_keepdim_without_dim() -> Case:
    return Function(lambda x: torch.var(x, correction=0, keepdim=True)), ramp(2, 2)


def var_large_correction() -> Case:
    return Function(lambda x: torch.var(x, 1, correction=3)), torch.tensor([[1.0, 3.0]])
