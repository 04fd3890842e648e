"""A draw of a few numbers shows little of its distribution, so the examples run again on other noise."""

import itertools
import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.draws.copies import NoisyCopy
from harness.draws.pairing import Pairing
from harness.facts.draws import Draw
from harness.graphs.running import GraphAnswer
from harness.judge.closeness import largest_gap
from harness.judge.finding import PASS, Finding, worst
from harness.references.eager import EagerReference
from harness.references.reference import Batch, needed
from harness.runner.calls import call, workers
from harness.verify.verification import Meeting
from harness.verify.verify import verify

ENOUGH_NUMBERS, MOST_ROUNDS, SECONDS = 2048, 128, 3  # for each draw, and in eager
JUDGED = 1  # round for each output that differs, and this many more. Each may need runs to measure its rounding


class OtherNoise(Struct, frozen=True):
    reference: EagerReference
    copy: NoisyCopy
    pairing: Pairing

    def finding(self, draws: Sequence[Draw], runtime: str) -> Finding:
        """Return a pass unless some round surely fails. It may raise UnjudgedError."""
        reference, model, pairing = self.reference, self.reference.model, self.pairing
        examples, fewest = reference.examples.feeds, min(draws[number].size for number in pairing.draws)
        seeds = range(1, 1 + min(MOST_ROUNDS, ENOUGH_NUMBERS // max(1, fewest)))
        feeds, noises = [examples[seed % len(examples)] for seed in seeds], list(map(pairing.noise, seeds))
        if not seeds:
            return PASS
        outcome = model.job(
            call(workers.draws.eager_jobs.answer, model.function, reference.layout.outputs, feeds, noises, SECONDS)
        )
        rounds = {
            seed: Batch.of(reference.drawing(noise), [answer], outcome.folder)
            for seed, noise, answer in zip(seeds, noises, needed(outcome), strict=False)
            if not answer.failure
        }
        if not rounds:
            return PASS
        graph = self.copy.given(*map(pairing.starts, rounds))
        meeting = Meeting(model.session, graph, runtime, Batch.joined(list(rounds.values())))
        ran = meeting.run()
        if ran.failure:
            return replace(ran.failure, example=0)
        gaps = {seed: _gaps(meeting, at, ran.answers[at]) for at, seed in enumerate(rounds)}
        found = [PASS]
        for seed in _furthest(gaps):
            one = verify(model.session, self.copy.given(pairing.starts(seed)), rounds[seed], runtime, ()).finding
            found += [reference.examples.placed(one, seed % len(examples))] if one.status.failed else []
        return worst(found)


def _gaps(meeting: Meeting, at: int, answer: GraphAnswer) -> list[float]:
    right, actual = meeting.batch.answers[at].outputs, meeting.paired(at, answer)
    if len(right) != len(actual):
        return [math.inf]
    return [
        0 if got is None else largest_gap(wanted, got) if got.shape == wanted.shape else math.inf
        for wanted, got in zip(right, actual, strict=True)
    ]


def _furthest(gaps: dict[int, list[float]]) -> list[int]:
    """Each output's gap counts as a share of its widest, so that one of large values hides no other."""
    widest = [max(column) for column in itertools.zip_longest(*gaps.values(), fillvalue=0.0)]
    shares = {
        seed: max((1 if gap == most else gap / most for gap, most in zip(its, widest, strict=False) if gap), default=0)
        for seed, its in gaps.items()
    }
    ranked = sorted((seed for seed in shares if shares[seed]), key=lambda seed: -shares[seed])
    return ranked[: JUDGED + sum(map(bool, widest))]
