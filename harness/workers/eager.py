"""The jobs that run a model in plain PyTorch: its answers, and what a single call would not show."""

from __future__ import annotations

import collections
import contextlib
import itertools
import time
from typing import Any, Iterator

import torch

from harness.workers import Json, failures, functions, jobs, state, variations
from harness.workers.subject import Subject

MOST_REPEATS = 12  # a coin gives one face that often once in 4,000 tries
MOST_CALLS = 16  # of a model that goes on changing, to see whether its answer ever does


class NoOutputError(functions.WrongModelError):
    """The model returns nothing that a graph could."""


def observe(case: Json, gradient_mode: bool) -> Json:
    """Record each example's inputs and outputs, and whatever else eager gave for them on other calls."""
    try:
        subject = Subject(case)
    except Exception as error:
        return {"failure": failures.observed(error)}
    examples: list[Json] = []
    started = time.monotonic()
    for index in range(len(subject.examples)):
        values = subject.examples.values(index)
        inputs, run = subject.saved(values), _answer(subject, values)
        if "failure" in run:
            return dict(run, failed_example=index + 1)
        examples.append(dict(run, inputs=inputs, values=values))
        subject.order = examples[0]["accesses"]
    first = examples[0]
    if not first["outputs"]:
        text = f"{case['function']}'s model returns no tensor, so there is nothing to compare"
        return {"failure": failures.observed(NoOutputError(text))}
    lone = _add_derived(subject, examples, int(30 + 20 * (time.monotonic() - started))) if case["scales"] else None
    layout = subject.examples.layout(subject.model, first)
    # A second build also shows weights that the seeds do not settle.
    del subject
    try:
        subject = Subject(dict(case, outputs=first["accesses"]))
    except Exception as error:
        return {"failure": failures.observed(error)}
    for example in examples:
        example.update(_repeats(subject, example))
    found = {"layout": layout, "examples": examples, "lone": lone}
    if not case["gradients"]:  # a step of training is meant to change the model
        found.update(jobs.value_of(subject.untouched(lambda: _later_calls(subject, examples))))
    if gradient_mode and not case["gradients"]:
        found.update(subject.untouched(lambda: _without_gradients(subject, examples)).get("value", {}))
    for example in examples:
        del example["values"]
    return found


def influence(case: Json, example: list[Json], position: int) -> list[bool | None]:
    """Say whether eager's answer depends on the values of one input. None if it takes no other values."""
    subject = Subject(case)
    values = subject.examples.read(example)
    plain, accepted = subject.optional(values), False
    for other in variations.other_values(values[position], values):
        run = subject.optional([*values[:position], other, *values[position + 1 :]])
        if plain and run and run["outputs"] != plain["outputs"]:
            return [True]
        accepted |= bool(plain and run)
    return [False if accepted else None]


def _answer(subject: Subject, values: list[Any], seed: int = 0) -> Json:
    answer: Json = jobs.value_of(subject.untouched(lambda: subject.observed(values, seed)))
    return answer


def _add_derived(subject: Subject, examples: list[Json], seconds: int) -> str | None:
    """Add an example with other values where those given cannot show one that was baked in, or return why not."""
    given = [example["values"] for example in examples]
    if len(examples) > 1 and not any(all(map(variations.is_zero, column)) for column in zip(*given)):
        return None
    first, why = examples[0], "unvaried"
    for values in variations.second_examples(given[0]):
        inputs = subject.saved(values)
        if inputs == first["inputs"]:
            continue
        run = subject.optional(values, seconds)
        if run and run["non_finite"] <= first["non_finite"]:
            examples.append(dict(run, inputs=inputs, values=values, derived=True))
            return None
        why = "not finite" if run else "rejected"
    return why if len(examples) == 1 and first["inputs"] else None


def _repeats(subject: Subject, example: Json) -> Json:
    """Find the outputs that eager gives otherwise on a repeat, and those that it hardly ever gives twice."""
    first, runs = example["outputs"], []
    for seed in range(1, 1 + MOST_REPEATS):
        again = _answer(subject, example["values"], seed).get("outputs", [])
        if len(again) != len(first):
            return {"repeat": again}
        runs.append(again)
        counts = [collections.Counter(run[at]["digest"] for run in runs) for at in range(len(first))]
        if (again == first and not example["drew"]) or min(map(len, counts), default=4) >= 4:
            break
    repeat = [next((run[at] for run in runs if run[at] != old), old) for at, old in enumerate(first)]
    varies = [at for at, count in enumerate(counts) if max(count.values()) * 3 <= len(runs) * 2]
    return {"repeat": None if repeat == first else repeat, "varies": varies}


def _later_calls(subject: Subject, examples: list[Json]) -> Json:
    """Call one model again and again, as a program does: on each example, and then on the first once more."""
    snapshots, later = [state.snapshot(subject.model)], []
    for number, index in zip(range(1, 1 + max(MOST_CALLS, len(examples) + 1)), itertools.cycle(range(len(examples)))):
        run = subject.observed(examples[index]["values"])
        snapshots.append(state.snapshot(subject.model))
        if number > 1 and run.get("outputs") != examples[index]["outputs"]:
            later.append({"example": index, "outputs": run.get("outputs", []), "failure": run.get("failure")})
        if number > len(examples) and snapshots[-1] == snapshots[-2]:
            break
    # A table that is cached once is not to blame while a counter goes on changing.
    changes = [state.changed(*pair) for pair in zip(snapshots, snapshots[1:])]
    attributes = changes[-1] or list(dict.fromkeys(itertools.chain(*changes)))
    return {"later": later, "attributes": attributes, "still_changing": bool(changes[-1])}


def _without_gradients(subject: Subject, examples: list[Json]) -> Json:
    """Run each example under no_grad, and note whether any Python code asked for the gradient mode."""
    asked, is_grad_enabled = [], torch.is_grad_enabled

    def asking() -> Any:
        asked.append(True)
        return is_grad_enabled()

    @contextlib.contextmanager
    def watched() -> Iterator[None]:
        with torch.no_grad():
            torch.is_grad_enabled = asking
            try:
                yield
            finally:
                torch.is_grad_enabled = is_grad_enabled

    runs = [(index, subject.observed(example["values"], within=watched())) for index, example in enumerate(examples)]
    differing = [
        {"example": index, "outputs": run.get("outputs", []), "failure": run.get("failure")}
        for index, run in runs
        if run.get("outputs") != examples[index]["outputs"]
    ]
    return {"without_gradients": differing, "asks_gradient_mode": bool(asked)}
