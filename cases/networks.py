"""Small whole networks, whose layers exporters and runtimes fuse."""

from __future__ import annotations

import torch
from torch import nn

import harness

from ._data import Case, randn, randomised


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


class Gated(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * super().forward(x)


@harness.case(tags=["quick"])
def resnet_block() -> Case:
    block = Residual(nn.Conv2d(4, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU())
    net = nn.Sequential(nn.Conv2d(3, 4, 3, 2), block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))
    return randomised(net), randn(2, 3, 9, 9), randn(3, 3, 9, 9)


@harness.case(since="1.6")
def mobilenet_block() -> Case:
    excite = Gated(nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid())
    net = Residual(nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.BatchNorm2d(4), nn.ReLU6(), excite, nn.Conv2d(4, 4, 1))
    return randomised(net), randn(1, 4, 6, 6)


@harness.case(since="1.10")
def transformer_layer() -> Case:
    layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True, norm_first=True)
    return randomised(layer), randn(2, 5, 8)
