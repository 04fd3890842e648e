"""Convolutions, and the operators that rearrange patches."""

from __future__ import annotations

from torch import nn

import harness

from ._data import Case, randn, randomised


@harness.case(tags=["quick"])
def conv2d_grouped_dynamic() -> Case:
    layer = nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2)
    return randomised(layer), randn(2, 4, 9, 8), randn(3, 4, 6, 11)


@harness.case({"dilation": [1, 3]}, since="1.9")
def conv1d_same_padding(dilation: int) -> Case:
    """An even kernel pads one side more than the other."""
    return randomised(nn.Conv1d(2, 3, 4, padding="same", dilation=dilation)), randn(2, 2, 12)


def conv2d_circular() -> Case:
    return randomised(nn.Conv2d(2, 3, 3, padding=1, padding_mode="circular")), randn(1, 2, 5, 6)


def conv3d_depthwise() -> Case:
    return randomised(nn.Conv3d(3, 3, 3, padding=1, groups=3, bias=False)), randn(1, 3, 4, 5, 4)


@harness.case([{"output_padding": 1}, {"groups": 2, "dilation": 2}])
def conv_transpose2d(**options: int) -> Case:
    return randomised(nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, **options)), randn(1, 4, 4, 5)


def unfold_patches() -> Case:
    return nn.Unfold((2, 3), padding=1, stride=2), randn(1, 2, 5, 6)


def pixel_shuffle() -> Case:
    return nn.PixelShuffle(2), randn(1, 8, 3, 4)
