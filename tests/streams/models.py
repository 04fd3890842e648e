"""Models that are run on their own state."""

import torch
from torch import nn


class _Of(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, x, state):
        y, state = self.step(x, state)
        return {"y": y, "state": state}


def _level(rate):
    def step(x, state):
        state = state + rate * (x.abs().mean(1, keepdim=True) - state)
        return state * 2, state

    return step


def loudness():
    return _Of(_level(2e-4)), (torch.randn(2, 160), torch.rand(2, 1))


def chaos():
    """The logistic map, with a sine that no runtime rounds as torch does."""

    def step(x, state):
        state = 0.99 * torch.sin(3.14159 * state) + 0.001 * x.sigmoid()
        return state + x, state

    return _Of(step), (torch.randn(1, 16), 0.2 + 0.6 * torch.rand(1, 16))


def leaks():
    """Its graph loses a little on each step, which no single step shows."""

    def step(x, state):
        state = state * (1 - 4e-6 if torch.onnx.is_in_onnx_export() else 1) + 1e-3 * x.abs()
        return x + 1, state

    return _Of(step), (torch.randn(1, 4), 1 + torch.rand(1, 4))


def wrong_late():
    """Its graph takes the first example's side of a branch that only a long stream turns."""

    def step(x, state):
        return x * (2 if state.sum() < 100 else 3), state + 1

    return _Of(step), (torch.randn(1, 4), torch.ones(1))


def short_table():
    table = torch.randn(20, 4)
    return _Of(lambda x, state: (x + table.index_select(0, state), state + 1)), (torch.randn(1, 4), torch.tensor([0]))


class _Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, 16, batch_first=True), nn.Linear(16, 3)

    def forward(self, x, hc):
        y, hc = self.lstm(x, hc)
        return self.head(y), hc


def lstm():
    return _Lstm(), (torch.randn(1, 2, 8), (torch.zeros(1, 1, 16), torch.zeros(1, 1, 16)))


class _Gate(nn.Module):
    def forward(self, x, gain):
        return x * gain.sigmoid(), x.sum(1)


def stateless():
    return _Gate(), (torch.randn(2, 4), torch.randn(2, 4))


class _Activity(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.context = nn.GRUCell(12, 8), torch.zeros(1, 4)

    def forward(self, chunk, state):
        chunk = torch.cat([self.context, chunk], 1)
        self.context = chunk[:, -4:]
        state = self.cell(chunk, state)
        return state.sum(1), state


def activity():
    return _Activity(), (torch.randn(1, 8), torch.zeros(1, 8))


def chunks():
    for _ in range(5):
        yield torch.randn(1, 8), torch.zeros(1, 8)
