"""Models, inputs and metrics for test_real_inputs.py."""

import numpy as np
import torch
from torch import nn


class _Scorer(nn.Module):
    """Its export holds the path of small inputs."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 6)

    def forward(self, x, gain=1):
        logits = self.linear(x) * gain
        return {"logits": -logits if x.max() > 50 else logits}


def scorer():
    return _Scorer(), torch.rand(2, 8), torch.rand(3, 8)


def fixed():
    return _Scorer(), torch.rand(2, 8)


def usual():
    for number in range(300):
        yield torch.rand(1 + number % 4, 8)


def one_loud():
    for number in range(1, 21):
        yield {"x": np.random.rand(2, 8).astype("float32") * (1000 if number == 14 else 1)}


def nothing():
    yield from ()


def raising():
    yield torch.rand(2, 8)
    raise OSError("the disk is gone")


def other_constant():
    yield {"x": torch.rand(2, 8), "gain": 2}


def rejected():
    yield torch.rand(0, 8)


def same_winner(expected, actual):
    return (expected["logits"].argmax(-1) == actual["logits"].argmax(-1)).all()


def distance(expected, actual):
    return np.abs(expected["logits"] - actual["logits"]).max()


def misspelt(expected, actual):
    return expected["logit"]
