"""The jobs that find a model's draws, and that call it on other noise."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from typing import Any, Iterator, Sequence

from harness.facts import CaseFunction, Example, Feed
from harness.facts.draws import Draw, SharedNoise
from harness.workers.decisions import chance
from harness.workers.draws import in_eager
from harness.workers.model import eager
from harness.workers.model.subject import Subject

TRIES = 4  # with other noise in one draw, to see whether it matters


def survey(case: CaseFunction, examples: Sequence[Sequence[Feed]], nodes: int) -> Sequence[Draw]:
    """Return torch's draws on the first example, in order, and then Python's. It is empty if they cannot be seen.

    Only where there are more than the graph has `nodes` is it found out which of them matter.
    """
    subject = Subject(case)
    given = [subject.examples.read(example) for example in examples]
    draws: list[Draw] = []

    @contextlib.contextmanager
    def recording(_: object) -> Iterator[None]:
        with in_eager.drawing(SharedNoise()) as seen:
            yield
        draws.extend(seen)

    subject.renew()
    if subject.observed(given[0], within=recording).failure:
        return []
    if 0 < nodes < len(draws):
        usual = [_outputs(subject, values, SharedNoise()) for values in given]
        for number, draw in enumerate(draws):
            tries = ((at, _other_at(number, seed)) for seed in range(1, 1 + TRIES) for at in range(len(given)))
            if draw.kind and all(_outputs(subject, given[at], noise) == usual[at] for at, noise in tries):
                draws[number] = replace(draw, matters=False)
    in_python = [line.decision("") for line in chance.lines_that_draw(subject, given[0])]
    return [*draws, *(Draw("", None, 0, line.source, line.code) for line in in_python)]


def answer(
    case: CaseFunction,
    outputs: Sequence[str],
    examples: Sequence[Sequence[Feed]],
    noises: Sequence[SharedNoise],
    seconds: float | None = None,
) -> Sequence[Example]:
    """Call the model on each example with the noise beside it. After `seconds`, the rest are left out."""
    subject, answers = Subject(case, outputs), []
    started = time.monotonic()
    for example, noise in zip(examples, noises):
        subject.renew()
        subject.noise, values = noise, subject.examples.read(example)
        found = subject.observed(values)
        subject.renew()
        answers.append(eager.with_repeats(subject, values, found) if found.drew and seconds is None else found)
        if seconds is not None and time.monotonic() - started > seconds:
            break
    return answers


def _other_at(number: int, seed: int) -> SharedNoise:
    return SharedNoise(starts=[*map(SharedNoise().start, range(number)), SharedNoise(seed).start(number)])


def _outputs(subject: Subject, values: Sequence[Any], noise: SharedNoise) -> object:
    subject.renew()
    return subject.observed(values, within=lambda _: in_eager.drawing(noise)).outputs
