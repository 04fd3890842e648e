"""EmbeddingBag without a Loop."""

from __future__ import annotations

from typing import Any

import torch

# EmbeddingBag's modes
SUM = 0
MEAN = 1
MAX = 2
EQUAL_BAGS = "equal bags"


def equal_bags(
    weight: Any,
    indices: Any,
    per_sample_weights: Any,
    offsets: Any,
    mode: int,
    closed: int,
    length: int | None,
    count: int | None,
    width: int | None,
) -> Any:
    """Reduce equally long bags as one axis. Either `length` or `count` is a number, or `offsets` gives the count."""
    rows = _rows(weight, indices, per_sample_weights)
    bags = rows.reshape(-1 if length else count or offsets.shape[0] - closed, length or -1, width or rows.shape[1])
    return (bags.sum, bags.mean, bags.amax)[mode](1)


def embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Any:
    """Reduce bags of any length by scattering each row into its bag. Only gradients need the other three results."""
    rows, starts = _rows(weight, indices, per_sample_weights), offsets.long()[: -1 if include_last_offset else None]
    positions = torch.arange(indices.shape[0])
    bags = ((positions[:, None] >= starts[None]).long().sum(1) - 1)[:, None].expand_as(rows)
    counted = torch.ones_like(rows)
    if padding_idx is not None:
        counted = counted * (indices != padding_idx % weight.shape[0])[:, None].to(rows.dtype)
    zeros = rows.new_zeros(starts.shape[0], rows.shape[1])
    counts = zeros.scatter_reduce(0, bags, counted, "sum")
    if mode == MAX:
        rows = rows.masked_fill(counted == 0, -torch.inf)
        return (zeros - torch.inf).scatter_reduce(0, bags, rows, "amax").masked_fill(counts == 0, 0), None, None, None
    sums = zeros.scatter_reduce(0, bags, rows.masked_fill(counted == 0, 0), "sum")
    return sums / counts.clamp(min=1) if mode == MEAN else sums, None, None, None


def _rows(weight: Any, indices: Any, per_sample_weights: Any) -> Any:
    rows = weight if indices is None else weight.index_select(0, indices)
    return rows if per_sample_weights is None else rows * per_sample_weights[:, None]


EQUIVALENTS: dict[str, Any] = {EQUAL_BAGS: equal_bags, "embedding_bag": embedding_bag}
