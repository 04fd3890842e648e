"""Models that one library or another gets wrong, and that a fix can keep in the same exporter and runtime."""

import torch
import torch.nn.functional as F
from frozen import One, Two
from torch import nn


def overflowing_call():
    return Two(lambda m, x, y: torch.logaddexp(x * 100, y).tanh() + torch.logaddexp(x * 100, y)), (
        torch.randn(6),
        torch.randn(6),
    )


def asks_for_a_size():
    """The loss compares its arguments' `size()`, which looks like an operator and has no kernel."""
    return torch.nn.BCEWithLogitsLoss(), (torch.tensor([40.0, 1.0]), torch.zeros(2))


def norm_without_keepdim():
    """Several passes take this for a layer norm, one after another."""

    def forward(m, x, y):
        centred = x - x.mean(-1, keepdim=True)
        return centred / ((centred**2).mean(-1) + 0.01).sqrt() * torch.arange(1.0, 4) + torch.ones(3) + y.sum()

    return Two(forward), (torch.randn(3, 3), torch.randn(3))


def only_torch_has_a_decomposition():
    return Two(lambda m, x, y: torch.heaviside(x, y) + torch.nn.functional.soft_margin_loss(x, y)), (
        torch.randn(6),
        torch.randn(6),
    )


def lost_rank():
    return One(lambda m, x: torch.var(x, correction=0, keepdim=True)), torch.randn(3, 4)


def dropped_constant():
    return One(lambda m, x: (x.relu() + 1e-9).log()), torch.randn(6)


def two_quantizers():
    def f(m, x):
        x = torch.fake_quantize_per_tensor_affine(x, 0.25, 128, 0, 255)
        return torch.fake_quantize_per_tensor_affine(x, 0.02, 128, 0, 255) + 1

    return One(f), torch.randn(4, 6)


def double_convolution():
    return nn.Conv2d(1, 2, 3).double(), torch.randn(1, 1, 5, 5, dtype=torch.float64)


def loss():
    return nn.CrossEntropyLoss(), (torch.randn(3, 4), torch.tensor([0, 3, 1]))


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(3))
        self.calls = 0

    def forward(self, x):
        self.average.mul_(0.9).add_(x)  # the state
        self.calls += 1
        return self.average / self.calls


def keeps_state():
    return nn.Sequential(nn.Linear(3, 3), Smoother()), torch.randn(3)


def vendor_node():
    class Gate(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * x.sigmoid()

        @staticmethod
        def symbolic(graph, x):
            return graph.op("vendor::Gate", x).setType(x.type())  # the symbolic

    return One(lambda m, x: Gate.apply(x + 1) * 2), torch.randn(2, 3)


def frozen_size():
    def f(m, x):
        return x.sum(0) / int(x.shape[0])  # the size

    return One(f), torch.randn(3, 4), torch.randn(5, 4)


def three_faults():
    """One of dynamo, one of ORT's optimizer and one of TVM, among thirty layers."""

    def f(m, x):
        for number, layer in enumerate(m.layers):
            x = x + layer(x).tanh() / 4
            if number == 7:
                x = F.avg_pool2d(x, 2, divisor_override=3)
            if number == 15:
                x = F.interpolate(x, scale_factor=1.7)
        x = x.mean((0, 1))
        return x / (x.pow(2).mean(-1) + 1e-5).sqrt() * m.gain

    layers = nn.ModuleList(nn.Conv2d(2, 2, 1) for _ in range(30))
    return One(f, layers=layers, gain=nn.Parameter(torch.rand(6) + 1)), torch.randn(1, 2, 8, 8) * torch.arange(1, 9)[
        :, None
    ]
