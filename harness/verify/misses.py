"""Which misses of a metric are excused: a share of the user's inputs, and other inputs that are about as exact.

A metric such as top-1 fails now and then on a right file, where two values nearly tie. A wrong branch also fails only
now and then, so the share alone cannot excuse an input that is not part of it. Its noise tells the two apart.
"""

import math
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from harness.graphs.running import GraphAnswers
from harness.judge.finding import Finding, JudgedShare, Kind, worst
from harness.results.vocabulary import Stage
from harness.verify.verification import InputResult, Meeting, Verification

MARGIN = 10  # dB, that such an input may be noisier than the noisiest of the user's that is no miss


class Excusing(Struct, frozen=True):
    """A check that excuses a loss on an output, down to a ratio for each."""

    floors: Mapping[str, float]

    @classmethod
    def like(cls, results: Iterable[InputResult]) -> "Excusing":
        floors: dict[str, float] = {}
        for finding in (finding for result in results for finding in result.by_output):
            if finding.loss and finding.kind in (Kind.LOSS_ACCEPTED, Kind.LOSS_UNJUDGED):
                floors[finding.output] = min(floors.get(finding.output, math.inf), finding.loss.snr - MARGIN)
        return cls(floors)

    def excuses(self, finding: Finding) -> bool:
        return finding.loss is not None and finding.loss.snr >= self.floors.get(finding.output, math.inf)

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        def is_excused(finding: Finding) -> bool:
            return finding.kind in (Kind.LOSS_TOO_HIGH, Kind.LOSS_UNJUDGED) and self.excuses(finding)

        return so_far.with_results([_excused(result, is_excused) for result in so_far.results])


class ShareOfExamples(Struct, frozen=True):
    """Excuse the examples' misses if enough examples meet the metrics, or if real inputs are going to decide."""

    min_share: float
    has_real_inputs: bool

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        misses = [result.finding for result in so_far.results if result.finding.kind is Kind.LOSS_TOO_HIGH]
        if not misses:
            return so_far
        rest = so_far.with_results(
            [_excused(one, lambda found: found.kind is Kind.LOSS_TOO_HIGH) for one in so_far.results]
        )
        if self.has_real_inputs:
            return rest
        return rest.with_finding(
            share_of(len(so_far.results) - len(misses), len(so_far.results), self.min_share, worst(misses))
        )


def share_of(met: int, count: int, min_share: float, worst_miss: Finding) -> Finding:
    if met >= round(min_share * count, 9):
        return JudgedShare(Kind.SHARE_MET, met=met, count=count, min_share=min_share, worst_miss=worst_miss)
    return JudgedShare(
        Kind.SHARE_TOO_LOW,
        Stage.COMPARE,
        example=worst_miss.example,
        loss=worst_miss.loss,
        met=met,
        count=count,
        min_share=min_share,
        worst_miss=worst_miss,
    )


def _excused(result: InputResult, is_excused: Callable[[Finding], bool]) -> InputResult:
    """What an earlier check found on the input as a whole stays."""
    if not any(map(is_excused, result.by_output)):
        return result
    findings = [
        replace(one, kind=Kind.LOSS_EXCUSED, stage=None) if is_excused(one) else one for one in result.by_output
    ]
    excused = result.with_findings(findings)
    return (
        excused
        if result.finding in result.by_output
        else replace(excused, finding=worst([result.finding, excused.finding]))
    )
