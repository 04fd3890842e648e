"""Models whose files are made beforehand, by make_files.py."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, slope=0.1):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Linear(8, 10)
        self.norm.running_var.uniform_(0.5, 2)
        self.norm.running_mean.normal_()
        self.slope = slope

    def forward(self, image, scale):
        hidden = self.norm(self.conv(image))
        hidden = nn.functional.leaky_relu(hidden, self.slope)  # the activation
        features = hidden.mean((2, 3)) * scale
        logits = self.head(features)  # the head
        return {"logits": logits, "features": features}


def net():
    return Net(), (torch.randn(2, 3, 8, 8), torch.rand(2, 1) + 1)


class Window(nn.Module):
    def forward(self, x):
        return x[:, -512:].mean(1) if x.shape[1] > 512 else x.mean(1)


def window():
    return Window(), torch.randn(2, 16, 4)


class RootMeanSquare(nn.Module):
    def forward(self, x):
        return x / (x * x).mean(-1, keepdim=True).sqrt()


def loud():
    return RootMeanSquare(), torch.randn(2, 8) * 300


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(64, 64) for _ in range(3))
        self.layers[1].weight.data[0, 0] = 3  # which makes the steps of this layer coarse

    def forward(self, x):
        for layer in self.layers:
            x = layer(x).tanh()
        return x


def layers():
    return Layers(), torch.randn(16, 64)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 8), nn.Linear(16, 8)

    def forward(self, x):
        return {"first": self.first(x), "second": self.second(x)}


def heads():
    return Heads(), torch.randn(4, 16)


class Found(nn.Module):
    def forward(self, x):
        return {"scores": x * 2, "found": x[x.isnan()]}


def found():
    return Found(), torch.randn(6)


class Noisy(nn.Module):
    def forward(self, x):
        return {"plain": x * 2, "noisy": x + torch.randn_like(x)}


def noisy():
    return Noisy(), torch.randn(3, 4)


class Parts(nn.Module):
    def forward(self, x):
        return {"total": x.sum(1), "parts": [x * 2, x - 1]}


def parts():
    return Parts(), torch.randn(3, 4)


class Choice(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(64, 512)

    def forward(self, x):
        scores = self.head(x)
        return {"scores": scores, "best": scores.argmax(-1)}


def choice():
    """Each example has a clear winner, and other inputs have close ones."""
    model = Choice()
    return model, *(torch.sign(model.head.weight[rows]).detach() for rows in (slice(100), slice(200)))


class Summing(nn.Module):
    def forward(self, x, past):
        seen = torch.cat([past, x], 1)
        return {"y": seen.sum(1), "past": seen}


def summing():
    return Summing(), (torch.randn(2, 1), torch.randn(2, 3)), (torch.randn(3, 1), torch.randn(3, 5))


class FirstStep(nn.Module):
    def forward(self, x):
        return {"y": x.sum(1), "past": x * 1}


def first_step():
    return FirstStep(), torch.randn(2, 1)
