"""Models that fail somewhere, each with another way out."""

import torch
from torch import nn


def bag():
    return nn.Sequential(nn.EmbeddingBag(10, 3), nn.Linear(3, 2)), torch.randint(0, 10, (2, 4))


def uneven_pool():
    return nn.Sequential(nn.Conv2d(2, 3, 1), nn.AdaptiveAvgPool2d(3)), torch.randn(1, 2, 8, 7)


def both():
    return nn.Sequential(nn.EmbeddingBag(10, 8, mode="max"), nn.AdaptiveMaxPool1d(3)), torch.randint(0, 10, (2, 4))


def hooked_bag():
    """The equivalent module would drop the hook, and so give another answer."""
    model = nn.EmbeddingBag(10, 3)
    model.register_forward_hook(lambda module, inputs, output: output * 2)
    return model, torch.randint(0, 10, (2, 4))


class _Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def newer_operator():
    return _Calls(torch.tril), torch.randn(3, 3)


def missing_operator():
    return _Calls(lambda x: torch.fmax(x, x * x)), torch.randn(3, 3)


def hopeless():
    """Its ATen graph repairs, but the tracer baked the sum into that too."""
    return _Calls(lambda x: x * float(x.sum())), torch.randn(3, 3)


def global_max_pool():
    layers = [nn.Conv3d(2, 4, 3), nn.ReLU(), nn.AdaptiveMaxPool3d(1), nn.Flatten(), nn.Linear(4, 2)]
    return nn.Sequential(*layers), torch.randn(2, 2, 6, 6, 6), torch.randn(3, 2, 6, 6, 6)
