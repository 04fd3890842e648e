"""Models that draw random numbers. Most are exported as another function than the one that eager runs."""

import torch
import torch.nn.functional as F
from torch import nn, rand_like, randn_like


class Drawing(nn.Module):
    def __init__(self, eager, exported=None):
        super().__init__()
        self.layer, self.eager, self.exported = nn.Linear(4, 4), eager, exported or eager

    def forward(self, x):
        return (self.exported if torch.onnx.is_in_onnx_export() else self.eager)(self.layer(x))


def _spoken(x):
    frames = torch.arange((x + randn_like(x)).abs().ceil().sum().long()).float()
    return frames + randn_like(frames)


def _two(x):
    return x * randn_like(x) + randn_like(x)


def _two_in_reverse(x):
    added = randn_like(x)
    return x * randn_like(x) + added


def _one_for_two(x):
    noise = randn_like(x)
    return x * noise + noise


def _sampled(x):
    chosen = torch.multinomial(x.softmax(1), 2, replacement=True)
    return chosen, torch.bernoulli(x.sigmoid()), torch.normal(x, x.abs())


def _beside_dropout(x, factor=1):
    dropped = F.dropout(x, 0.5, training=True)
    return dropped + randn_like(x), x * (factor if x.shape[0] > 8 else 1) + rand_like(x)


def sizes_from_noise():
    return Drawing(_spoken), torch.randn(2, 4), torch.randn(5, 4)


def other_distributions():
    return Drawing(_sampled), torch.randn(2, 4), torch.randn(5, 4)


def two_draws():
    return Drawing(_two), torch.randn(2, 4), torch.randn(5, 4)


def drawn_in_another_order():
    return Drawing(_two, _two_in_reverse), torch.randn(2, 4), torch.randn(5, 4)


def an_unused_draw():
    return Drawing(lambda x: [randn_like(x), x + randn_like(x)][1]), torch.randn(2, 4), torch.randn(5, 4)


def coins():
    return Drawing(lambda x: torch.bernoulli(x.sigmoid())), torch.randn(2, 4), torch.randn(5, 4)


def uniform_for_normal():
    return Drawing(lambda x: x + randn_like(x), lambda x: x + rand_like(x)), torch.randn(2, 4), torch.randn(5, 4)


def merged_draws():
    return Drawing(_two, _one_for_two), torch.randn(2, 4), torch.randn(5, 4)


def wrong_chance_of_a_rare_event():
    return (
        Drawing(lambda x: x * (torch.rand(1) > 0.02), lambda x: x * (torch.rand(1) > 0.07)),
        torch.randn(2, 4),
        torch.randn(5, 4),
    )


def wrong_when_long():
    return Drawing(lambda x: x + randn_like(x) * (2 if x.shape[0] > 8 else 1)), torch.randn(2, 4), torch.randn(5, 4)


def unpaired():
    return Drawing(_beside_dropout), torch.randn(2, 4), torch.randn(5, 4)


def unpaired_beside_a_fault():
    return Drawing(lambda x: _beside_dropout(x, 2)), torch.randn(2, 4), torch.randn(5, 4)


def normal_made_of_uniforms():
    def made(x):
        return x + (-2 * rand_like(x).clamp(min=1e-9).log()).sqrt() * (6.2831853 * rand_like(x)).cos()

    return Drawing(lambda x: x + randn_like(x), made), torch.randn(2, 4), torch.randn(5, 4)


def unpaired_of_a_wrong_shape():
    def cut(x):
        return (F.dropout(x, 0.5, training=True) + randn_like(x))[: 8 if x.shape[0] > 8 else None]

    return Drawing(cut), torch.randn(2, 4), torch.randn(5, 4)


class Wandering(nn.Module):
    def forward(self, x, state):
        state = 0.9 * state + x + randn_like(state)
        return {"level": state.tanh(), "state": state}


def wandering():
    return Wandering(), (torch.randn(2, 4), torch.randn(2, 4))
