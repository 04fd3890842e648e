"""Models that are right on this machine's processor, and wrong on some target."""

import torch
from torch import nn


class Mean(nn.Module):
    def forward(self, x):
        return x.mean(-1)


def half_mean():
    return Mean(), (20 + torch.randn(2, 8192)).half()


class Norm(nn.Module):
    def forward(self, x):
        return torch.linalg.vector_norm(x, 4, -1)


def half_norm():
    return Norm(), (30 + torch.randn(2, 8)).half()


def offset_layer_norm():
    return nn.LayerNorm(256), 1000 + torch.randn(2, 256)


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 16, 3)

    def forward(self, image, ids, flags):
        return self.convolution(image).relu().mean((2, 3)), ids * 2**40, ~flags, image.sum()


def mixed():
    def example(batch):
        return torch.randn(batch, 3, 8, 8), torch.arange(batch) + 1, torch.arange(batch) > 0

    return Mixed(), example(2), example(3)
