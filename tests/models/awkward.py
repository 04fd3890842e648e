"""Correct models whose inputs and outputs are awkward to carry. Each must pass, but for `with_state`."""

import collections
import dataclasses

import torch
from torch import nn

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Result:
    score: torch.Tensor
    extra: object = None


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Encoder(nn.Module):
    def forward(self, ids, mask=None, kinds=None, scale=2.0, *, mode="sum"):
        return (ids * scale - mask * 10 + kinds * 100) if mode == "sum" else ids


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        out = x + self.calls
        self.calls = self.calls + 1
        return out


class SameNameAsWeight(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))

    def forward(self, weight):
        return weight - self.weight


def keywords_in_another_order():
    def batch(size):
        return {"kinds": torch.randn(size, 3), "ids": torch.randn(size, 3), "mask": torch.randn(size, 3)}

    return Encoder(), batch(2), dict(reversed(batch(4).items()))


def positional_then_keywords():
    a, b, c = torch.randn(3, 2).unbind()
    return Encoder(), (a, b, c), {"kinds": a, "ids": b, "mask": c}


def nested():
    def forward(pair, table, nothing, items):
        return {"z": Pair(pair.left - pair.right, None), "a": [Result(table["k"] * items[1][0])]}

    x = list(torch.randn(5, 2).unbind())
    return Calls(forward), (Pair(x[0], x[1]), {"k": x[2]}, None, [x[3], (x[4],)])


def scalars():
    def forward(x, count, factor, flag):
        return x * count + factor if flag else x, None, 7, 0.5, x.shape[0]

    return Calls(forward), (torch.randn(2, 3), 3, 1.5, True), (torch.randn(4, 3), 3, 1.5, True)


def varying_int():
    return Calls(lambda count, x: x * count), (3, torch.randn(2)), (5, torch.randn(2))


def unused_input_and_repeated_output():
    return Calls(lambda a, b, c: (a - c, a, a)), tuple(torch.randn(3, 2).unbind())


def changed_in_place():
    return Calls(lambda x, y: x.add_(y) * 2), (torch.randn(3), torch.randn(3))


def with_state():
    return Counter(), torch.randn(3), torch.randn(3)


def input_named_like_a_weight():
    return SameNameAsWeight(), torch.randn(3)


def dtypes():
    def forward(flag, small, half, double):
        return ~flag, small + small, half * half, double * double

    x = torch.randn(4)
    return Calls(forward), (x > 0, torch.arange(4, dtype=torch.int32), x.half(), x.double())


def bfloat16():
    return Calls(lambda x: (x.float() * 2).bfloat16()), torch.randn(2, 3).bfloat16()


def zero_dimensional_and_empty():
    return Calls(lambda point, nothing: (point * 2, nothing + 1)), (torch.tensor(1.5), torch.zeros(0, 3))


def not_contiguous():
    return nn.Linear(3, 2), torch.randn(3, 4).t()


def default_dtype_of_its_own():
    torch.set_default_dtype(torch.float64)
    return nn.Linear(64, 2), torch.randn(3, 64)


def saturated_sigmoid():
    return nn.Sigmoid(), torch.tensor([-30.0, -18.0, 0.0, 18.0])


def long_sum_that_cancels():
    x = torch.randn(20000)
    return Calls(torch.sum), x - x.mean() + 1e-3


def masked_logits():
    return Calls(lambda x, w: x @ w + torch.full((8, 8), -1e9).triu(1)), (torch.randn(8, 64), torch.randn(64, 8))


def tiny_outputs():
    return Calls(lambda x, w: x @ w * 1e-8), (torch.randn(8, 64), torch.randn(64, 8))


def half_precision_layers():
    return Calls(lambda x: (x.float().exp().half() * x + x) * x), torch.randn(64).half()
