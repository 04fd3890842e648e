"""ResNet-18, sound and with a fault of each party planted in its middle. A comment marks each fault's line."""

import itertools

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, narrow, wide):
        super().__init__()
        stride = wide // narrow
        self.first = nn.Sequential(nn.Conv2d(narrow, wide, 3, stride, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU())
        self.second = nn.Sequential(nn.Conv2d(wide, wide, 3, 1, 1, bias=False), nn.BatchNorm2d(wide))
        projection = nn.Sequential(nn.Conv2d(narrow, wide, 1, stride, bias=False), nn.BatchNorm2d(wide))
        self.shortcut = projection if stride > 1 else nn.Identity()

    def forward(self, x):
        return F.relu(self.second(self.first(x)) + self.shortcut(x))


class Planted(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def _resnet18(fault):
    """With `fault` after the fourth of its eight blocks."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [Block(narrow, wide) for narrow, wide in itertools.pairwise(widths)]
    stem = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return nn.Sequential(*stem, *blocks[:4], Planted(fault), *blocks[4:], *head)


def _pool(x):
    return F.avg_pool2d(x, 3, 1, 1, divisor_override=5)  # exporter


def _resize(x):
    return F.interpolate(x, scale_factor=1.3)  # runtime


def _normalise(x):
    plane, gain = x.mean((0, 1)), torch.linspace(1, 2, 28)
    scaled = plane / (plane.pow(2).mean(-1) + 1e-5).sqrt() * gain  # optimizer
    return x * scaled


def exporter():
    return _resnet18(_pool), torch.randn(1, 3, 224, 224)


def runtime():
    return _resnet18(_resize), torch.randn(1, 3, 224, 224)


def optimizer():
    return _resnet18(_normalise), torch.randn(1, 3, 224, 224)


def sound():
    return _resnet18(lambda x: x), torch.randn(1, 3, 224, 224)
