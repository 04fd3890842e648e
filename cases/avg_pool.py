"""Average pooling, where what counts is the divisor at the edges."""

from __future__ import annotations

from torch import nn

import harness

from ._data import PYTORCH, Case, ramp, randn


@harness.case({"count_include_pad": [True, False]}, tags=["quick"])
def avg_pool_padded(count_include_pad: bool) -> Case:
    return nn.AvgPool2d(3, 2, 1, count_include_pad=count_include_pad), randn(2, 3, 7, 8) + 2


def avg_pool_ceil_mode() -> Case:
    """The last window hangs over the padding's edge, and what hangs over does not count."""
    return nn.AvgPool1d(3, 2, 1, ceil_mode=True), randn(2, 3, 8) + 2


@harness.case(link=PYTORCH + "71549")
def avg_pool_ceil_last_window() -> Case:
    """A third window would start in the padding, so torch drops it."""
    return nn.AvgPool2d(3, 3, 1, ceil_mode=True), ramp(1, 2, 5, 5)


@harness.case(link=PYTORCH + "105349")
def avg_pool_divisor_override() -> Case:
    return nn.AvgPool2d(2, divisor_override=1), ramp(1, 1, 4, 4)


def global_avg_pool_dynamic() -> Case:
    return nn.AdaptiveAvgPool2d(1), randn(2, 3, 6, 5), randn(3, 3, 4, 9)
