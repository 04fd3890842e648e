"""Layers between fake quantisers, which ONNX Runtime fuses into integer kernels."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn

import harness

WEIGHTS = {"bits": [8, 7]}  # seven is what `reduce_range` gives


class Quantised(nn.Module):
    """Activations are unsigned and weights signed, as the quantisers of torch and of ONNX Runtime make them."""

    def __init__(
        self, function: Callable[..., Tensor], shape: tuple[int, ...], bits: int, per_channel: bool = False
    ) -> None:
        super().__init__()
        self.function, self.highest, self.per_channel = function, 2 ** (bits - 1) - 1, per_channel
        self.weight = nn.Parameter(torch.rand(shape) * 1.5 - 0.5)
        self.output_scale = 0.3 * self.weight[0].numel() / 128

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x, 1 / 255, 0, 0, 255)
        if self.per_channel:
            scales = torch.full((len(self.weight),), 1 / self.highest)
            zeros = torch.zeros(len(self.weight), dtype=torch.int32)
            weight = torch.fake_quantize_per_channel_affine(self.weight, scales, zeros, 0, -128, 127)
        else:
            weight = torch.fake_quantize_per_tensor_affine(self.weight, 1 / self.highest, 0, -128, 127)
        return torch.fake_quantize_per_tensor_affine(self.function(x, weight), self.output_scale, 64, 0, 255)


@harness.case(WEIGHTS)
def quantised_matmul(bits: int) -> tuple[object, ...]:
    return Quantised(torch.matmul, (64, 64), bits), torch.rand(4, 64), torch.rand(3, 64)


@harness.case({**WEIGHTS, "per_channel": [False, True]})
def quantised_conv(bits: int, per_channel: bool) -> tuple[object, ...]:
    return (
        Quantised(nn.functional.conv2d, (8, 16, 3, 3), bits, per_channel),
        torch.rand(1, 16, 6, 6),
        torch.rand(1, 16, 6, 6),
    )


@harness.case(WEIGHTS)
def quantised_depthwise_conv(bits: int) -> tuple[object, ...]:
    def depthwise(x: Tensor, weight: Tensor) -> Tensor:
        return nn.functional.conv2d(x, weight, groups=16)

    return Quantised(depthwise, (16, 1, 3, 3), bits), torch.rand(1, 16, 6, 6), torch.rand(1, 16, 6, 6)
