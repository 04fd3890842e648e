"""Right exports that careless probes would fail, and models whose pass rests on something."""

import ctypes
import random
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from frozen import One, Two, _sequences
from torch import nn

import harness


def tied_scores():
    return One(lambda m, x: x.relu().topk(3)[1]), torch.rand(2, 8), torch.rand(3, 8)


def logarithm():
    return One(lambda m, x: x.log().amax(1)), torch.rand(2, 4) + 1, torch.rand(3, 4) + 1


def masked_mean():
    def f(m, x, y):
        weights = x.sum(-1).masked_fill(y == 0, -torch.inf).softmax(-1)
        return (m.norm(x) * weights[..., None]).sum(1)

    return Two(f, norm=nn.LayerNorm(4)), *((x, torch.ones(x.shape[:2], dtype=torch.long)) for x in _sequences())


def distinct_writes():
    return Two(lambda m, x, y: torch.zeros(8).scatter(0, y, x)), (torch.randn(3), torch.tensor([4, 0, 6]))


def multiples_of_eight():
    def f(m, x):
        return x + F.interpolate(F.max_pool2d(x, 8), scale_factor=8.0)

    return One(f), torch.randn(1, 1, 16, 24), torch.randn(2, 1, 24, 8)


def cache_and_mask():
    class Step(nn.Module):
        def forward(self, new, past, mask):
            return torch.cat([past, new], 1) * mask

    return Step(), *((torch.randn(2, n), torch.randn(2, p), torch.ones(2, n + p)) for n, p in ((2, 5), (3, 9)))


def checks_its_input():
    def f(m, x):
        assert x.isfinite().all()
        if x.shape[1] > 100:
            raise ValueError("too long")
        if m.flag > 0:
            x = x + 1
        return x.sum(1)

    return One(f, flag=torch.ones(())), *_sequences()


def checks_in_helpers_of_any_name():
    def demand(holds, message):
        if not holds:
            raise ValueError(message)

    def f(m, x):
        demand(x.shape[1] < 10**9 and len(x) > 0, "too long")
        demand(not x.isnan().any(), "NaN")
        torch._assert(x.size(0) < 10**9, "too many")
        if x.shape[1] > 10**9:
            warnings.warn("this will be slow", stacklevel=1)
        return x.sum(1)

    return One(f), *_sequences()


def slices_by_its_length():
    def f(m, x):
        half = x.shape[1] // 2
        return x[:, :half].sum(1) - x[:, half:].sum(1)

    return One(f), *_sequences()


def selects_by_value():
    def f(m, x):
        kept = x[x.sum(-1) > 0]
        return (kept / 2 if kept.shape[1] == 4 else kept).sum(0)

    return One(f), *_sequences()


def either_of_two_far_bounds():
    def f(m, x):
        return x.mean(1) if x.shape[0] > 10**9 and x.shape[1] > 10**9 else x.sum(1)

    return One(f), *_sequences()


def table_of_positions():
    def f(m, x):
        return x + m.positions(torch.arange(x.shape[1]))

    return One(f, positions=nn.Embedding(700, 4)), *_sequences()


def rarely_drawn():
    def f(m, x):
        skips = m.generator.random() < 1e-9
        return x if skips or random.random() < 1e-9 else x + 1

    return One(f, generator=np.random.default_rng(0)), torch.randn(4)


def counts_its_calls():
    def f(m, x):
        m.calls += 1
        m.last = x.tolist()
        return x if m.calls > 1000 else x + 1

    return One(f, calls=0), torch.randn(4)


def same_on_both_paths():
    def f(m, x):
        return x + x if x.sum() > 0 else x * 2

    return One(f), torch.randn(4)


def mends_nan():
    def f(m, x):
        if x.isnan().any():
            x = torch.zeros_like(x)
        return x + 1

    return One(f), torch.randn(4)


def beyond_reach():
    def f(m, x):
        return x.mean(1) if x.shape[1] < 10**9 else x.sum(1)

    return One(f), *_sequences()


@harness.case(bounds={"x.1": (1, 512), "x": (0, None)})
def bounded():
    def f(m, x):
        return x.mean(1) if x.shape[1] <= 512 and x.min() >= 0 else x.sum(1)

    return One(f), torch.rand(2, 16), torch.rand(3, 40)


def eager_dies_on_zeros():
    def f(m, x):
        if not x.any():
            ctypes.string_at(0)
        return x + 1

    return One(f), torch.randn(4)


def eager_never_returns():
    def f(m, x):
        while not x.any():
            pass
        return x + 1

    return One(f), torch.randn(4)
