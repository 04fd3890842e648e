"""GroupNorm. ONNX gained its own operator in opset 18, and changed that operator's weights in 21."""

from __future__ import annotations

from torch import nn

import harness

from ._data import Case, randn, randomised

TAGS = ["founding"]
REPORT = "https://github.com/pytorch/pytorch/issues/74680"


@harness.case(opsets=[18, 21], tags=[*TAGS, "quick"], link=REPORT)
def group_norm_64_channels() -> Case:
    return randomised(nn.GroupNorm(4, 64)), randn(1, 64, 28, 40)


@harness.case({"groups": [1, 4, 8], "affine": [True, False]}, tags=TAGS)
def group_norm(groups: int, affine: bool) -> Case:
    return randomised(nn.GroupNorm(groups, 8, affine=affine)), randn(2, 8, 5, 6) * 3 + 1


@harness.case({"rank": [2, 3, 5]}, tags=TAGS)
def group_norm_rank(rank: int) -> Case:
    return randomised(nn.GroupNorm(2, 8)), randn(*(3, 8, 5, 4, 2)[:rank])


@harness.case(opsets=[18, 21], tags=TAGS)
def group_norm_dynamic_batch() -> Case:
    """Its epsilon is large enough to show if it is dropped."""
    return randomised(nn.GroupNorm(4, 8, eps=0.1)), randn(2, 8, 5, 6), randn(5, 8, 5, 6)
