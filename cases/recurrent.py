"""Recurrent layers. ONNX orders their gates and directions otherwise than torch does."""

from __future__ import annotations

from torch import nn

import harness

from ._data import Case, randn, randomised


def lstm_bidirectional() -> Case:
    return randomised(nn.LSTM(3, 4, bidirectional=True, batch_first=True)), randn(2, 3, 3)


def lstm_dynamic_length() -> Case:
    return randomised(nn.LSTM(3, 4)), randn(3, 2, 3), randn(5, 2, 3)


@harness.case(since="1.8")
def lstm_projected() -> Case:
    return randomised(nn.LSTM(3, 4, proj_size=2)), randn(2, 2, 3)


@harness.case(tags=["quick"])
def gru_with_state() -> Case:
    """torch applies the reset gate after the linear layer, which is not ONNX's default."""
    return randomised(nn.GRU(3, 4)), (randn(3, 2, 3), randn(1, 2, 4))


def rnn_relu() -> Case:
    return randomised(nn.RNN(3, 4, nonlinearity="relu")), randn(3, 2, 3)
