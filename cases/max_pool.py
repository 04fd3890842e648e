"""Max pooling."""

from __future__ import annotations

from typing import Any

from torch import nn

import harness

from ._data import Case, randn, randomised

TAGS = ["founding"]
POOLS = {1: nn.MaxPool1d, 2: nn.MaxPool2d, 3: nn.MaxPool3d}
SIZES = {1: (11,), 2: (11, 8), 3: (7, 8, 6)}


@harness.case(tags=[*TAGS, "quick"])
def maxpool_net() -> Case:
    """Like LeNet."""
    features = [nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(10, 20, 5), nn.MaxPool2d(2), nn.ReLU()]
    head = [nn.Flatten(), nn.Linear(320, 50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 10), nn.LogSoftmax(1)]
    return randomised(nn.Sequential(*features, *head)), randn(1, 1, 30, 30)


@harness.case(
    [
        *({"dims": dims} for dims in POOLS),
        {"dims": 1, "stride": 2, "dilation": 2},
        {"dims": 2, "stride": 1},
        {"dims": 2, "stride": 2, "padding": 1},
        {"dims": 2, "stride": 1, "dilation": 2},
        {"dims": 3, "stride": 2, "padding": 1},
    ],
    tags=TAGS,
)
def max_pool(dims: int, **window: Any) -> Case:
    # Mostly negative, so that padding with zeros in place of -inf would show.
    return POOLS[dims](3, **window), randn(2, 3, *SIZES[dims]) - 2


@harness.case([*({"dims": dims, "padding": 0} for dims in POOLS), {"dims": 2, "padding": 1}], tags=TAGS)
def max_pool_ceil_mode(dims: int, padding: int) -> Case:
    """With padding, the last window of an axis would start outside the input, and torch drops it."""
    return POOLS[dims](3, padding=padding, ceil_mode=True), randn(2, 3, *SIZES[dims]) - 2


@harness.case({"dims": [1, 2, 3]}, tags=TAGS)
def max_pool_return_indices(dims: int) -> Case:
    return POOLS[dims](2, return_indices=True), randn(2, 3, *SIZES[dims])


@harness.case(tags=TAGS)
def max_pool_dynamic() -> Case:
    return nn.MaxPool2d(3, 2, 1), randn(2, 3, 9, 12), randn(4, 3, 14, 7)
