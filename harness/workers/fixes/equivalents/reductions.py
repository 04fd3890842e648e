"""Sums, norms and distances, of which an exporter drops an argument or a step."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import torch

from harness.workers.fixes.equivalents.sizes import size_of


def cumsum(input: Any, dim: int, dtype: Any = None) -> Any:
    """torch adds up integers and booleans in int64."""
    if dtype is None and (input.is_floating_point() or input.is_complex()):
        raise NotImplementedError
    return input.to(dtype or torch.int64).cumsum(dim)


def any_or_all(operator: str, input: Any, *arguments: Any, **keywords: Any) -> Any:
    if input.dtype in (torch.bool, torch.uint8):
        raise NotImplementedError
    return getattr(input != 0, operator)(*arguments, **keywords)


def logcumsumexp(input: Any, dim: int) -> Any:
    """Each element gets a logsumexp of its own, over those up to it. That takes the square of the axis in memory."""
    values, places = input.transpose(dim, -1).unsqueeze(-2), torch.arange(size_of(input, dim))
    return torch.where(places <= places[:, None], values, -torch.inf).logsumexp(-1).transpose(dim, -1)


def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    """`eps` bounds each of the norms, and not their product."""
    x1, x2 = (
        side / (side * side).sum(dim, keepdim=True).sqrt().clamp(min=eps) for side in torch.broadcast_tensors(x1, x2)
    )
    return (x1 * x2).sum(dim)


def pairwise_distance(x1: Any, x2: Any, p: float = 2, eps: float = 1e-6, keepdim: bool = False) -> Any:
    return _norm(x1 - x2 + eps, p, keepdim)


def cdist(x1: Any, x2: Any, p: float = 2, compute_mode: int | None = None) -> Any:
    return _norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, keepdim=False)


def _norm(values: Any, p: float, keepdim: bool) -> Any:
    if not 0 < p < torch.inf:
        raise NotImplementedError
    return values.abs().pow(p).sum(-1, keepdim).pow(1 / p)


def rms_norm(input: Any, normalized_shape: Sequence[int], weight: Any = None, eps: float | None = None) -> Any:
    mean = (input * input).mean(list(range(input.dim() - len(normalized_shape), input.dim())), keepdim=True)
    values = input / (mean + (torch.finfo(input.dtype).eps if eps is None else eps)).sqrt()
    return values if weight is None else values * weight


def batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Any:
    """Normalise by the batch's own statistics, where that is asked for."""
    if not training:
        raise NotImplementedError
    axes, along = [0, *range(2, input.dim())], (slice(None), *[None] * (input.dim() - 2))
    centred = input - input.mean(axes, keepdim=True)
    values = centred / ((centred * centred).mean(axes, keepdim=True) + eps).sqrt()
    values = values if weight is None else values * weight[along]
    return values if bias is None else values + bias[along]


def softmax_in_dtype(operator: str, input: Any, dim: int | None, dtype: Any = None, _stacklevel: int = 3) -> Any:
    """Cast before the softmax, as eager does. The exporters cast its result."""
    if dim is None or not isinstance(dtype, torch.dtype):
        raise NotImplementedError
    return getattr(input.to(dtype), operator)(dim)


EQUIVALENTS: dict[str, Any] = {
    **{name: functools.partial(softmax_in_dtype, name) for name in ("softmax", "log_softmax")},
    **{name: functools.partial(any_or_all, name) for name in ("any", "all")},
    **{function.__name__: function for function in (cumsum, logcumsumexp, cosine_similarity, pairwise_distance, cdist)},
    "rms_norm": rms_norm,
    "batch_norm": batch_norm,
}
