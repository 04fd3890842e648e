"""Resizing and grid sampling, where every library places pixel centres in its own way."""

from __future__ import annotations

from torch import nn
from torch.nn import functional as F

import harness

from ._data import TVM, Case, Function, ramp, randn


@harness.case(link=TVM + "19570")
def nearest_fractional_scale() -> Case:
    return nn.Upsample(scale_factor=1.7, mode="nearest"), ramp(1, 1, 4, 4)


@harness.case(since="1.11")
def nearest_exact() -> Case:
    return nn.Upsample(size=(7, 3), mode="nearest-exact"), ramp(1, 1, 4, 5)


@harness.case({"mode": ["bilinear", "bicubic"], "align_corners": [False, True]})
def resize_to_size(mode: str, align_corners: bool) -> Case:
    return nn.Upsample(size=(7, 3), mode=mode, align_corners=align_corners), randn(1, 2, 4, 5)


@harness.case(tags=["quick"])
def resize_dynamic() -> Case:
    return nn.Upsample(scale_factor=2, mode="bilinear", align_corners=False), randn(2, 2, 3, 4), randn(3, 2, 5, 6)


@harness.case(since="1.11")
def resize_antialias() -> Case:
    return Function(lambda x: F.interpolate(x, (3, 4), mode="bilinear", antialias=True)), randn(1, 2, 9, 10)


@harness.case(
    [{"mode": "bilinear", "padding_mode": "zeros"}, {"mode": "bicubic", "padding_mode": "border"}],
    opsets=[16],
    since="1.8",
)
def grid_sample(**options: str) -> Case:
    """A third of the points lie outside the image."""
    sample = Function(lambda x, grid: F.grid_sample(x, grid, align_corners=False, **options))
    return sample, (randn(1, 2, 4, 5), randn(1, 3, 4, 2))
