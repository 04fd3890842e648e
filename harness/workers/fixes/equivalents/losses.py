"""Losses in plain arithmetic. TVM has none of ONNX's, and the exporters drop label smoothing."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers.fixes.equivalents.elementwise import log_sigmoid


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Any:
    return nll_loss(
        input.log_softmax(min(1, input.dim() - 1)), target, weight, reduction, ignore_index, label_smoothing
    )


def nll_loss(
    input: Any, target: Any, weight: Any = None, reduction: int = 1, ignore_index: int = -100, smoothing: float = 0.0
) -> Any:
    axis, weights = min(1, input.dim() - 1), torch.ones_like(input)
    if weight is not None:
        weights = weights * weight[(..., *[None] * (input.dim() - axis - 1))]
    terms = -input * weights
    if target.is_floating_point():
        losses = (terms * target).sum(axis)
        ignored, counted = torch.zeros_like(losses) != 0, torch.ones_like(losses)
    else:
        ignored = target == ignore_index
        classes = target.long().masked_fill(ignored, 0).unsqueeze(axis)
        losses, counted = (table.gather(axis, classes).sum(axis) for table in (terms, weights))
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * terms.mean(axis)
    return _reduced(losses.masked_fill(ignored, 0), counted.masked_fill(ignored, 0), reduction)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: int = 1
) -> Any:
    logs = log_sigmoid(input) if pos_weight is None else log_sigmoid(input) * ((pos_weight - 1) * target + 1)
    losses = (1 - target) * input - logs
    losses = losses if weight is None else losses * weight
    return _reduced(losses, torch.ones_like(losses), reduction)


def _reduced(losses: Any, counted: Any, reduction: int) -> Any:
    """torch numbers its reductions: none, the mean, and the sum."""
    if reduction == 0:
        return losses
    return losses.sum() / counted.sum() if reduction == 1 else losses.sum()


EQUIVALENTS: dict[str, Any] = {
    "binary_cross_entropy_with_logits": binary_cross_entropy_with_logits,
    "cross_entropy_loss": cross_entropy,
    **dict.fromkeys(["nll_loss_nd", "nll_loss"], nll_loss),
}
