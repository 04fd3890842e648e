"""Searching for inputs on which eager's decisions come out otherwise.

Each comparison has a gap, its left side less its right. The search changes one thing at a time, a size or the scale or
offset of an input, and follows the gap to zero by the secant method. A decision that shows no gap gets the constants
that the model compares tensors with, and then a list of extremes. What stays unturned is an assumption of the pass.
"""

from __future__ import annotations

import collections
import itertools
import math
from dataclasses import replace
from typing import Iterator, Mapping

from harness.facts.probes import Change, Decision, Recipe, Resize
from harness.workers.decisions.lines import Line
from harness.workers.decisions.watching import Event, EventKind, Key
from harness.workers.inputs.attempts import Attempt, Attempts, ProbeEnding
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.secant import MOST_STEPS, close_in, root_of
from harness.workers.process import failures

MOST_RUNS = 96
WELL_PAST, JUST_PAST = 0.25, 0.004
MOST_PASSES = 4  # through one place, that are aimed at
LAST_EVENTS = 3  # a decision among these, in a run that raised, is taken to have led to the error
_AIMED_AT_ONLY = (EventKind.TENSORS, EventKind.LIMIT)
_EXTREMES = (("scale", 1e4), ("scale", -1e4), ("shift", 100), ("shift", -100), ("scale", 1e-12), ("fill", 1))


