"""Normalisation other than GroupNorm. Each epsilon is large enough to show if it is dropped."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F

import harness

from ._data import ORT, Case, Function, ramp, randn, randomised


@harness.case({"running_stats": [True, False]})
def batch_norm(running_stats: bool) -> Case:
    """Without running statistics, even eval mode uses those of the batch."""
    return randomised(nn.BatchNorm2d(3, eps=0.1, track_running_stats=running_stats)), randn(4, 3, 3, 2) * 2 + 1


@harness.case({"running_stats": [True, False]})
def instance_norm(running_stats: bool) -> Case:
    layer = nn.InstanceNorm1d(3, eps=0.1, affine=True, track_running_stats=running_stats)
    return randomised(layer), randn(2, 3, 7) * 2 + 1


@harness.case(tags=["quick"])
def layer_norm_two_axes() -> Case:
    return randomised(nn.LayerNorm((4, 6), eps=0.1)), randn(2, 4, 6), randn(5, 4, 6)


@harness.case(since="2.3")
def layer_norm_half() -> Case:
    """The squares of these values are beyond float16, so the variance needs a wider type."""
    return randomised(nn.LayerNorm(8)).half(), (randn(3, 8) * 300).half()


@harness.case(opsets=[23], since="2.4")
def rms_norm() -> Case:
    return randomised(nn.RMSNorm(6, eps=0.1)), randn(2, 4, 6)


@harness.case(link=ORT + "30513")
def rms_norm_without_keepdim() -> Case:
    """It looks like RMSNorm to a pattern matcher, but the mean is broadcast along the other axis."""
    return Function(lambda x, gain: x / (x.pow(2).mean(-1) + 1e-5).sqrt() * gain), (ramp(3, 3), ramp(3))


def normalize_zero_row() -> Case:
    return Function(F.normalize), torch.cat([randn(2, 4), torch.zeros(1, 4)])
