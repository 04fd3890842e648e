"""A model that TVM gets wrong without a word: harness explain examples/upscaler.py --torch 1.12"""

import torch


def upscaler():
    return torch.nn.Upsample(scale_factor=1.7), torch.arange(16.0).view(1, 1, 4, 4)
