"""Models that break in a known place when they are made smaller, and inputs for them."""

import torch
from torch import nn


def plain():
    return nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)), torch.randn(2, 32), torch.randn(3, 32)


class _Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(32, 32, bias=False) for _ in range(3))
        self.q.weight.data *= 300
        self.k.weight.data *= 300

    def forward(self, x):
        scores = self.q(x) @ self.k(x).transpose(1, 2) / 200_000
        return scores.softmax(-1) @ self.v(x)


def attention():
    return _Attention(), torch.randn(2, 6, 32), torch.randn(3, 9, 32)


class _Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.SiLU(), nn.Conv2d(16, 5, 3, 4, 1))

    def forward(self, images):
        rows = self.body(images).flatten(2).transpose(1, 2).sigmoid()
        return torch.cat([rows[..., :4] * 640, rows[..., 4:]], -1)


def boxes_beside_scores():
    return _Detector(), torch.rand(1, 3, 64, 64)


def images():
    for _ in range(12):
        yield torch.rand(1, 3, 64, 64)


class _Outlier(nn.Module):
    """One channel of what `third` reads is so large that 8 bits leave nothing of the others."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.third, self.fourth = (nn.Linear(48, 48) for _ in range(4))
        self.second.bias.data[0] = 500
        self.third.weight.data[:, 0] = 0

    def forward(self, x):
        return self.fourth(self.third(self.second(self.first(x).tanh())).tanh())


def outlier():
    return _Outlier(), torch.randn(2, 48), torch.randn(3, 48)


def rows():
    for _ in range(12):
        yield torch.randn(2, 48)


class _Level(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(160, 16)

    def forward(self, x, state):
        state = state + 2e-4 * (x.abs().mean(1, keepdim=True) - state)
        return {"features": self.head(x), "state": state}


def level():
    return _Level(), (torch.randn(2, 160), torch.rand(2, 1)), (torch.randn(3, 160), torch.rand(3, 1))


class _Mean(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(64, 64)

    def forward(self, x):
        return self.head(x.mean(1))


def long_mean():
    return _Mean(), torch.rand(1, 8192, 64) + 20


class _Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(32, 64, batch_first=True), nn.GRU(64, 16, batch_first=True)
        for weight in self.lstm.parameters():
            weight.data = weight.data.sign() * 0.03

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


def recurrent():
    return _Recurrent(), torch.rand(1, 5, 32)


class _Positions(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.rates = nn.Linear(16, 16), 0.5 ** torch.arange(16)

    def forward(self, x):
        return self.head(x + (torch.arange(x.shape[0]).float()[:, None] * self.rates).sin())


def positions():
    return _Positions(), torch.randn(2, 16), torch.randn(3, 16)
