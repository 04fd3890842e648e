"""LSTM and GRU over a fixed length, step by step. TVM has neither, and ONNX's LSTM has no projection."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from harness.workers import Json
from harness.workers.repair.rules.shapes import fixed_size

MOST_STEPS = 256  # over all layers and directions, since each takes some twenty nodes


def unrolled(call: Json, given: Json) -> Any:
    if "batch_sizes" in given:
        raise NotImplementedError
    described, time, directions = call["arguments"], int(given["batch_first"]), 1 + given["bidirectional"]
    length, runs = fixed_size(call, described["input"], time), given["num_layers"] * directions
    if length * runs > MOST_STEPS:
        raise NotImplementedError
    is_lstm = call["operator"] == "lstm"
    step, initial = (_lstm_step, given["hx"]) if is_lstm else (_gru_step, [given["hx"]])
    width = fixed_size(call, described["params"][0], 0) // (4 if is_lstm else 3)
    count, values, finals = len(given["params"]) // runs, given["input"], []
    for layer in range(given["num_layers"]):
        passes = []
        for backwards in range(directions):
            run = layer * directions + backwards
            of_input, of_state, *rest = given["params"][run * count : (run + 1) * count]
            input_bias, state_bias, *projection = rest if given["has_biases"] else [None, None, *rest]
            fed, state, outputs = functional.linear(values, of_input, input_bias), [part[run] for part in initial], {}
            for at in sorted(range(length), reverse=bool(backwards)):
                state = step(fed.select(time, at), functional.linear(state[0], of_state, state_bias), state, width)
                if projection:
                    state[0] = functional.linear(state[0], projection[0])
                outputs[at] = state[0]
            passes.append(torch.stack([outputs[at] for at in range(length)], time))
            finals.append(state)
        values = torch.cat(passes, 2)
    return (values, *map(torch.stack, zip(*finals)))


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


RULES = dict.fromkeys(["lstm", "gru"], unrolled)
