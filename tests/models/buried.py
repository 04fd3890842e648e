"""Faults in the middle of large models. A comment names each line that `explain` must find."""

import torch
import torch.nn.functional as F
from torch import nn

WIDTH = 4


class Deep(nn.Module):
    """Thirty layers, with functions of our choice after some of them."""

    def __init__(self, inserted):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 1) for _ in range(30))
        self.inserted = inserted

    def forward(self, x):
        for number, layer in enumerate(self.layers):
            x = x + 0.2 * torch.tanh(layer(x))
            x = self.inserted[number](x) if number in self.inserted else x
        return x


def image():
    return torch.randn(1, WIDTH, 6, 6)


def pool_with_divisor(x):
    return F.avg_pool2d(x, 3, 1, 1, divisor_override=5)  # divisor


def write_through_view(x):
    y = x * 0.5
    rows = y.view(WIDTH, -1)
    rows.add_(1.0)  # view
    return y


def count_into(x):
    bins = torch.tensor([0, 0, 1])
    return x[0].index_put((bins,), x[0, :3], accumulate=True)[None]  # accumulate


def enlarge(x):
    return F.interpolate(x, scale_factor=1.7)  # resize


def normalise(x):
    plane, gain = x[0, 0], torch.linspace(1, 2, 6)
    scaled = plane / (plane.pow(2).mean(-1) + 1e-5).sqrt() * gain  # fusion
    return x + scaled


def running_maximum(x):
    return torch.cummax(x, 1)[0]  # cummax


def bessel(x):
    return torch.special.i0e(x)  # bessel


def exporter_fault():
    return Deep({14: pool_with_divisor}), image()


def two_exporter_faults():
    return Deep({9: write_through_view, 20: count_into}), image()


def runtime_fault():
    return Deep({14: enlarge}), image()


def optimizer_fault():
    return Deep({14: normalise}), image()


def missing_operators():
    return Deep({9: running_maximum, 20: bessel}), image()


def layer_of_a_sequence():
    layers = [nn.BatchNorm2d(WIDTH) for _ in range(29)]
    layers.insert(14, nn.Upsample(scale_factor=1.7))  # built
    return nn.Sequential(*layers), image()
