"""Embedding tables other than EmbeddingBag."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F

from ._data import Case, Function, ramp, randint, randomised


def embedding_padding_idx() -> Case:
    """The padding row is only spared by training. It is looked up like any other."""
    ids = [torch.tensor([[0, 3, 9], [2, 0, 0]]), randint(0, 10, 3, 5)]
    return (randomised(nn.Embedding(10, 4, padding_idx=0)), *ids)


def embedding_max_norm() -> Case:
    """Eager rescales the rows that it looks up, and the second example looks up others."""
    return nn.Embedding.from_pretrained(ramp(4, 3), max_norm=1.0), torch.tensor([0, 1]), torch.tensor([2, 3])


def one_hot() -> Case:
    return Function(lambda ids: F.one_hot(ids, 5)), randint(0, 5, 2, 3), randint(0, 5, 2, 3)
