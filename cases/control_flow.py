"""Python that depends on a value or a size. The second example takes the other way."""

from __future__ import annotations

import torch

import harness

from ._data import Case, Function, ramp


@harness.case(link="https://github.com/onnx/onnx/issues/2963")
def item_as_factor() -> Case:
    return Function(lambda x, k: x * k.item()), (ramp(3), torch.tensor(2.0)), (ramp(3), torch.tensor(5.0))


@harness.case(tags=["quick"])
def python_if_on_value() -> Case:
    return Function(lambda x: x * 2 if x.sum() > 0 else x - 1), ramp(3), -ramp(3)


def python_loop_over_rows() -> Case:
    return Function(lambda x: torch.stack([x[row] * 2 for row in range(x.shape[0])]).sum(0)), ramp(2, 3), ramp(4, 3)


@harness.case(since="2.2")
def cond_on_value() -> Case:
    return Function(lambda x: torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: x - 1, (x,))), ramp(3), -ramp(3)


@harness.case(since="1.8")
def scripted_loop() -> Case:
    """Compiled while tracing, which is how TorchScript keeps a loop."""

    def decayed_sum(x: torch.Tensor) -> torch.Tensor:
        total = x[0]
        for row in range(1, x.size(0)):
            total = total * 0.5 + x[row]
        return total

    return Function(torch.jit.script_if_tracing(decayed_sum)), ramp(2, 3), ramp(4, 3)
