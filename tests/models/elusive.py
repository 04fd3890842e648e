"""Faults that no single torch call shows, and failures that are nobody's. Comments name the lines."""

import torch
from torch import nn


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2  # symbolic

    @staticmethod
    def symbolic(graph, x):
        return graph.op("Neg", x)


class Doubling(nn.Module):
    def forward(self, x):
        return Doubled.apply(x)


def wrong_symbolic():
    return nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Tanh(), Doubling()), nn.Linear(3, 2)), torch.randn(2, 3)


def branch_on_data():
    def branch(x):
        shifted = x + 1
        if shifted.sum() > 0:  # branch
            return shifted * 2
        return shifted - 5

    return Applying(branch), torch.ones(3), torch.full((3,), -4.0)


def frozen_size():
    def regroup(x):
        rows = int(x.shape[0])  # size
        return x.relu().reshape(rows, 2, 2)

    return Applying(regroup), torch.randn(2, 4), torch.randn(5, 4)


def lacking_loop():
    return nn.EmbeddingBag(10, 3), torch.tensor([[1, 2], [3, 4]])  # loop


def maximum_of_nan():
    return Applying(lambda x: x.max(1)[0]), torch.tensor([[1.0, float("nan"), 2.0]])


def maximum_of_nan_in_a_large_model():
    """Its NaN only reaches the output as a flag, and its weights keep the reference evaluator from being asked."""
    table = torch.randn(300, 300)
    return Applying(lambda x: x.max(1)[0].isnan().float() + x[:, :1].expand(1, 300) @ table), maximum_of_nan()[1]


def only_rounding():
    return nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Softmax(1)), torch.randn(8, 64)


if __name__ == "__main__":
    raise SystemExit("a script that holds this file must not run this")
