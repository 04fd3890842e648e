"""Activations, on values that reach both tails."""

from __future__ import annotations

import torch
from torch import nn

import harness

from ._data import ORT, TVM, Case, Function, ramp, randn, randomised


@harness.case({"approximate": ["none", "tanh"]}, since="1.12")
def gelu(approximate: str) -> Case:
    return nn.GELU(approximate), randn(3, 8) * 3


@harness.case(tags=["quick"], since="1.6")
def hardswish() -> Case:
    return nn.Hardswish(), randn(3, 8) * 3


def softplus_threshold() -> Case:
    """Above the threshold, torch returns the input as it is."""
    return nn.Softplus(beta=2, threshold=3), randn(3, 8) * 3


def log_sigmoid_far_left() -> Case:
    """The sigmoid of -200 is 0 in float32, though its logarithm is not out of range."""
    return nn.LogSigmoid(), torch.tensor([-200.0, -30.0, -1.0, 2.0])


def prelu_per_channel() -> Case:
    """With all axes of one size, a slope that is broadcast along the wrong one still fits."""
    return randomised(nn.PReLU(3)), randn(3, 3, 3)


def softmax_middle_axis() -> Case:
    """Before opset 13, ONNX's Softmax takes the axis together with all that follow."""
    return nn.Softmax(1), randn(2, 3, 4) * 3


@harness.case(link=TVM + "19572")
def relu_of_nan() -> Case:
    return nn.ReLU(), torch.tensor([float("nan"), -1.0, 2.0])


@harness.case(link=ORT + "11836")
def relu_then_clamp_double() -> Case:
    return Function(lambda x: x.relu().clamp(-2.0, 2.0)), (ramp(6) - 3).double()
