"""Sorting and searching. Values tie only where torch says which one wins."""

from __future__ import annotations

import torch

import harness

from ._data import Case, Function, randint, randn


def sort_descending() -> Case:
    return Function(lambda x: tuple(x.sort(0, descending=True))), randn(5, 3), randn(8, 3)


@harness.case(tags=["quick"])
def topk_smallest() -> Case:
    return Function(lambda x: tuple(x.topk(2, largest=False))), randn(3, 6)


@harness.case(since="1.7")
def argmax_ties() -> Case:
    """The first of equal maxima wins."""
    return Function(lambda x: x.argmax(1)), torch.tensor([[1, 3, 3, 0], [2, 2, 2, 2]])


def median_even_count() -> Case:
    """torch gives the lower of the two middle values."""
    return Function(lambda x: x.median(1)[0]), randn(3, 4)


def unique_inverse() -> Case:
    return Function(lambda x: torch.unique(x, return_inverse=True)), randint(0, 4, 2, 4), randint(0, 9, 2, 4)


@harness.case(since="1.6")
def bucketize_on_edges() -> Case:
    model = Function(lambda x, edges: torch.bucketize(x, edges, right=True))
    return model, (torch.tensor([-1, 2, 3, 5, 9]), torch.tensor([2, 5, 7]))
