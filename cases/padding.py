"""Padding. torch lists the last axis first, and ONNX lists all the starts first."""

from __future__ import annotations

from torch.nn import functional as F

import harness

from ._data import Case, Function, ramp


@harness.case({"mode": ["reflect", "replicate", "circular"]})
def pad_uneven(mode: str) -> Case:
    return Function(lambda x: F.pad(x, (1, 2, 3, 0), mode)), ramp(1, 2, 4, 5)


@harness.case(tags=["quick"])
def pad_negative() -> Case:
    """A negative amount crops."""
    return Function(lambda x: F.pad(x, (-1, 2, 1, -2), value=-1.5)), ramp(2, 4, 5)


def pad_to_multiple() -> Case:
    return Function(lambda x: F.pad(x, (0, -x.shape[1] % 4))), ramp(2, 5), ramp(2, 10)
