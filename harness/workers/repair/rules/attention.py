"""Attention with grouped queries, and with queries that may attend to nothing."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json
from harness.workers.repair import operators
from harness.workers.repair.rules.shapes import fixed_size


def attention(call: Json, given: Json) -> Any:
    query, key, value, mask = (given[name] for name in ("query", "key", "value", "attn_mask"))
    if given["enable_gqa"]:
        key, value = (_for_each_query(call, name, given[name]) for name in ("key", "value"))
    scale = given["scale"]
    scale = fixed_size(call, call["arguments"]["query"], -1) ** -0.5 if scale is None else scale
    scores = (query * scale) @ key.transpose(-2, -1)
    if given["is_causal"]:
        mask = torch.arange(operators.size(query, -2))[:, None] >= torch.arange(operators.size(key, -2))
    if mask is None:
        return scores.softmax(-1) @ value
    scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    blind = (scores != -torch.inf).float().sum(-1, keepdim=True) == 0
    return scores.softmax(-1).masked_fill(blind, 0) @ value


def _for_each_query(call: Json, name: str, heads: Any) -> Any:
    wanted, held = (fixed_size(call, call["arguments"][argument], -3) for argument in ("query", name))
    return heads.index_select(heads.dim() - 3, torch.tensor([at * held // wanted for at in range(wanted)]))


RULES = {"scaled_dot_product_attention": attention}
