"""Losses in plain arithmetic. TVM has none of ONNX's, and the exporters drop label smoothing."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json
from harness.workers.repair.rules import elementwise

NONE, MEAN, SUM = range(3)  # torch's reductions


def cross_entropy(call: Json, given: Json) -> Any:
    """Compute cross entropy, or nll_loss, whose input already holds the logarithms."""
    scores, target, smoothing = given["self"], given["target"], given.get("label_smoothing", 0)
    axis = min(1, scores.dim() - 1)
    logs = scores.log_softmax(axis) if call["operator"] == "cross_entropy_loss" else scores
    weights = torch.ones_like(logs)
    if given["weight"] is not None:
        weights = weights * given["weight"][(..., *[None] * (logs.dim() - axis - 1))]
    terms = -logs * weights
    if target.is_floating_point():
        losses = (terms * target).sum(axis)
        ignored, counted = torch.zeros_like(losses) != 0, torch.ones_like(losses)
    else:
        ignored = target == given["ignore_index"]
        classes = target.long().masked_fill(ignored, 0).unsqueeze(axis)
        losses, counted = (table.gather(axis, classes).sum(axis) for table in (terms, weights))
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * terms.mean(axis)
    return _reduced(losses.masked_fill(ignored, 0), counted.masked_fill(ignored, 0), given["reduction"])


def binary_cross_entropy_with_logits(call: Json, given: Json) -> Any:
    scores, target = given["self"], given["target"]
    logs = elementwise.log_sigmoid(call, given)
    if given["pos_weight"] is not None:
        logs = logs * ((given["pos_weight"] - 1) * target + 1)
    losses = (1 - target) * scores - logs
    losses = losses if given["weight"] is None else losses * given["weight"]
    return _reduced(losses, torch.ones_like(losses), given["reduction"])


def _reduced(losses: Any, counted: Any, reduction: int) -> Any:
    if reduction == NONE:
        return losses
    return losses.sum() / counted.sum() if reduction == MEAN else losses.sum()


RULES = {
    "binary_cross_entropy_with_logits": binary_cross_entropy_with_logits,
    **dict.fromkeys(["cross_entropy_loss", "nll_loss_nd", "nll_loss"], cross_entropy),
}
