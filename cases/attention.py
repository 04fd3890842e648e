"""Attention, above all its masks."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F

import harness

from ._data import Case, Function, randn, randomised


@harness.case({"queries": [5, 3]}, opsets=[23], since="2.0")
def attention_causal(queries: int) -> Case:
    """With fewer queries than keys, torch's triangle starts at the top left."""
    attend = Function(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True))
    return attend, (randn(1, 2, queries, 4), randn(1, 2, 5, 4), randn(1, 2, 5, 4))


@harness.case(since="2.0")
def attention_masked_row() -> Case:
    """The first query may attend to nothing, as a padding token's may."""
    mask = torch.ones(4, 4).tril(-1) > 0
    return Function(F.scaled_dot_product_attention), (randn(1, 2, 4, 4), randn(1, 2, 4, 4), randn(1, 2, 4, 4), mask)


@harness.case(since="2.5")
def attention_grouped_queries() -> Case:
    attend = Function(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, scale=0.3, enable_gqa=True))
    return attend, (randn(1, 4, 3, 4), randn(1, 2, 5, 4), randn(1, 2, 5, 4))


def multi_head_attention_dynamic() -> Case:
    def example(length: int, batch: int) -> tuple[torch.Tensor, ...]:
        padding = (torch.arange(length) == length - 1).repeat(batch, 1)
        return randn(length, batch, 8), randn(length, batch, 8), randn(length, batch, 8), padding

    return randomised(nn.MultiheadAttention(8, 2)), example(5, 2), example(7, 3)


def rotary_embedding() -> Case:
    def rotate(x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        even, odd, cos, sin = x[..., ::2], x[..., 1::2], angles.cos(), angles.sin()
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)

    return Function(rotate), (randn(2, 5, 8), randn(5, 4))
