"""The jobs that run a model in plain PyTorch: its answers, and what a single call would not show."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import time
from dataclasses import replace
from typing import Any, Iterator, Sequence

import torch

from harness.facts import CaseFunction, Example, Feed, NamedBound, SavedTensor
from harness.facts.eager import Eager, Influence, OtherCall, Reuse, WithoutGradients
from harness.workers.decisions.watching import EventKind, Watch
from harness.workers.inputs import variations
from harness.workers.model import functions, state
from harness.workers.model.subject import Subject, is_float
from harness.workers.process import failures, jobs

MOST_REPEATS = 12  # a coin gives one face that often once in 4,000 tries
MOST_CALLS = 16  # of a model that goes on changing, to see whether its answer ever does
LARGE = 1 << 20  # elements in the weights and the inputs, from which one run costs more than starting a job
Values = Sequence[Any]  # the graph inputs of one example


class NoOutputError(functions.WrongModelError):
    """The model returns nothing that a graph could."""


def observe(case: CaseFunction, gradient_mode: bool, bounds: Sequence[NamedBound]) -> Eager:
    """Record each example's inputs and outputs, and whatever else eager gave for them on other calls."""
    try:
        subject = Subject(case)
    except Exception as error:
        return Eager(failures.observed(error))
    given = [subject.examples.values(index) for index in range(len(subject.examples))]
    examples, started = [], time.monotonic()
    for number, values in enumerate(given, 1):
        subject.saved(values)  # which refuses an input that cannot be carried, before the model meets it
        example = _answer(subject, values)
        if example.failure:
            return Eager(example.failure, failed_example=number)
        examples.append(example)
        subject.order = examples[0].accesses
    if not examples[0].outputs:
        text = f"{case.function}'s model returns no tensor, so there is nothing to compare"
        return Eager(failures.observed(NoOutputError(text)))
    seconds = int(30 + 20 * (time.monotonic() - started))
    lone = _add_derived(subject, given, examples, seconds, bounds) if case.gets_second_example else None
    layout = subject.examples.layout(subject.model, examples[0])
    is_large = subject.weights + sum(torch.Size(tensor.shape).numel() for tensor in examples[0].inputs) > LARGE
    # A second build also shows weights that the seeds do not settle.
    del subject
    try:
        subject = Subject(case, layout.outputs)
    except Exception as error:
        return Eager(failures.observed(error))
    examples = [with_repeats(subject, values, example) for values, example in zip(given, examples)]
    found = Eager(layout=layout, examples=examples, lone=lone, is_large=is_large)
    if case.gradients:  # a step of training is meant to change the model
        return found
    found = replace(found, reuse=jobs.value_of(subject.untouched(lambda: _reuse(subject, given, examples))))
    if case.gets_second_example and not found.reuse.later:
        loud = subject.untouched(lambda: _after_large_values(subject, given[0], examples[0], bounds), seconds).value
        found = replace(found, reuse=loud or found.reuse)
    if not gradient_mode:
        return found
    other_mode = subject.untouched(lambda: _without_gradients(subject, given, examples))
    if other_mode.end == "crash":
        return replace(found, without_gradients=WithoutGradients(death=other_mode.reply["detail"]))
    return replace(found, without_gradients=jobs.value_of(other_mode))


def influence(
    case: CaseFunction, examples: Sequence[Sequence[Feed]], position: int, bounds: Sequence[NamedBound]
) -> Influence:
    """Find out whether eager's answer depends on the values of one input."""
    subject, accepted = Subject(case), False
    name = list(subject.examples.inputs.values())[position]
    for example in examples:
        values = subject.examples.read(example)
        plain = subject.optional(values)
        if plain:
            for varied in variations.other_values(values[position], values):
                other = variations.within(bounds, name, varied, values[position])
                if subject.saved([other]) == subject.saved([values[position]]):
                    continue
                run = subject.optional([*values[:position], other, *values[position + 1 :]])
                if plain and run and run.outputs != plain.outputs:
                    return Influence(tested=True, matters=True)
                accepted |= bool(run)
    is_taken = subject.untouched(lambda: _is_taken(subject, subject.examples.read(examples[0]), position)).value
    return Influence(tested=accepted, matters=False, is_taken=bool(is_taken))


def _is_taken(subject: Subject, values: Values, position: int) -> bool:
    watch = Watch(math.inf, allows_nan=True)
    subject.observed(values, within=lambda given: watch.over([given[position]]))
    return any(key.kind is EventKind.TAKEN and event.from_inputs for key, event in watch.events.items())


def _answer(subject: Subject, values: Values, seed: int = 0) -> Example:
    return jobs.value_of(subject.untouched(lambda: subject.observed(values, seed)))


