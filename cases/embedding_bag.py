"""EmbeddingBag."""

from __future__ import annotations

import torch
from torch import nn

import harness

from ._data import Case, randint, randn, randomised

TAGS = ["founding"]
MODES = ["sum", "mean", "max"]


@harness.case(opsets=[10], atol=5e-7, tags=[*TAGS, "quick"], link="https://github.com/pytorch/pytorch/issues/87313")
def embedding_bag_10x3() -> Case:
    return randomised(nn.EmbeddingBag(10, 3)), randint(0, 9, 2, 10)


@harness.case(opsets=[10], atol=5e-7, tags=TAGS, link="https://github.com/pytorch/pytorch/issues/87313")
def embedding_bag_32x2() -> Case:
    return randomised(nn.EmbeddingBag(32, 2)), randint(0, 31, 3, 3)


@harness.case({"mode": MODES}, tags=TAGS)
def embedding_bag_2d(mode: str) -> Case:
    return randomised(nn.EmbeddingBag(12, 4, mode=mode)), randint(0, 12, 3, 5), randint(0, 12, 3, 5)


@harness.case({"mode": MODES}, tags=TAGS)
def embedding_bag_offsets(mode: str) -> Case:
    """The second example cuts its bags elsewhere, so offsets that were baked in would show."""
    examples = [(randint(0, 12, 9), torch.tensor(offsets)) for offsets in ([0, 2, 6], [0, 5, 6])]
    return (randomised(nn.EmbeddingBag(12, 4, mode=mode)), *examples)


@harness.case({"offsets": [False, True]}, tags=TAGS)
def embedding_bag_per_sample_weights(offsets: bool) -> Case:
    shape = (9,) if offsets else (3, 4)
    example = (randint(0, 12, *shape), torch.tensor([0, 2, 6]) if offsets else None, randn(*shape))
    return randomised(nn.EmbeddingBag(12, 4, mode="sum")), example
