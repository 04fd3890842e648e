"""A user's catalogue, with a case for each kind of `cause`."""

import os
import signal

import torch

import harness


class Calls(torch.nn.Module):
    def __init__(self, eager, exported=None):
        super().__init__()
        self.eager, self.exported = eager, exported or eager

    def forward(self, x):
        return (self.exported if torch.onnx.is_in_onnx_export() else self.eager)(x)


def data():
    return torch.arange(6.0).reshape(2, 3) / 8 + 0.125


@harness.case({"groups": [1, 2]}, opsets=[11], rtol=1e-3, atol=1e-4, tags=["sound"], link="https://example.com/1")
def group_norm(groups):
    return torch.nn.GroupNorm(groups, 2), torch.randn(2, 2, 3)


@harness.case([{"wrong": "values"}, {"wrong": "shape"}, {"wrong": "dtype"}, {"wrong": "count"}])
def planted(wrong):
    exported = {
        "values": lambda x: (x + 1, -x),
        "shape": lambda x: (x[None].abs(), -x),
        "dtype": lambda x: (x.double(), -x),
        "count": lambda x: (x.abs(),),
    }
    return Calls(lambda x: (x.abs(), -x), exported[wrong]), data()


@harness.case(since="2.4")
def too_new():
    return torch.nn.RMSNorm(3), data()


def no_translation():
    return Calls(torch.erfinv), data()


def loop():
    return torch.nn.EmbeddingBag(10, 3), torch.tensor([[1, 2, 4], [4, 3, 9]])


def invalid():
    return Calls(lambda x: torch.cumsum(x > 0.3, 0)), data()


def no_kernel():
    return Calls(torch.erf), data().double()


def dies():
    return Calls(torch.abs, lambda x: os.kill(os.getpid(), signal.SIGSEGV)), data()