def _add_derived(
    subject: Subject, given: list[list[Any]], examples: list[Example], seconds: int, bounds: Sequence[NamedBound]
) -> str | None:
    """Add an example with other values where those given cannot show one that was baked in, or return why not."""
    if len(given) > 1 and not any(all(map(variations.is_zero, column)) for column in zip(*given)):
        return None
    first, why = examples[0], "unvaried"
    for varied in variations.second_examples(given[0]):
        triples = zip(subject.examples.inputs.values(), varied, given[0])
        values = [variations.within(bounds, name, value, own) for name, value, own in triples]
        if subject.saved(values) == tuple(first.inputs):
            continue
        run = subject.optional(values, seconds)
        if run and run.non_finite <= first.non_finite:
            given.append(values)
            examples.append(replace(run, derived=True))
            return None
        why = "not finite" if run else "rejected"
    return why if len(given) == 1 and first.inputs else None


def with_repeats(subject: Subject, values: Values, example: Example) -> Example:
    """Find the outputs that eager gives otherwise on a repeat, and those that it hardly ever gives twice."""
    first, runs = example.outputs, []
    for seed in range(1, 1 + MOST_REPEATS):
        again = _answer(subject, values, seed).outputs
        if len(again) != len(first):
            return replace(example, repeat=again)
        runs.append(again)
        counts = [collections.Counter(run[at] for run in runs) for at in range(len(first))]
        if (again == first and not example.drew) or min(map(len, counts), default=4) >= 4:
            break
    varies = [at for at, count in enumerate(counts) if max(count.values()) * 3 <= len(runs) * 2]
    return replace(example, repeat=repeat_among(first, runs), varies=varies)


def repeat_among(first: Sequence[SavedTensor], runs: Sequence[Sequence[SavedTensor]]) -> Sequence[SavedTensor] | None:
    """Return for each output one that differs from the first, in its shape if any does. None if none differs."""
    for run in runs:
        if len(run) != len(first):
            return run
    repeat = tuple(
        max([old, *(run[at] for run in runs)], key=lambda new: (new.shape != old.shape, new != old))
        for at, old in enumerate(first)
    )
    return None if repeat == tuple(first) else repeat


def _reuse(subject: Subject, given: Sequence[Values], examples: Sequence[Example]) -> Reuse:
    """Call one model again and again, as a program does: on each example, and then on the first once more."""
    snapshots, later = [state.snapshot(subject.model)], []
    for number, index in zip(range(1, 1 + max(MOST_CALLS, len(given) + 1)), itertools.cycle(range(len(given)))):
        run = subject.observed(given[index])
        snapshots.append(state.snapshot(subject.model))
        if number > 1 and run.outputs != examples[index].outputs:
            later.append(OtherCall(index, run.outputs, run.failure))
        if number > len(given) and snapshots[-1] == snapshots[-2]:
            break
    # A table that is cached once is not to blame while a counter goes on changing.
    changes = [state.changed(*pair) for pair in zip(snapshots, snapshots[1:])]
    counters = []
    if changes[-1]:  # what merely remembers the last input stays as it is when that input comes again
        subject.observed(given[index])
        counters = state.changed(snapshots[-1], state.snapshot(subject.model))
    return Reuse(later, changes[-1] or list(dict.fromkeys(itertools.chain(*changes))), bool(changes[-1]), counters)


def _after_large_values(
    subject: Subject, values: Values, example: Example, bounds: Sequence[NamedBound]
) -> Reuse | None:
    """Some state, such as the peak so far, only changes on values that the examples do not reach."""
    before, names = state.snapshot(subject.model), subject.examples.inputs.values()
    for factor in (100, -100):
        loud = [
            variations.within(bounds, name, own * factor, own) if is_float(own) else own
            for name, own in zip(names, values)
        ]
        subject.observed(loud)
    changed = state.changed(before, state.snapshot(subject.model))
    run = subject.observed(values) if changed else example
    return None if run.outputs == example.outputs else Reuse([OtherCall(0, run.outputs, run.failure)], changed)


def _without_gradients(subject: Subject, given: Sequence[Values], examples: Sequence[Example]) -> WithoutGradients:
    """Run each example under no_grad, and note whether any Python code asked for the gradient mode."""
    asked, is_grad_enabled = [], torch.is_grad_enabled

    def asking() -> Any:
        asked.append(True)
        return is_grad_enabled()

    @contextlib.contextmanager
    def watched(_: Values) -> Iterator[None]:
        with torch.no_grad():
            torch.is_grad_enabled = asking
            try:
                yield
            finally:
                torch.is_grad_enabled = is_grad_enabled

    runs = enumerate([subject.observed(values, within=watched) for values in given])
    differing = [OtherCall(at, run.outputs, run.failure) for at, run in runs if run.outputs != examples[at].outputs]
    return WithoutGradients(differing, bool(asked))
