"""Accounting for everything that Python takes from a dynamic size or from the inputs' values while it is traced.

Each take ends in one of these ways. It does not depend on the inputs, or forcing shows that it changes nothing, or
eager rejects every input that would turn it. Or an attempt turns it, and becomes a probe. Any other is an assumption.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from dataclasses import replace
from typing import Callable, Iterable, Iterator, Mapping, Sequence

from harness.facts.probes import Change, Decision, Recipe, Resize
from harness.workers.decisions import forcing
from harness.workers.decisions.lines import Line
from harness.workers.decisions.tracing import Form, Place, Take
from harness.workers.decisions.watching import EventKind
from harness.workers.inputs.attempts import Attempt, Attempts, ProbeEnding
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.secant import close_in, root_of

MOST_PASSES = 8  # through one place, that are aimed at
MOST_CONSTANTS = 12
LARGEST_UNIT = 64  # of a model that takes only multiples of some size
_LADDER = [8**power + 1 for power in range(2, 8)]
Knob = Sequence[Resize]  # axes that get one size


class Takes:
    def __init__(self, attempts: Attempts, axes: Axes) -> None:
        self._attempts, self._axes = attempts, axes
        self.checks: dict[Line, bool] = {}  # for each line with a truth that the inputs move, whether all are checks
        self._open: dict[Place, Resize | None] = {}  # each with the size that would turn it, if that was too large
        self._seen: set[Place] = set()
        self._turning: list[Attempt] = []

    def search(self) -> list[Attempt]:
        """Return the attempts that turn a take."""
        if not self._attempts.traced(self._attempts.examples[0]).takes:
            return []
        for attempt in self._sample():
            self._attempts.traced(attempt)
        for _ in range(4):  # a turned take may lead to another
            places = list(self._targets())
            numbers = [place for place in places if self._take(self._start(place), place).form is Form.NUMBER]
            for place in places:
                if place not in numbers:
                    self._settle(place, self._start(place))
            by_start: dict[Recipe, list[Place]] = {}
            for place in numbers:
                by_start.setdefault(self._start(place).recipe, []).append(place)
            for recipe, together in by_start.items():
                self._settle_numbers(self._attempts.all[recipe], together)
        return self._turning

    def decisions(self) -> list[Decision]:
        return [replace(place.decision(), turns_at=turns_at) for place, turns_at in self._open.items()]

    @property
    def lines(self) -> set[Line]:
        """Return those that are accounted for."""
        takes = [pair for found in self._attempts.traces.values() for pair in found.takes.items()]
        return {place.line for place, _ in takes} | {take.comparison.line for _, take in takes if take.comparison}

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

    def _traced(self, place: Place) -> list[Attempt]:
        """Return the accepted attempts whose traces reach a place, in the order in which they were traced."""
        return [self._attempts.all[recipe] for recipe, found in self._attempts.traces.items() if place in found.takes]

    def _outcome(self, attempt: Attempt, place: Place) -> object:
        take = self._attempts.traced(attempt).takes.get(place)
        return take and take.outcome

    def _start(self, place: Place) -> Attempt:
        """Return the first example if it reaches the place, and else the smallest attempt that does."""
        return min(self._traced(place), key=lambda attempt: _elements(attempt) if attempt.recipe != Recipe(0) else -1)

    def _take(self, attempt: Attempt, place: Place) -> Take:
        return self._attempts.traced(attempt).takes[place]

    def _targets(self) -> Iterator[Place]:
        """Yield each new take that depends on the inputs. The layers of a model repeat one, and count once."""
        distinct: dict[object, set[object]] = {}
        for recipe, found in list(self._attempts.traces.items()):
            start = self._attempts.all[recipe]
            for place, take in found.takes.items():
                alike = distinct.setdefault(place[:2], set())
                if take[:4] in alike or len(alike) == MOST_PASSES or self._traced(place)[0].recipe != recipe:
                    continue
                # Few attempts reach a take on another path, so it is taken to depend on any size that it reads.
                if (
                    self._moves(place)
                    or self._is_from_values(place, take)
                    or (take.origin.sizes and self._was_aimed(start))
                ):
                    alike.add(take[:4])
                    if place not in self._seen:
                        self._seen.add(place)
                        yield place

    def _was_aimed(self, attempt: Attempt) -> bool:
        """Say whether it took another path than the first example, and still gave the same program."""
        first = self._attempts.traced(self._attempts.examples[0])
        return attempt in self._turning and self._attempts.traced(attempt).signature == first.signature

    def _moves(self, place: Place) -> bool:
        """Two sides that always move together, as the sizes of a mask and of what it masks do, decide nothing."""
        takes = [self._take(attempt, place) for attempt in self._traced(place)]
        if len({take.outcome for take in takes}) > 1 or len({take.gap for take in takes}) > 1:
            return True
        is_on_a_step = takes[0].origin.has_steps and len({take.comparison for take in takes}) == 1
        return is_on_a_step and len({take.origin for take in takes}) > 1

    def _is_from_values(self, place: Place, take: Take) -> bool:
        """Eager's own record knows better which tensors only lend their size or their dtype."""
        seen = [
            event
            for key, event in self._attempts.examples[0].events.items()
            if key[:2] == (place.line, EventKind.TAKEN)
        ]
        return take.origin.is_from_values and (not seen or any(event.from_inputs for event in seen))

    def _is_turned(self, place: Place) -> bool:
        attempts = self._traced(place)
        outcome = self._take(self._start(place), place).outcome
        others = [attempt for attempt in attempts if self._take(attempt, place).outcome != outcome]
        other = min(others, key=_elements, default=None)
        self._turning += [other] if other else []
        return other is not None

    def _settle(self, place: Place, start: Attempt) -> None:
        take, plain = self._take(start, place), self._attempts.traced(start)
        retrace = functools.partial(self._attempts.retraced, start)
        is_check = take.form is Form.TRUTH and forcing.is_a_check(retrace, plain, place)
        for line in {place.line, take.comparison.line if take.comparison else place.line}:
            self.checks[line] = self.checks.get(line, True) and is_check
        if is_check:
            return
        watched = {key.kind for key in start.events if key.line == place.line}
        if self._is_from_values(place, take) and EventKind.TAKEN in watched:  # the search on eager's record has it
            return
        if place in self._attempts.traced(self._attempts.examples[0]).takes:
            self._open[place] = None
        for attempt in () if self._is_turned(place) else self._turning_on(place.line):
            self._attempts.traced(attempt)
        # What lies beyond a turned take is best searched from its edge.
        if self._is_turned(place) and self._attempts.traced(self._turning[-1]).takes.keys() <= plain.takes.keys():
            return
        is_ruled_out = self._by_sizes(place, start)
        if is_ruled_out and not take.origin.is_from_values:
            self._open.pop(place, None)
        elif not self._is_turned(place):
            self._open.setdefault(place, None)

    def _turning_on(self, line: Line) -> list[Attempt]:
        """Return a few attempts on which something came out otherwise in eager, at this line."""
        first = self._attempts.examples[0].events
        found = (
            attempt
            for attempt in self._attempts.all.values()
            if attempt.is_accepted
            and any(
                key.line == line and first.get(key, event).outcome != event.outcome
                for key, event in attempt.events.items()
            )
        )
        return list(itertools.islice(found, 3))

    def _knobs(self) -> list[Knob]:
        alone = self._axes.alone
        pairs = list(itertools.combinations(alone, 2))[-3:] if len(alone) > 2 else []
        return [
            *([resize] for resize in (*alone, *self._axes.split)),
            *pairs[::-1],
            *([alone] if len(alone) > 1 else []),
        ]

    def _resized(self, start: Attempt, knob: Knob, size: int) -> Attempt:
        """Where eager rejects the size, try the next multiples of what the examples' sizes share."""
        moved = {axis for resize in knob for axis in resize.axes}
        kept = [resize for resize in start.recipe.resizes if moved.isdisjoint(resize.axes)]
        unit = functools.reduce(math.gcd, self._axes.sizes(knob[0].axes[0]), LARGEST_UNIT)
        for rounded in dict.fromkeys([size, -(-size // unit) * unit]):
            resizes = (*kept, *(replace(resize, size=rounded) for resize in knob))
            attempt = self._attempts.run(replace(start.recipe, resizes=resizes), aimed=True)
            if attempt.ending is not ProbeEnding.REJECTED:
                break
        if attempt.is_accepted:
            self._attempts.traced(attempt)
        return attempt

    def _followed(
        self, start: Attempt, knob: Knob, gap_of: Callable[[Attempt], float | None], period: float, place: Place
    ) -> tuple[list[Attempt], bool | None]:
        """Follow a gap along one knob. Return the attempts beside its root, and whether a size could reach that.

        The second is None if the gap does not move.
        """
        points: list[tuple[float, float]] = []
        barred: list[Attempt] = []

        def tried(size: int) -> Attempt:
            attempt = self._resized(start, knob, size)
            gap = gap_of(attempt) if attempt.is_accepted else None
            if gap is not None:
                points.append((_size_in(attempt, knob[0]), gap))
            elif attempt.ending is not ProbeEnding.UNUSABLE and not attempt.example.failure and not attempt.is_accepted:
                barred.append(attempt)  # by its cost or by a bound, and not by eager
                if attempt.ending is ProbeEnding.TOO_LARGE and place in self._open and root_of(points or [(0, 0)], 0):
                    self._open[place] = self._open[place] or replace(knob[0], size=size)
            return attempt

        own = max(_size_in(start, resize) for resize in knob)
        for size in (own, own + 1, 2 * own + 2, own - 1):
            if size > 0 and (not points or root_of(points, 0) is None):
                tried(size)
        if not points or root_of(points, 0) is None:
            return [], None
        barred.clear()
        return close_in(tried, points, period), bool(barred)

    def _by_sizes(self, place: Place, start: Attempt) -> bool:
        """Try to turn a take by sizes. Return whether eager rules out every size that would."""
        take = self._take(start, place)

        def gap_of(attempt: Attempt) -> float | None:
            return self._attempts.traced(attempt).takes.get(place, Take(Form.TRUTH, None)).gap

        reachable = []
        for knob in self._knobs() if take.comparison else ():
            beside, could = self._followed(
                start, knob, gap_of, take.comparison.modulus if take.comparison else 0, place
            )
            if len({self._outcome(attempt, place) for attempt in (start, *beside)} - {None}) > 1:
                self._turning += beside
                return False
            reachable += [] if could is None else [could or (bool(beside) and _stalls(beside, gap_of))]
        if self._is_turned(place):
            return False
        if reachable and not any(reachable):
            return True
        held = self._attempts.retraced(start, with_constants=[place]).takes.get(place, take).constants
        numbers = [int(numbers[0]) for numbers in held if len(numbers) == 1 and 2 < numbers[0] < 2**31][:MOST_CONSTANTS]
        sizes = [size for number in numbers for size in (number, number + 1, 2 * number + 1)]
        for knob in [knob for knob in self._knobs() if self._is_moved_by(place, start, knob)]:
            for size in sorted({*sizes, *_LADDER}):
                if self._resized(start, knob, size).ending is ProbeEnding.TOO_LARGE or self._is_turned(place):
                    break
            if self._is_turned(place):
                break
        return False

    def _is_moved_by(self, place: Place, start: Attempt, knob: Knob) -> bool:
        other = self._resized(start, knob, 2 * max(_size_in(start, resize) for resize in knob) + 2)
        take = self._attempts.traced(other).takes.get(place) if other.is_accepted else None
        return take is None or take[:4] != self._take(start, place)[:4]

    def _settle_numbers(self, start: Attempt, places: Sequence[Place]) -> None:
        """Numbers that change nothing one by one may still do so together, as a height and a width."""
        plain, retrace = self._attempts.traced(start), functools.partial(self._attempts.retraced, start)
        described = retrace(with_constants=places).takes
        is_silent = []
        for place in places:
            held = described.get(place, plain.takes[place]).constants
            if not self._reached(start, forcing.telling_numbers(retrace, plain, [place], held), [place]):
                is_silent.append(place)
        together = [place for place in is_silent if not plain.takes[place].origin.is_from_values]
        if len(together) > 1:
            held = [numbers for place in together for numbers in described.get(place, plain.takes[place]).constants]
            self._reached(start, forcing.telling_numbers(retrace, plain, together, list(dict.fromkeys(held))), together)

    def _reached(self, start: Attempt, telling: Iterable[forcing.Forced], places: Sequence[Place]) -> bool:
        """Look for inputs that give these numbers. Return whether any of them matters."""
        plain, matters = self._attempts.traced(start), False
        for forced in telling:
            self._open.update({place: self._open.get(place) for place in places})
            is_by_size = not any(plain.takes[place].origin.is_from_values for place in forced)
            found, could = self._by_size(start, forced) if is_by_size else (self._by_value(start, forced), True)
            turning = [attempt for attempt in found if self._attempts.traced(attempt).signature != plain.signature]
            self._turning += turning[:1]
            matters = matters or could or bool(turning)
        for place in () if matters else places:
            self._open.pop(place, None)
        return matters

    def _by_size(self, start: Attempt, forced: Mapping[Place, float]) -> tuple[list[Attempt], bool]:
        """Reach one number after another. Also return whether only the cost or a bound stood in the way."""
        found = [start]
        for place, number in forced.items():

            def gap_of(attempt: Attempt, place: Place = place, number: float = number) -> float | None:
                take = self._attempts.traced(attempt).takes.get(place)
                return None if take is None else take.outcome - number

            if gap_of(found[0]) == 0:
                continue
            begun, found, is_barred, has_moved = found[0], [], False, False
            for knob in self._knobs():
                beside, could = self._followed(begun, knob, gap_of, 0, place)
                is_barred, has_moved = is_barred or bool(could), has_moved or could is not None
                if beside:
                    found = sorted(beside, key=lambda attempt: abs(gap_of(attempt) or 0))
                    break
            else:
                found = [] if has_moved else self._climbed(begun, gap_of)
            if not found:
                return [], is_barred or not has_moved
        return found, False

    def _climbed(self, start: Attempt, gap_of: Callable[[Attempt], float | None]) -> list[Attempt]:
        """Return an attempt on which a gap that small steps do not move is another."""
        for knob in self._knobs():
            for size in _LADDER:
                attempt = self._resized(start, knob, size)
                if attempt.ending is ProbeEnding.TOO_LARGE:
                    break
                if attempt.is_accepted and gap_of(attempt) != gap_of(start):
                    return [attempt]
        return []

    def _by_value(self, start: Attempt, forced: Mapping[Place, float]) -> list[Attempt]:
        ((place, number),) = forced.items()
        signature = self._attempts.traced(start).signature

        def tried(change: Change) -> tuple[Attempt, float | None]:
            attempt = self._attempts.run(replace(start.recipe, changes=(*start.recipe.changes, change)), aimed=True)
            take = self._attempts.traced(attempt).takes.get(place) if attempt.is_accepted else None
            return attempt, None if take is None else take.outcome - number

        for at in self._attempts.searched_inputs:
            for kind, neutral in (("fill", None), ("scale", 1), ("shift", 0)):
                points = [] if neutral is None else [(float(neutral), self._take(start, place).outcome - number)]
                amount: float | None = number if neutral is None else neutral + 1
                for _ in range(4):
                    if amount is None or abs(amount) > 1e18:
                        break
                    attempt, gap = tried(Change(at, kind, amount))
                    if gap is not None and self._attempts.traced(attempt).signature != signature:
                        return [attempt]
                    points += [] if gap is None else [(amount, gap)]
                    amount = root_of(points, 0) if gap is not None else None
        return []


def _elements(attempt: Attempt) -> float:
    """An empty input is no place to start from."""
    return sum(functools.reduce(operator.mul, tensor.shape, 1) or math.inf for tensor in attempt.example.inputs)


def _size_in(attempt: Attempt, resize: Resize) -> int:
    return attempt.example.inputs[resize.axes[0].input].shape[resize.axes[0].axis]


def _stalls(beside: Sequence[Attempt], gap_of: Callable[[Attempt], float | None]) -> bool:
    """Say whether the search ended short of the root, as where the gap is the least of two sizes."""
    return all(abs(gap_of(attempt) or 0) > 1 for attempt in beside)
