"""Sparing a large model the runs with noise that could not change a verdict.

Only an answer that is not plainly close needs them, and only until they explain it. So they are made for those inputs
alone, a few inputs to a job and on all cores, and the next runtime's answer starts from the runs that there are. They
are the first of the usual runs. What they leave in doubt is judged on all of those, as for any model.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait

from harness.facts import Feed
from harness.facts.noise import Doubt, Noise
from harness.judge.arrays import Array, arrays
from harness.judge.compare import Answer, Movement
from harness.judge.finding import PASS
from harness.judge.metrics import is_covered
from harness.judge.tolerance import PRECISIONS, SPREADS
from harness.judge.values import compare_values
from harness.references.reference import Batch, Gathered
from harness.runner.session import Session

MOST_RUNS = 8
MOST_INPUTS = 4  # in one job
_READABLE = ("float16", "float32", "float64")


@contextlib.contextmanager
def settling(
    session: Session, batch: Batch, actual: Sequence[Sequence[Array | None] | None]
) -> Iterator[Callable[[int], None]]:
    """Start the runs for a runtime's answers to a batch. Give a function that waits for those on one input."""
    if not any(batch.gathered) or batch.reference.tolerance:
        yield lambda at: None
        return
    with session.turns.at(id(batch.reference)):  # another exporter's answers will mostly need no further run
        doubts = [
            (at, gathered, doubt)
            for at, (answer, gathered, outputs) in enumerate(zip(batch.answers, batch.gathered, actual, strict=True))
            if gathered and outputs and (doubt := _doubt(answer, gathered, outputs))
        ]
        size, jobs = max(1, min(MOST_INPUTS, len(doubts) // session.settings.jobs)), dict[int, Future[None]]()
        for _, alike in itertools.groupby(doubts, lambda one: one[1].reference):
            while some := list(itertools.islice(alike, size)):
                places, gathered_on, their_doubts = zip(*some, strict=True)
                jobs.update(dict.fromkeys(places, session.helpers.submit(_gather, gathered_on, their_doubts)))
        try:
            yield lambda at: jobs[at].result() if at in jobs else None
        finally:
            for job in jobs.values():
                job.cancel()
        wait([job for job in jobs.values() if not job.cancelled()])


def _doubt(answer: Answer, gathered: Gathered, outputs: Sequence[Array | None]) -> Doubt | None:
    if len(outputs) != len(answer.outputs) or answer.repeat is not None or gathered.runs >= MOST_RUNS:
        return None
    spreads = gathered.movement.spreads if gathered.movement else [None] * len(outputs)
    in_doubt: list[Feed | None] = []
    for at, (wanted, got, spread) in enumerate(zip(answer.outputs, outputs, spreads, strict=True)):
        is_usual = answer.rule.of(at).precision is None and not is_covered(answer.rule, at) and at not in answer.random
        if got and is_usual and (got.shape, got.dtype) == (wanted.shape, wanted.dtype) and got.dtype in _READABLE:
            in_doubt.append(None if compare_values(wanted, got, rounding=spread) == PASS else got.feed)
        else:
            in_doubt.append(None)
    if not any(in_doubt):
        return None
    relative = [PRECISIONS[feed.dtype].relative if feed else 0.0 for feed in in_doubt]
    so_far = [spread.feed for spread in spreads if spread]
    return Doubt(tuple(in_doubt), tuple(relative), SPREADS, tuple(so_far), gathered.runs)


def _gather(inputs: Sequence[Gathered], doubts: Sequence[Doubt]) -> None:
    """A job that fails leaves its inputs to the usual runs. So does a quantised model, for the sake of its steps."""
    outcome = inputs[0].reference.measure([one.feeds for one in inputs], Noise(MOST_RUNS, doubts=doubts), None)
    for gathered, spread in zip(inputs, outcome.value or (), strict=False):
        if spread.runs and not spread.step:
            gathered.movement = Movement(arrays(spread.spreads, outcome.folder), spread.reshaped)
            gathered.runs = spread.runs
