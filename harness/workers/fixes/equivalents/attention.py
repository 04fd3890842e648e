"""Attention with grouped queries, and with queries that may attend to nothing."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size, size_of


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p:
        raise NotImplementedError
    if enable_gqa:
        key, value = _for_each_query(query, key), _for_each_query(query, value)
    scores = (query * (fixed_size(query, -1) ** -0.5 if scale is None else scale)) @ key.transpose(-2, -1)
    mask = torch.arange(size_of(query, -2))[:, None] >= torch.arange(size_of(key, -2)) if is_causal else attn_mask
    if mask is None:
        return scores.softmax(-1) @ value
    scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    blind = (scores != -torch.inf).float().sum(-1, keepdim=True) == 0
    return scores.softmax(-1).masked_fill(blind, 0) @ value


def _for_each_query(query: Any, heads: Any) -> Any:
    wanted, held = fixed_size(query, -3), fixed_size(heads, -3)
    return heads.index_select(heads.dim() - 3, torch.tensor([at * held // wanted for at in range(wanted)]))


EQUIVALENTS = {"scaled_dot_product_attention": attention}
