"""The record of a stream in which the graph and its reference each ran on their own state."""

from msgspec import Struct

LARGEST_ERROR = 1e6  # which also stands for a NaN, an infinity or another shape. JSON has no infinity


class Growth(Struct, frozen=True, kw_only=True):
    """How the error of one output grew. An error is a share of the output's size."""

    output: str
    errors: tuple[float, ...]  # one for each passage
    limit: float | None  # None where a tolerance or a metric was given in its place
    unjudged: bool = False  # rounding alone takes the reference as far from itself


class Drift(Struct, frozen=True, kw_only=True):
    state: tuple[str, ...]  # each as INPUT=OUTPUT
    steps: int
    source: str  # of the frames, as the user gave it. Empty where the harness made them
    ends: tuple[int, ...]  # the last step of each passage
    growth: tuple[Growth, ...]  # of up to 8 outputs, the worst first
