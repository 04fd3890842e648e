"""Arithmetic where conventions differ: negative integers, halves, and mixed dtypes."""

from __future__ import annotations

import torch
from torch import nn

import harness

from ._data import PYTORCH, Case, Function, randint, randn, randomised


def _signed_pairs() -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor([-7, 7, -9, 8]), torch.tensor([2, -2, 4, 3])


@harness.case(tags=["quick"], link=PYTORCH + "78442")
def floor_divide_negative() -> Case:
    """Eager itself truncates up to torch 1.12, and floors from 1.13."""
    return Function(lambda x, y: x // y), _signed_pairs()


@harness.case(since="1.8")
def floor_divide_int_min() -> Case:
    """The quotient overflows, which x86 answers with a signal."""
    divide = Function(lambda x, y: torch.div(x, y, rounding_mode="floor"))
    return divide, (torch.tensor([-(2**31), 7]).int(), torch.tensor([-1, 2]).int())


@harness.case({"function": ["remainder", "fmod"]})
def modulo_negative(function: str) -> Case:
    return Function(getattr(torch, function)), _signed_pairs()


def true_divide_integers() -> Case:
    return Function(lambda x, y: x / y), _signed_pairs()


def shift_right_negative() -> Case:
    """torch keeps the sign, and ONNX shifts only unsigned integers."""
    return Function(lambda x: x >> 1), torch.tensor([-7, 7, -8, 1])


def round_halves() -> Case:
    return Function(torch.round), torch.tensor([-2.5, -0.5, 0.5, 1.5, 2.5, 2.6])


def uint8_image_to_float() -> Case:
    return Function(lambda pixels: (pixels - 127.5) * 0.01), randint(0, 256, 2, 3, 4).to(torch.uint8)


def log_with_epsilon() -> Case:
    return Function(lambda x: (x + 1e-9).log()), torch.tensor([0.0, 1.0])


def atan2_on_axes() -> Case:
    return Function(torch.atan2), (torch.tensor([0.0, 0.0, 1.0, -1.0, 0.0]), torch.tensor([1.0, -1.0, 0.0, -2.0, 0.0]))


@harness.case(since="1.10")
def linear_bfloat16() -> Case:
    return randomised(nn.Linear(4, 3)).to(torch.bfloat16), randn(2, 4).to(torch.bfloat16)
