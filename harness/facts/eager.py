"""What a model did in eager, on its examples and on further calls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Example, Failure, Layout, SavedTensor


@dataclass(frozen=True)
class OtherCall:
    """A call on one of the examples that did not give that example's outputs, bit for bit."""

    example: int  # from 0
    outputs: Sequence[SavedTensor]
    failure: Failure | None


@dataclass(frozen=True)
class Reuse:
    """What came of calling one model again and again."""

    later: Sequence[OtherCall] = ()
    attributes: Sequence[str] = ()  # that the calls changed
    still_changing: bool = False  # on the last of them
    counters: Sequence[str] = ()  # that change even when one input comes twice in a row


@dataclass(frozen=True)
class WithoutGradients:
    calls: Sequence[OtherCall] = ()
    asked: bool = False  # Python code asked for the gradient mode
    death: str = ""  # how the process ended, if it did


@dataclass(frozen=True)
class Eager:
    failure: Failure | None = None
    failed_example: int | None = None  # from 1; None where the model function itself failed
    layout: Layout | None = None
    examples: Sequence[Example] = ()
    lone: str | None = None  # why a lone example got no second: "rejected", "not finite" or "unvaried"
    reuse: Reuse = Reuse()
    without_gradients: WithoutGradients = WithoutGradients()
    is_large: bool = False  # so that one run of it costs more than starting a job


@dataclass(frozen=True)
class Influence:
    """What other values in one input did to eager's answer."""

    tested: bool  # eager accepted some
    matters: bool
    is_taken: bool = False  # Python takes a value that comes from it
