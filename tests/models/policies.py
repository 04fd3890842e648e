"""Models that return objects of torch.distributions."""

import torch
from torch import distributions as d
from torch import nn


class Policy(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.actor, self.head = nn.Linear(4, 3), head

    def forward(self, x):
        y = self.actor(x)
        return self.head(y, y.sigmoid() + 1)


class Gated(d.Normal):
    def __init__(self, loc, scale, gate):
        super().__init__(loc, scale)
        self._gate = gate


def _examples():
    return torch.randn(2, 4), torch.randn(5, 4)


def _several(y, scale):
    asked = d.Categorical(logits=y)
    return {
        "likeliest": asked.probs.max(-1).values,
        "categorical": asked,
        "one_hot": d.OneHotCategorical(probs=scale),
        "beta": d.Beta(scale, scale + 1),
        "independent": d.Independent(d.Normal(y, scale), 1),
        "squashed": d.TransformedDistribution(d.Normal(y, scale), [d.TanhTransform(), d.AffineTransform(y * 2, 2.0)]),
        "mixture": d.MixtureSameFamily(d.Categorical(logits=y), d.Normal(y, scale)),
        "own": Gated(y, scale, y.tanh()),
    }


def several():
    return Policy(_several), *_examples()


def multivariate():
    return Policy(lambda y, scale: d.MultivariateNormal(y, scale_tril=torch.eye(3) * scale[..., None])), *_examples()


def wrong_scale():
    return Policy(lambda y, scale: d.Normal(y, scale + float(torch.onnx.is_in_onnx_export()))), *_examples()
