"""Faults of the kinds that people report. tests/engine/test_reported.py says what each must give."""

import torch
from torch import nn


class Expression(nn.Module):
    def __init__(self, expression):
        super().__init__()
        self.expression = expression

    def forward(self, *inputs):
        return self.expression(*inputs)


def counting(*shape):
    """1, 2, 3, ... in that shape."""
    return torch.ones(shape).flatten().cumsum(0).reshape(shape)


def avg_pool_divisor_override():
    return nn.AvgPool2d(kernel_size=2, divisor_override=1), counting(1, 1, 4, 4)


def index_put_accumulate():
    def add_at(x, index, values):
        return x.index_put((index,), values, accumulate=True)

    return Expression(add_at), (counting(4), torch.tensor([1, 1, 3]), 10 * counting(3))


def fill_through_view():
    def fill_diagonal(x, mask):
        doubled = 2 * x
        doubled.view(2, 2).masked_fill_(mask, -9.0)
        return doubled

    return Expression(fill_diagonal), (counting(4), torch.eye(2).bool())


def log_with_epsilon():
    return Expression(lambda x: torch.log(x + 1e-9)), torch.arange(2.0)


def embedding_max_norm():
    rows = nn.Embedding.from_pretrained(counting(4, 3), max_norm=1.0)
    return rows, torch.arange(2), torch.arange(2, 4)


def cumsum_int32():
    return Expression(lambda x: torch.cumsum(x, 0)), counting(3).int()


def avg_pool_ceil_last_window():
    return nn.AvgPool2d(kernel_size=3, stride=3, padding=1, ceil_mode=True), counting(1, 2, 5, 5)


def mean_by_len():
    return Expression(lambda rows: rows.sum(0) / len(rows)), counting(2, 3), counting(5, 3)


def item_as_factor():
    first, second = ((counting(3), torch.tensor(factor)) for factor in (2.0, 5.0))
    return Expression(lambda x, factor: x * factor.item()), first, second


def floor_divide_negative():
    return Expression(lambda a, b: a // b), (torch.tensor([-7, 7, -9, 8]), torch.tensor([2, -2, 4, 3]))


def cumsum_bool():
    return Expression(lambda x: torch.cumsum(x > 0, 0)), counting(6) - 3


def rms_norm_without_keepdim():
    def normalise(x, gain):
        return x / torch.sqrt(x.pow(2).mean(-1) + 1e-5) * gain

    return Expression(normalise), (counting(3, 3), counting(3))


def relu_then_clamp_double():
    return Expression(lambda x: torch.clamp(torch.relu(x), -2.0, 2.0)), counting(6).double() - 3


def nearest_fractional_scale():
    return nn.Upsample(mode="nearest", scale_factor=1.7), counting(1, 1, 4, 4)


def relu_of_nan():
    return nn.ReLU(), torch.tensor([float("nan"), -1.0, 2.0])


def empty_slice_assignment():
    def fill_inner_columns(x):
        copy = x.clone()
        copy[:, 1:-1] = 5.0
        return copy

    return Expression(fill_inner_columns), counting(3, 2)


def floor_divide_int_min():
    operands = torch.tensor([[-(2**31), 7], [-1, 2]], dtype=torch.int32)
    return Expression(lambda a, b: a.div(b, rounding_mode="floor")), (operands[0].clone(), operands[1].clone())
