"""The record of what a data set showed: real inputs, a recording, or the inputs that `compare` draws."""

from msgspec import Struct

from harness.results.metrics import Metric


class Distribution(Struct, frozen=True, kw_only=True):
    """One figure of one output, over all inputs."""

    output: str
    metric: Metric
    minimum: float | None  # that was asked for
    lowest: float
    fifth: float  # percentile
    median: float
    highest: float
    bins: tuple[int, ...]  # how many inputs fall in each equal step from the lowest to the highest


class WorstInput(Struct, frozen=True, kw_only=True):
    name: str
    detail: str
    file: str = ""  # a copy that --inputs takes, within the folder of the results. Empty where nothing is written


class DataSummary(Struct, frozen=True, kw_only=True):
    source: str  # as the user gave it. Empty for drawn inputs
    count: int
    met: int  # that passed
    unjudged: int  # that are inconclusive
    sizes: dict[str, tuple[tuple[int, int], ...]]  # for each axis of each input, the least and the most
    distributions: tuple[Distribution, ...]
    worst: tuple[WorstInput, ...]
