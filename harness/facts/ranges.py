"""What the float32 copy of a float16 graph measures."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Sequence


class Quantity(enum.Enum):
    RESULT = "result"
    SUM = "sum"  # a whole sum, which no order of adding avoids
    SQUARES = "sum of squares"
    POWERS = "sum of powers"
    EXPONENTIALS = "sum of exponentials"
    PARTIAL_SUM = "partial sum"  # in the order of the indices
    PARTIAL_PRODUCT = "partial product"
    RESIDUAL = "sum of the input and the skip"


@dataclass(frozen=True)
class Watched:
    """One number of the copy's output: the largest size that this quantity has anywhere in the node."""

    node: str  # as a phrase
    operator: str  # empty for an input of the graph
    quantity_name: str
    name: str = ""  # of the node
    readers: Sequence[str] = ()  # the names of the nodes that read a result

    @property
    def quantity(self) -> Quantity:
        return Quantity[self.quantity_name]
