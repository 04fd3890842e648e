"""Recurrent layers over a fixed length, step by step. TVM has none, and ONNX's LSTM has no projection."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size

MOST_STEPS = 256  # over all layers and directions, since each takes some twenty nodes


def unrolled(
    kind: str,
    input: Any,
    hx: Any,
    params: Sequence[Any],
    has_biases: Any,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> Any:
    if not isinstance(has_biases, bool):  # a packed sequence, whose arguments come one later
        raise NotImplementedError
    time, directions, initial = int(batch_first), 1 + bidirectional, hx if kind == "lstm" else [hx]
    length, runs, width = fixed_size(input, time), num_layers * directions, fixed_size(initial[-1], -1)
    if length * runs > MOST_STEPS:
        raise NotImplementedError
    count, values, finals = len(params) // runs, input, []
    for layer in range(num_layers):
        passes = []
        for backwards in range(directions):
            run = layer * directions + backwards
            of_input, of_state, *rest = params[run * count : (run + 1) * count]
            input_bias, state_bias, *projection = rest if has_biases else [None, None, *rest]
            fed, state, outputs = (
                torch.nn.functional.linear(values, of_input, input_bias),
                [part[run] for part in initial],
                {},
            )
            for at in sorted(range(length), reverse=bool(backwards)):
                recurrent = torch.nn.functional.linear(state[0], of_state, state_bias)
                state = _step(kind, fed.select(time, at), recurrent, state, width)
                if projection:
                    state[0] = torch.nn.functional.linear(state[0], projection[0])
                outputs[at] = state[0]
            passes.append(torch.stack([outputs[at] for at in range(length)], time))
            finals.append(state)
        values = torch.cat(passes, 2)
    return (values, *map(torch.stack, zip(*finals)))


def _step(kind: str, fed: Any, recurrent: Any, state: list[Any], width: int) -> list[Any]:
    if kind in ("lstm", "gru"):
        return (_lstm_step if kind == "lstm" else _gru_step)(fed, recurrent, state, width)
    return [(fed + recurrent).relu() if kind == "rnn_relu" else (fed + recurrent).tanh()]


def _lstm_step(fed: Any, recurrent: Any, state: list[Any], width: int) -> list[Any]:
    admit, keep, new, show = _gates(fed + recurrent, width, 4)
    cell = keep.sigmoid() * state[1] + admit.sigmoid() * new.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def _gru_step(fed: Any, recurrent: Any, state: list[Any], width: int) -> list[Any]:
    reset, keep = _gates((fed + recurrent).sigmoid(), width, 2)
    new = (fed[:, 2 * width :] + reset * recurrent[:, 2 * width :]).tanh()
    return [new + keep * (state[0] - new)]


def _gates(values: Any, width: int, count: int) -> list[Any]:
    return [values[:, at * width : (at + 1) * width] for at in range(count)]


EQUIVALENTS = {kind: functools.partial(unrolled, kind) for kind in ("lstm", "gru", "rnn_relu", "rnn_tanh")}
