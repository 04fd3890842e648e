"""Adaptive pooling. An output size of 1 is a reduction, a divisor is a plain pool, and any other is neither."""

from __future__ import annotations

from torch import nn

import harness

from ._data import Case, Function, randn

TAGS = ["founding"]
SIZES = {"size": [1, 4, 3]}


@harness.case(SIZES, tags=TAGS)
def adaptive_max_pool1d(size: int) -> Case:
    return nn.AdaptiveMaxPool1d(size), randn(1, 16, 8)


@harness.case(SIZES, tags=TAGS)
def adaptive_max_pool2d(size: int) -> Case:
    return nn.AdaptiveMaxPool2d(size), randn(1, 16, 8, 8)


@harness.case(SIZES, tags=[*TAGS, "quick"])
def adaptive_max_pool3d(size: int) -> Case:
    return nn.AdaptiveMaxPool3d(size), randn(1, 16, 8, 8, 8)


@harness.case(SIZES, tags=TAGS)
def adaptive_avg_pool3d(size: int) -> Case:
    return nn.AdaptiveAvgPool3d(size), randn(1, 16, 8, 8, 8)


@harness.case(tags=TAGS, since="1.7")
def global_amax3d() -> Case:
    """What AdaptiveMaxPool3d(1) computes, as a reduction."""
    return Function(lambda x: x.amax((2, 3, 4), keepdim=True)), randn(1, 16, 8, 8, 8)
