"""The records of task metrics: what is asked for, and what was measured."""

from msgspec import Struct

from harness.results.vocabulary import Word

HIGHEST_SNR = 200.0  # in dB, for answers that are the same. JSON has no infinity


class Metric(Word):
    """A figure of one output on one input. Higher is better."""

    SNR = "snr"  # the signal-to-noise ratio, in dB
    COSINE = "cosine"  # the lowest similarity of a row along the last axis
    TOP1 = "top1"  # the share of such rows whose largest element is the same one
    MATCHED = "matched"  # the share of rows that have a partner, in any order


class Minimum(Struct, frozen=True):
    metric: Metric
    value: float
    output: str | None = None  # None for every output that the metric suits

    @property
    def flag(self) -> str:
        value = f"{self.value:.12g}" if self.output is None else f"{self.output}={self.value:.12g}"
        return f"--min-{self.metric}={value}"


class Channels(Struct, frozen=True, kw_only=True):
    """Channels of one output that have a scale of their own, and more noise than the output as a whole."""

    axis: int
    runs: tuple[tuple[int, int], ...]  # the first and last index of each run of neighbours, up to 32 runs
    whole_snr: float  # of all channels together


class Loss(Struct, frozen=True, kw_only=True):
    """How far one output is from the right one. A figure is None where it was not measured."""

    output: str
    snr: float
    largest_error: float
    top1: float | None
    channels: Channels | None = None  # those that `snr` is of, if not all
    cosine: float | None = None
    matched: float | None = None

    def figure(self, metric: Metric) -> float | None:
        found: float | None = getattr(self, metric.value)
        return found
