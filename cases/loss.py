"""Losses and distances, which people export to score a model where it runs."""

from __future__ import annotations

import torch
from torch import nn

import harness

from ._data import Case, ramp, randint, randn


def cross_entropy_weighted() -> Case:
    """The mean divides by the weights of the targets that count."""
    return nn.CrossEntropyLoss(ramp(4), ignore_index=2), (randn(5, 4), torch.tensor([0, 2, 3, 1, 2]))


@harness.case(since="1.10")
def cross_entropy_smoothed() -> Case:
    return nn.CrossEntropyLoss(label_smoothing=0.2), (randn(5, 4), randint(0, 4, 5))


def bce_with_large_logits() -> Case:
    example = (torch.tensor([-40.0, -1.0, 2.0, 40.0]), torch.tensor([1.0, 0.0, 1.0, 0.0]))
    return nn.BCEWithLogitsLoss(reduction="none"), example


def kl_div_zero_target() -> Case:
    """0 log 0 counts as 0."""
    return nn.KLDivLoss(reduction="batchmean"), (randn(2, 3), torch.tensor([[0.0, 0.4, 0.6], [0.2, 0.3, 0.5]]))


@harness.case(tags=["quick"])
def cosine_similarity() -> Case:
    return nn.CosineSimilarity(), (randn(3, 4), randn(3, 4))
