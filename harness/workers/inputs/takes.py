"""Accounting for everything that Python takes from a dynamic size or from the inputs' values while it is traced.

A take is dismissed if it does not depend on the inputs, if forcing shows that it changes nothing, or if eager rejects
every size that would turn it. Any other becomes a decision: a probe must turn it, or it is an assumption of the pass.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from dataclasses import replace
from typing import Iterator, Sequence

from harness.facts.probes import Decision, Recipe, Resize
from harness.workers.decisions import forcing
from harness.workers.decisions.lines import Line
from harness.workers.decisions.tracing import Form, Place, Take, Trace
from harness.workers.decisions.watching import EventKind
from harness.workers.inputs.attempts import Attempt, Attempts
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.steering import Approach, Gap, Steering

ROUNDS = 4  # since a turned take may lead to another
MOST_PASSES = 8  # through one place, that are aimed at
MOST_CONSTANTS = 12


class Takes:
    def __init__(self, attempts: Attempts, axes: Axes) -> None:
        self._attempts, self._axes, self._steering = attempts, axes, Steering(attempts, axes)
        self.checks: dict[Line, bool] = {}  # for each line with a truth that the inputs move, whether all are checks
        self.decisions: list[Decision] = []
        self.turning: list[Attempt] = []
        self._first = attempts.traced(attempts.examples[0])
        self._seen: set[Place] = set()

    def search(self) -> None:
        if self._first.signature is None or not self._first.takes:
            return
        for attempt in self._sample():
            self._attempts.traced(attempt)
        for _ in range(ROUNDS):
            numbers = []
            for place in list(self._targets()):
                if self._take(place).form is Form.NUMBER:
                    numbers.append(place)
                else:
                    self._settle(place)
            by_start: dict[Recipe, list[Place]] = {}
            for place in numbers:
                by_start.setdefault(self._start(place).recipe, []).append(place)
            for places in by_start.values():
                self._settle_numbers(places)
            self._move_further_on()
        self.decisions += [place.decision() for place in self._targets()]

    @property
    def lines(self) -> set[Line]:
        """Return those that are accounted for."""
        traces = [found for found in self._attempts.traces.values() if found.signature is not None]
        return {line for found in traces for place, take in found.takes.items() for line in _lines_of(place, take)}

    def _sample(self) -> Iterator[Attempt]:
        """Yield enough attempts to move every size: for each axis the least, the next and a long one."""
        yield from self._attempts.examples
        for resize in [*self._axes.alone, *self._axes.split]:
            alone = [
                attempt
                for attempt in self._attempts.all.values()
                if attempt.is_accepted and [other.axes for other in attempt.recipe.resizes] == [resize.axes]
            ]
            alone.sort(key=lambda attempt: attempt.recipe.resizes[0].size)
            longer = [attempt for attempt in alone if attempt.recipe.resizes[0].size > resize.size]
            yield from [*alone[:1], *longer[:1], *longer[-1:]]

    def _move_further_on(self) -> None:
        """Move each size on the paths that turned takes lead to, such as the second half of `a and b`."""
        further = {place for attempt in self.turning for place in self._attempts.traced(attempt).takes}
        starts = {self._start(place).recipe: self._start(place) for place in further - self._first.takes.keys()}
        for recipe in sorted(starts, key=repr):
            for resize in self._axes.alone:
                self._steering.doubled(starts[recipe], [resize])

    def _reaching(self, place: Place) -> list[tuple[Attempt, Take]]:
        traces = self._attempts.traces.items()
        return [(self._attempts.all[recipe], found.takes[place]) for recipe, found in traces if place in found.takes]

    def _start(self, place: Place) -> Attempt:
        """Return the first example if it reaches the place, and else the smallest attempt that does."""
        if place in self._first.takes:
            return self._attempts.examples[0]
        return min((attempt for attempt, _ in self._reaching(place)), key=_elements)

    def _take(self, place: Place) -> Take:
        return self._attempts.traced(self._start(place)).takes[place]

    def _targets(self) -> Iterator[Place]:
        """Yield each new take that depends on the inputs. The layers of a model repeat one, and count once."""
        distinct: dict[object, set[Take]] = {}
        for place in dict.fromkeys(place for found in self._attempts.traces.values() for place in found.takes):
            alike, take = distinct.setdefault((place.line, place.path), set()), self._take(place)
            if take in alike or not self._depends_on_inputs(place):
                continue
            alike.add(take)
            if place in self._seen:
                continue
            self._seen.add(place)
            if len(alike) <= MOST_PASSES:
                yield place
            elif not self.checks.get(place.line):
                self.decisions.append(place.decision())

    def _depends_on_inputs(self, place: Place) -> bool:
        """Two sides that always move together, as the sizes of a mask and of what it masks do, decide nothing."""
        takes = [take for _, take in self._reaching(place)]
        if len({take.outcome for take in takes}) > 1 or len({take.gap for take in takes}) > 1:
            return True
        is_on_a_step = takes[0].origin.has_steps and len({take.comparison for take in takes}) == 1
        if is_on_a_step and len({take.origin.sizes for take in takes}) > 1:
            return True
        return self._is_from_values(place)

    def _is_from_values(self, place: Place) -> bool:
        """Eager's own record knows better which tensors only lend their size or their dtype."""
        seen = self._taken_in_eager(place)
        return all(take.origin.is_from_values for _, take in self._reaching(place)) and (not seen or any(seen))

    def _taken_in_eager(self, place: Place) -> list[bool]:
        """For each value that the line takes in eager, say whether it comes from the inputs."""
        events = self._start(place).events.items()
        return [event.from_inputs for key, event in events if (key.line, key.kind) == (place.line, EventKind.TAKEN)]

    def _turned_by(self, place: Place) -> Attempt | None:
        outcome = self._take(place).outcome
        return min((one for one, take in self._reaching(place) if take.outcome != outcome), key=_elements, default=None)

    def _settle(self, place: Place) -> None:
        start, take = self._start(place), self._take(place)
        plain, retrace = self._attempts.traced(start), functools.partial(self._attempts.retraced, start)
        is_check = take.form is Form.TRUTH and forcing.is_a_check(retrace, plain, place)
        for line in _lines_of(place, take):
            self.checks[line] = self.checks.get(line, True) and is_check
        if is_check or (self._is_from_values(place) and self._taken_in_eager(place)):  # which `aiming` accounts for
            return
        if not self._turned_by(place):
            self._trace_those_turning(place.line)
        turning, approaches = self._turned_by(place), []
        # What lies beyond a turned take is best searched from its edge.
        if turning is None or not self._attempts.traced(turning).takes.keys() <= plain.takes.keys():
            approaches = self._approaches(place, start, take)
        # Where the gap is the least of two sizes, the search along one ends short of the root.
        is_open = [one.is_barred or _is_short(self._attempts, one, _gap_at(place)) for one in approaches if one.moves]
        if not self._turned_by(place):
            if is_open and not any(is_open) and not take.origin.is_from_values:
                return
            self._guess(place, start)
        turning = self._turned_by(place)
        if turning:
            self.turning += [turning, start]
        if place in self._first.takes or not turning:
            self.decisions.append(replace(place.decision(), turns_at=_too_large(approaches)))

    def _trace_those_turning(self, line: Line) -> None:
        """Trace a few of the attempts on which something came out otherwise in eager, at this line."""
        first = {key: event.outcome for key, event in self._attempts.examples[0].events.items() if key.line == line}
        found = (
            attempt
            for attempt in self._attempts.all.values()
            if attempt.is_accepted
            and any(attempt.events[key].outcome != first[key] for key in first if key in attempt.events)
        )
        for attempt in list(itertools.islice(found, 3)):
            self._attempts.traced(attempt)

    def _approaches(self, place: Place, start: Attempt, take: Take) -> list[Approach]:
        """Follow a comparison's gap along one knob after another, until it turns."""
        found: list[Approach] = []
        if take.comparison is None:
            return found
        for knob in self._steering.knobs:
            found.append(self._steering.by_size(start, knob, _gap_at(place), take.comparison.modulus))
            beside = [self._attempts.traced(attempt).takes.get(place, take) for attempt in found[-1].beside]
            if any(other.outcome != take.outcome for other in beside):
                self.turning += found[-1].beside
                break
        return found

    def _guess(self, place: Place, start: Attempt) -> None:
        """Try the constants of the code around a take as sizes, and then ever larger ones."""
        take = self._take(place)
        held = self._attempts.retraced(start, with_constants=[place]).takes.get(place, take).constants
        numbers = [int(numbers[0]) for numbers in held if len(numbers) == 1 and 2 < numbers[0] < 2**31]
        sizes = [size for number in numbers[:MOST_CONSTANTS] for size in (number, number + 1, 2 * number + 1)]
        for knob in self._steering.knobs:
            doubled = self._steering.doubled(start, knob)
            if doubled.is_accepted and self._attempts.traced(doubled).takes.get(place) == take:
                continue
            if any(self._turned_by(place) for _ in self._steering.climbing(start, knob, sizes)):
                return

    def _settle_numbers(self, places: Sequence[Place]) -> None:
        """Numbers that change nothing one by one may still do so together, as a height and a width."""
        start = self._start(places[0])
        plain, retrace = self._attempts.traced(start), functools.partial(self._attempts.retraced, start)
        described = {**plain.takes, **retrace(with_constants=places).takes}

        def matter(together: Sequence[Place]) -> bool:
            held = list(dict.fromkeys(numbers for place in together for numbers in described[place].constants))
            reached = [self._reach(start, forced) for forced in forcing.telling_numbers(retrace, plain, together, held)]
            return any(reached)

        idle = [place for place in places if not matter([place]) and not plain.takes[place].origin.is_from_values]
        if len(idle) > 1:
            matter(idle)

    def _reach(self, start: Attempt, forced: forcing.Forced) -> bool:
        """Look for an input that gives these numbers. Return False if eager takes none, or it changes nothing."""
        plain, (first, number) = self._attempts.traced(start), next(iter(forced.items()))
        by_values = plain.takes[first].origin.is_from_values
        approach = Approach(is_barred=True) if by_values else self._by_sizes(start, forced)
        tried = self._steering.by_value(start, _gap_to(first, number), number) if by_values else approach.beside
        turning = next((attempt for attempt in tried if not self._attempts.traced(attempt).is_program_of(plain)), None)
        if turning:
            self.turning.append(turning)
            self.decisions += [place.decision() for place in forced if place in self._first.takes]
        elif approach.is_barred:  # no probe turns this one, though some may turn the take to another number
            for decision in (place.decision() for place in forced):
                self.decisions.append(replace(decision, key=f"{decision.key} to {number}", turns_at=approach.too_large))
        return bool(turning) or approach.is_barred

    def _by_sizes(self, start: Attempt, forced: forcing.Forced) -> Approach:
        """Reach one number after another."""
        reached = Approach([start])
        for place, number in forced.items():
            begun, gap = reached.beside[0], _gap_to(place, number)
            if gap(self._attempts.traced(begun)) != 0:
                reached = self._towards(begun, gap)
            if not reached.beside:
                break
        return reached

    def _towards(self, start: Attempt, gap: Gap) -> Approach:
        approaches = []
        for knob in self._steering.knobs:
            approaches.append(self._steering.by_size(start, knob, gap))
            if approaches[-1].beside and not _is_short(self._attempts, approaches[-1], gap):
                return approaches[-1]
        if any(one.moves for one in approaches):
            beside = [attempt for one in approaches for attempt in one.beside]
            return Approach(
                beside, True, bool(beside) or any(one.is_barred for one in approaches), _too_large(approaches)
            )
        before = gap(self._attempts.traced(start))
        climbed = (attempt for knob in self._steering.knobs for attempt in self._steering.climbing(start, knob))
        moved = next((attempt for attempt in climbed if gap(self._attempts.traced(attempt)) != before), None)
        return Approach([moved] if moved else [], is_barred=True)


def _gap_at(place: Place) -> Gap:
    return lambda found: found.takes[place].gap if place in found.takes else None


def _gap_to(place: Place, number: float) -> Gap:
    def gap(found: Trace) -> float | None:
        take = found.takes.get(place)
        return take.outcome - number if take and take.form is Form.NUMBER else None

    return gap


def _is_short(attempts: Attempts, approach: Approach, gap: Gap) -> bool:
    return bool(approach.beside) and abs(gap(attempts.traced(approach.beside[0])) or 0) > 1


def _too_large(approaches: Sequence[Approach]) -> Resize | None:
    return next((approach.too_large for approach in approaches if approach.too_large), None)


def _lines_of(place: Place, take: Take) -> set[Line]:
    return {place.line, take.comparison.line} if take.comparison else {place.line}


def _elements(attempt: Attempt) -> float:
    """An empty input is no place to start from."""
    return sum(functools.reduce(operator.mul, tensor.shape, 1) or math.inf for tensor in attempt.example.inputs)
