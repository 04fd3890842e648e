"""Indexing, scattering, and writing in place, which ONNX has no way to say."""

from __future__ import annotations

from typing import Any

import torch

import harness

from ._data import PYTORCH, Case, Function, ramp, randint, randn


@harness.case(tags=["quick"])
def index_split_axes() -> Case:
    """Two index tensors with a slice between them put their axis first. Negative indices count from the end."""
    return Function(lambda x, i, j: x[i, :, j]), (ramp(3, 4, 5), torch.tensor([0, -1]), torch.tensor([-2, 1]))


def index_by_mask() -> Case:
    return Function(lambda x: x[x > 0]), randn(3, 4), randn(3, 4)


@harness.case(since="1.5")
def gather_smaller_index() -> Case:
    return Function(lambda x, index: x.gather(1, index)), (ramp(3, 4), randint(0, 4, 2, 3))


def roll_past_the_end() -> Case:
    return Function(lambda x: x.roll((7, -1), (1, 0))), ramp(3, 5)


@harness.case(link=PYTORCH + "61034")
def index_put_accumulate() -> Case:
    model = Function(lambda x, index, values: x.index_put((index,), values, accumulate=True))
    return model, (ramp(4), torch.tensor([1, 1, 3]), ramp(3) * 10)


def scatter_add_repeated() -> Case:
    model = Function(lambda x, index, values: x.scatter_add(0, index, values))
    return model, (ramp(4), torch.tensor([1, 1, 3]), ramp(3) * 10)


@harness.case([{"reduce": "mean", "include_self": True}, {"reduce": "amax", "include_self": False}], since="1.12")
def scatter_reduce(**options: Any) -> Case:
    model = Function(lambda x, index, values: x.scatter_reduce(0, index, values, **options))
    return model, (ramp(4) * 15, torch.tensor([1, 1, 3]), ramp(3) * 10)


@harness.case(link=PYTORCH + "95050")
def fill_through_view() -> Case:
    def fill(x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        y = x * 2
        y.view(2, 2).masked_fill_(mask, -9.0)
        return y

    return Function(fill), (ramp(4), torch.tensor([[True, False], [False, True]]))


@harness.case(link=PYTORCH + "110056")
def empty_slice_assignment() -> Case:
    def blank_middle(x: torch.Tensor) -> torch.Tensor:
        y = x.clone()
        y[:, 1:-1] = 5.0
        return y

    return Function(blank_middle), ramp(3, 2)


def cache_update() -> Case:
    """How a decoder writes a step into its key cache."""
    model = Function(lambda cache, position, step: cache.index_copy(1, position, step))
    return (model, *((randn(2, 6, 4), torch.tensor([position]), randn(2, 1, 4)) for position in (1, 4)))
