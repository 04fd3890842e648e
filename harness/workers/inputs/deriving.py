"""The jobs that make probes."""

from __future__ import annotations

import itertools
from typing import Iterator, Sequence

from harness.facts import CaseFunction, Example, Feed
from harness.facts.probes import Broadcast, Derived, Probe, Recipe, Request
from harness.workers.decisions.watching import EventKind
from harness.workers.inputs.aiming import Aim
from harness.workers.inputs.attempts import Attempt, Attempts, ProbeEnding
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.planning import Plan
from harness.workers.inputs.takes import Takes
from harness.workers.model.subject import Subject

MOST_BROADCASTS = 8  # for one group of axes


def derive(case: CaseFunction, outputs: Sequence[str], examples: Sequence[Sequence[Feed]], request: Request) -> Derived:
    """Make the blind probes, and then aim at the decisions that those left as they were."""
    attempts = Attempts(case, outputs, examples, request)
    plan = Plan(attempts)
    blind: dict[Recipe, Attempt] = {}
    for attempt in plan.attempts():
        if attempt.is_accepted and attempt not in attempts.examples:
            blind[attempt.recipe] = attempt
        if len(blind) >= request.most:
            break
    takes = Takes(attempts, plan.axes)
    takes.search()
    aim = Aim(attempts, plan.axes, takes.checks)
    found = [*aim.search(), *takes.turning]
    aimed = {attempt.recipe: attempt for attempt in _with_a_point(attempts, found) if attempt not in attempts.examples}
    # A value that Python takes may differ in every run, so the aimed probes must leave room for the others.
    chosen = {**dict(list(aimed.items())[: max(1, request.most * 2 // 3)]), **blind, **aimed}
    probes, frozen = list(chosen.values())[: request.most], takes.decisions
    if frozen:
        for attempt in probes:
            attempts.traced(attempt)
    lines = takes.lines | {
        key.line for attempt in attempts.examples for key in attempt.events if key.kind is EventKind.NUMBERS
    }
    decisions = [*aim.decisions(), *frozen]  # first, since they are read from every attempt so far
    # TVM only gets the first few, and token types are the least likely to be broadcast.
    broadcasts = sorted(_broadcasts(attempts, plan.axes), key=lambda broadcast: broadcast.is_of_flags)
    return Derived(
        probes=list(map(attempts.probe, probes)),
        decisions=decisions,
        draws=[line.decision("draws") for line in attempts.lines_that_draw()],
        accounted=sorted({line.source for line in lines}),
        has_takes=bool(frozen),
        untraced=attempts.traced(attempts.examples[0]).failure,
        turned_by_examples=[decision for attempt in attempts.examples for decision in attempts.turned(attempt)],
        movable=plan.axes.alone,
        broadcasts=broadcasts,
        example=plan.example,
        hung=[recipe for recipe, attempt in attempts.all.items() if attempt.ending is ProbeEnding.HUNG],
        unwatched=attempts.unwatched,
        cut_short=attempts.out_of_time,
    )


def _broadcasts(attempts: Attempts, axes: Axes) -> Iterator[Broadcast]:
    for resize in axes.alone:
        accepted = (one for one in map(attempts.run, axes.broadcasts(resize)) if one.is_accepted)
        for attempt in itertools.islice(accepted, MOST_BROADCASTS):
            alone = attempt.recipe.resizes[0].axes
            sides = alone, [axis for axis in resize.axes if axis not in alone]
            is_of_flags = any(all(attempts.profiles[axis.input].is_mask for axis in side) for side in sides)
            yield Broadcast(resize.axes, attempts.probe(attempt), is_of_flags)


def _with_a_point(attempts: Attempts, found: Sequence[Attempt]) -> list[Attempt]:
    """A size of 0 comes last. With an empty answer, as of an empty batch, it must be alone in turning a decision."""

    def is_vacuous(attempt: Attempt) -> bool:
        return attempt.recipe.empties and not all(all(output.shape) for output in attempt.example.outputs)

    others = [attempt for attempt in attempts.all.values() if attempt.is_accepted and not is_vacuous(attempt)]
    turned = {decision.source for attempt in others for decision in attempts.turned(attempt)}
    return [
        attempt
        for attempt in sorted(found, key=lambda attempt: attempt.recipe.empties)
        if not is_vacuous(attempt) or any(decision.source not in turned for decision in attempts.turned(attempt))
    ]


def make(
    case: CaseFunction,
    outputs: Sequence[str],
    examples: Sequence[Sequence[Feed]],
    request: Request,
    recipes: Sequence[Recipe],
    traces: bool,
) -> Sequence[Probe]:
    """Make the probes of those recipes that eager accepts. `traces` also finds the takes that they turn."""
    attempts = Attempts(case, outputs, examples, request)
    made = [attempts.run(recipe, aimed=True)._replace(recipe=recipe) for recipe in recipes]
    if traces:
        for attempt in [attempts.examples[0], *made]:
            if attempt.is_accepted:
                attempts.traced(attempt)
    return [attempts.probe(attempt) for attempt in made if attempt.is_accepted]


def answer(case: CaseFunction, outputs: Sequence[str], calls: Sequence[Sequence[Feed]]) -> Sequence[Example]:
    """Run eager on inputs that were made elsewhere, up to the first that it rejects."""
    subject, examples = Subject(case, outputs), []
    for feeds in calls:
        subject.renew()
        examples.append(subject.observed(subject.examples.read(feeds)))
        if examples[-1].failure:
            break
    return examples
