"""EmbeddingBag without a Loop."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers import Json

SUM, MEAN, MAX = range(3)  # EmbeddingBag's modes
EQUAL_BAGS = "equal bags"


def equal_bags(call: Json, given: Json) -> Any:
    """Reduce equally long bags as one axis. Either `length` or `count` is a number, or `offsets` gives the count."""
    rows = _rows(given)
    count = -1 if given["length"] else given["count"] or given["offsets"].shape[0] - given["closed"]
    bags = rows.reshape(count, given["length"] or -1, given["width"] or rows.shape[1])
    return (bags.sum, bags.mean, bags.amax)[given["mode"]](1)


def embedding_bag(call: Json, given: Json) -> Any:
    """Reduce bags of any length by scattering each row into its bag."""
    if call["outputs"] != [0]:
        raise NotImplementedError
    rows, indices, offsets = _rows(given), given["indices"], given["offsets"].long()
    starts = offsets[:-1] if given["include_last_offset"] else offsets
    positions = torch.arange(indices.shape[0])
    bags = ((positions[:, None] >= starts[None]).long().sum(1) - 1)[:, None].expand_as(rows)
    counted = torch.ones_like(rows)
    padding = given.get("padding_idx")
    if padding is not None:
        counted = counted * (indices != padding % given["weight"].shape[0])[:, None].to(rows.dtype)
    zeros = rows.new_zeros(starts.shape[0], rows.shape[1])
    counts = zeros.scatter_reduce(0, bags, counted, "sum")
    if given["mode"] == MAX:
        rows = rows.masked_fill(counted == 0, -torch.inf)
        return (zeros - torch.inf).scatter_reduce(0, bags, rows, "amax").masked_fill(counts == 0, 0)
    sums = zeros.scatter_reduce(0, bags, rows.masked_fill(counted == 0, 0), "sum")
    return sums / counts.clamp(min=1) if given["mode"] == MEAN else sums


def _rows(given: Json) -> Any:
    rows = given["weight"] if given["indices"] is None else given["weight"].index_select(0, given["indices"])
    return rows if given["per_sample_weights"] is None else rows * given["per_sample_weights"][:, None]


RULES = {EQUAL_BAGS: equal_bags, "embedding_bag": embedding_bag}