class Aim:
    def __init__(self, attempts: Attempts, axes: Axes, checks: Mapping[Line, bool]) -> None:
        """`checks` says of some lines whether all that they decide was seen to be a mere check."""
        self._attempts, self._axes, self._checks = attempts, axes, checks
        self._last_run = len(attempts.all) + MOST_RUNS
        self._too_large: dict[Key, Resize] = {}
        self._edges: list[Attempt] = []  # beside a bound
        self._limits: list[Attempt] = []

    def search(self) -> list[Attempt]:
        """Return the attempts that matter: one for each outcome that no example has, and those beside a bound."""
        aimed: set[Key] = set()
        for _ in range(3):  # a turned decision may lead to another
            for key in [key for key in self._targets() if key not in aimed]:
                aimed.add(key)
                self._follow(key)
        for change in self._guesses():
            if self._has_open_value():
                self._run(Recipe(0, (), (change,)))
        seen = {(key, event.outcome) for run in self._attempts.examples for key, event in run.events.items()}
        found: list[Attempt] = []
        turned: set[Key] = set()
        for attempt in self._accepted():
            new = {key for key, event in attempt.events.items() if (key, event.outcome) not in seen}
            new = {key for key in new - turned if key.kind not in _AIMED_AT_ONLY and self._start(key) is not attempt}
            found += [attempt] if new else []
            turned |= new
        return [*self._edges, *found, *self._limits]

    def decisions(self) -> list[Decision]:
        """Return those on the first example that other inputs could turn, without making eager raise."""
        found = []
        for key, event in self._attempts.examples[0].events.items():
            if (
                key.kind not in (EventKind.NUMBERS, EventKind.TAKEN)
                or self._only_refuses(key, event)
                or self._leads_to_an_error(key)
            ):
                continue
            on_line = [other for other in self._beside(key) if other.kind in (EventKind.NUMBERS, EventKind.TENSORS)]
            turns_at = next(
                filter(None, map(self._too_large.get, [key] if key.kind is EventKind.NUMBERS else on_line)), None
            )
            if event.from_inputs or turns_at or self._moves_with_values(key) or self._is_turned(key):
                found.append(replace(key.decision(), turns_at=turns_at))
        return found

    def _only_refuses(self, key: Key, event: Event) -> bool:
        is_decision = key.kind not in (EventKind.LIMIT, EventKind.TRIGGER)
        return is_decision and self._checks.get(key.line, event.only_refuses)

    def _accepted(self) -> list[Attempt]:
        return [attempt for attempt in self._attempts.all.values() if attempt.is_accepted]

    def _start(self, key: Key) -> Attempt:
        """Return the first example if it reaches the place, and else the cheapest attempt that does."""
        reaching = [attempt for attempt in self._accepted() if key in attempt.events]
        return min(reaching, key=lambda attempt: attempt.work if attempt.recipe != Recipe(0) else -1)

    def _beside(self, key: Key) -> list[Key]:
        return [other for other in self._attempts.examples[0].events if other.line == key.line]

    def _is_turned(self, key: Key) -> bool:
        return len({attempt.events[key].outcome for attempt in self._accepted() if key in attempt.events}) > 1

    def _leads_to_an_error(self, key: Key) -> bool:
        outcome = self._attempts.examples[0].events[key].outcome
        raised = [run.events for run in self._attempts.all.values() if run.example.failure and key in run.events]
        ends = any(events[key].outcome != outcome and key in list(events)[-LAST_EVENTS:] for events in raised)
        return ends and not self._is_turned(key)

    def _moves_with_values(self, key: Key) -> bool:
        gaps = collections.defaultdict(set)
        for attempt in self._accepted():
            if key in attempt.events:
                gaps[tuple(tensor.shape for tensor in attempt.example.inputs)].add(attempt.events[key].gap)
        return any(len(found) > 1 for found in gaps.values())

    def _has_open_value(self) -> bool:
        """Say whether Python takes a value that comes from the inputs, and that has been the same in every run."""
        events = self._attempts.examples[0].events
        return any(
            event.from_inputs and not self._only_refuses(key, event) and not self._is_turned(key)
            for key, event in events.items()
        )

    def _targets(self) -> Iterator[Key]:
        """Yield the comparisons that the inputs move, the nearest to turning first."""
        gaps: dict[Key, list[float]] = collections.defaultdict(list)
        takes = set()
        for attempt in self._accepted():
            for key, event in attempt.events.items():
                if event.gap is not None and math.isfinite(event.gap) and not self._only_refuses(key, event):
                    gaps[key].append(event.gap)
                takes |= {key.line} if key.kind is EventKind.TAKEN else set()
        per_place: dict[object, set[float]] = collections.defaultdict(set)
        for key in sorted(gaps, key=lambda key: abs(gaps[key][0])):
            # Few runs reach a condition on another path, so the user's own gets the benefit of the doubt.
            is_elsewhere = key not in self._attempts.examples[0].events and failures.is_users(key.line.filename)
            moves = len(set(gaps[key])) > 1 or is_elsewhere
            decides = key.kind is not EventKind.TENSORS or key.line in takes or self._has_open_value()
            if moves and decides and gaps[key][0] not in per_place[key[:3]] and len(per_place[key[:3]]) < MOST_PASSES:
                per_place[key[:3]].add(gaps[key][0])
                yield key

    def _run(self, recipe: Recipe) -> Attempt:
        if recipe not in self._attempts.all and len(self._attempts.all) >= self._last_run:
            return Attempt(recipe, ProbeEnding.TOO_LARGE, {})
        return self._attempts.run(recipe, aimed=True)

    def _follow(self, key: Key) -> None:
        is_elsewhere = key not in self._attempts.examples[0].events
        by_values = self._moves_with_values(key) or key.kind is EventKind.TRIGGER or is_elsewhere
        if key.kind is EventKind.LIMIT:
            if not (by_values or self._is_turned(key)):
                for resize in [*self._axes.alone, *self._axes.split]:
                    self._up_to_limit(key, resize)
            return
        profiles = self._attempts.profiles
        knobs = [
            knob
            for at in (self._attempts.searched_inputs if by_values else ())
            for knob in ((Change(at, "scale", 1), 1), (Change(at, "shift", 0), math.ceil(profiles[at].deviation)))
        ]
        # Right on a bound rounding would decide, so the aim is well past it. The next condition may end the other
        # path soon after, so a second aim is only just past it.
        for share in (WELL_PAST, JUST_PAST) if key.kind is not EventKind.TRIGGER else (WELL_PAST,):
            if share is JUST_PAST or not self._is_turned(key):
                self._edges += itertools.islice(filter(None, (self._by_value(key, *knob, share) for knob in knobs)), 1)
        for resize in [*self._axes.alone, *self._axes.split]:
            if not (by_values and self._is_turned(key)):
                self._by_size(key, resize)

    def _by_value(self, key: Key, change: Change, step: float, share: float) -> Attempt | None:
        """Return an attempt that turns the decision, with a gap past 0 by about this share of the first."""
        start = self._start(key)
        first = start.events[key]
        points, amount, found = [(change.amount, first.gap or 0.0)], change.amount + step, None
        target = -share * (first.gap or -step)
        for _ in range(MOST_STEPS):
            changes = (*start.recipe.changes, replace(change, amount=amount))
            attempt = self._run(replace(start.recipe, changes=changes))
            event = attempt.events.get(key)
            if event is None or event.gap is None:
                break
            if attempt.is_accepted and event.outcome != first.outcome:
                found = attempt
                if share is WELL_PAST or abs(event.gap) <= 2 * abs(target):
                    break
            points.append((amount, event.gap))
            # An equality is passed without being turned, and needs the root itself.
            root = root_of(points, 0 if event.gap * points[0][1] < 0 and not found else target)
            if root is None or abs(root) > 1e30:
                break
            amount = root
        return found

    def _by_size(self, key: Key, resize: Resize) -> None:
        start = self._start(key)
        recipe, first = start.recipe, start.events[key]
        own = self._axes.sizes(resize.axes[0])[recipe.example]
        size = start.example.inputs[resize.axes[0].input].shape[resize.axes[0].axis]
        points, others = (
            [(float(size), first.gap or 0.0)],
            [one for one in recipe.resizes if set(one.axes).isdisjoint(resize.axes)],
        )

        def tried(size: int) -> Attempt:
            resized = [replace(resize, size=size)] if size != own else []
            attempt = self._run(replace(recipe, resizes=(*others, *resized)))
            if attempt.ending is ProbeEnding.TOO_LARGE and not self._is_turned(key):
                self._too_large.setdefault(key, replace(resize, size=size))
            gap = attempt.events[key].gap if key in attempt.events else None
            points.extend([] if gap is None else [(size, gap)])
            return attempt

        for second in (size + 1, 2 * size + 2 * (size < 2)):
            if root_of(points, 0) is None:
                tried(second)
        self._too_large.pop(key, None)
        if root_of(points, 0) is not None:
            self._edges += close_in(tried, points, first.modulus or 0)

    def _up_to_limit(self, key: Key, resize: Resize) -> None:
        """Try the last size that fits and the next, with the other axes at 1 where eager takes that."""
        points = [
            (
                float(attempt.recipe.resizes[0].size if attempt.recipe.resizes else resize.size),
                attempt.events[key].gap or 0,
            )
            for attempt in self._accepted()
            if key in attempt.events
            and (attempt.recipe.example, attempt.recipe.changes) == (self._axes.example, ())
            and all(other.axes == resize.axes for other in attempt.recipe.resizes)
        ]
        root = root_of(points, 0)
        if root is None or not resize.size < root < 2**31:
            return
        least = [replace(other, size=1) for other in self._axes.alone if set(other.axes).isdisjoint(resize.axes)]
        for size in (math.floor(root), math.floor(root) + 1):
            for others in (least, []):
                attempt = self._run(Recipe(self._axes.example, (*others, replace(resize, size=size))))
                if attempt.is_accepted:
                    self._limits.append(attempt)
                    break

    def _guesses(self) -> Iterator[Change]:
        profiles, events = self._attempts.profiles, self._attempts.examples[0].events
        constants = dict.fromkeys(event.constant for key, event in events.items() if key.kind is EventKind.TENSORS)
        for at in self._attempts.searched_inputs:
            middle = profiles[at].arrays[0].size // 2
            for constant in constants:
                if constant is not None and abs(constant) < 2**62:
                    yield Change(at, "fill", constant, (middle, middle + 1))
                    yield Change(at, "fill", constant)
        for kind, amount in (*_EXTREMES, *(("draw", seed) for seed in range(5, 13))):
            yield from (Change(at, kind, amount) for at in self._attempts.searched_inputs)
