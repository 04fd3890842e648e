"""Reductions and scans, with the dtypes that torch promotes and ONNX does not."""

from __future__ import annotations

import torch

import harness

from ._data import ORT, PYTORCH, Case, Function, ramp, randn


@harness.case(link=PYTORCH + "77842")
def cumsum_int32() -> Case:
    return Function(lambda x: x.cumsum(0)), torch.tensor([1, 2, 3], dtype=torch.int32)


@harness.case(link=ORT + "13681")
def cumsum_bool() -> Case:
    return Function(lambda x: (x > 0).cumsum(0)), ramp(6) - 3


@harness.case(link=PYTORCH + "55151", auto_axes=True)
def mean_by_len() -> Case:
    """With its axis named, as in every other case, dynamo gets this right."""
    return Function(lambda x: x.sum(0) / len(x)), ramp(2, 3), ramp(5, 3)


@harness.case(tags=["quick"])
def masked_mean() -> Case:
    """How sentence embeddings pool their tokens."""
    pool = Function(lambda x, mask: (x * mask[..., None].float()).sum(1) / mask.sum(1, keepdim=True).float())
    return pool, (randn(2, 3, 4), torch.tensor([[True, True, False], [True, False, False]]))


def std_unbiased() -> Case:
    return Function(lambda x: x.std((0, 2))), randn(2, 3, 4) + 10, randn(5, 3, 4) + 10


def logsumexp_large() -> Case:
    """exp(200) is beyond float32, so the maximum must be taken out first."""
    return Function(lambda x: x.logsumexp(1)), randn(3, 4) + 200


def max_with_nan() -> Case:
    return Function(lambda x: x.max(1)[0]), torch.tensor([[1.0, float("nan"), 2.0], [3.0, 5.0, 4.0]])


def any_along_axis() -> Case:
    return Function(lambda x: (x > 1).any(1)), randn(5, 3)
