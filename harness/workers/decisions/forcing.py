"""Which takes matter. The model is traced again on the same inputs, with a take forced to another result.

So a check is told by what its other path does: it raises, or it gives the same program. And a number that Python may
use in any way shows the values for which the program becomes another, without any input that large being built.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterator, Mapping, Sequence

from harness.workers.decisions.constants import Numbers
from harness.workers.decisions.tracing import Form, Place, Trace

Forced = Dict[Place, Any]
Retrace = Callable[[Mapping[Place, Any]], Trace]
MOST_FORCED = 8  # traces for one truth. `a and b` needs both forced
MOST_CONSTANTS, MOST_TELLING = 24, 6
_LADDER = [16**power for power in range(1, 7)]


def is_a_check(retrace: Retrace, plain: Trace, place: Place) -> bool:
    """Say whether the other path of a truth only raises or changes nothing, whatever is decided along it."""
    waiting = [({place: not plain.takes[place].outcome}, set(plain.takes))]
    for _ in range(MOST_FORCED):
        forced, known = waiting.pop()
        found = retrace(forced)
        new = {other: take for other, take in found.takes.items() if other not in known and other.earlier < MOST_FORCED}
        takes_more = any(take.form is not Form.TRUTH for take in new.values())
        if not (found.is_refusal or (found.is_program_of(plain) and not takes_more)):
            return False
        for other, take in new.items():
            if take.form is Form.TRUTH and (take.origin.sizes or take.origin.is_from_values):
                waiting.append(({**forced, other: not take.outcome}, {*known, *new}))
        if not waiting:
            return True
    return False


def telling_numbers(retrace: Retrace, plain: Trace, places: Sequence[Place], held: Sequence[Numbers]) -> list[Forced]:
    """Return numbers for these takes on which the program is another, and then some on which an operator fails."""
    endings: dict[object, tuple[Forced, bool]] = {}

    def differs(forced: Forced) -> Trace | None:
        found = retrace(forced)
        return None if found.is_refusal or found.is_program_of(plain) else found

    for forced in _candidates(plain, places, held):
        found = differs(forced)
        if found and len(endings) < MOST_TELLING + sum(failed for _, failed in endings.values()):
            ending = found.signature or (found.failure and (found.failure.line, found.failure.chain[0].type))
            endings.setdefault(ending, (forced, found.signature is None))
        # A number that goes straight into the graph changes it whatever it becomes.
        if found and found.signature and forced == {place: plain.takes[place].outcome + 1 for place in places}:
            return [forced]
    own = max(plain.takes[place].outcome for place in places)
    for sign in (1, -1) if any(plain.takes[place].origin.is_from_values for place in places) else (1,):
        rungs = [sign * rung for rung in _LADDER if rung > own * sign]
        same, other = own, next((rung for rung in rungs if differs(dict.fromkeys(places, rung))), None)
        while other is not None and sign > 0 and other - same > max(1, other / 64):
            middle = (same + other) // 2
            same, other = (same, middle) if differs(dict.fromkeys(places, middle)) else (middle, other)
        if other is not None:
            endings[sign] = dict.fromkeys(places, other), False
    return [forced for forced, _ in sorted(endings.values(), key=lambda ending: ending[1])][: MOST_TELLING + 2]


def _candidates(plain: Trace, places: Sequence[Place], held: Sequence[Numbers]) -> Iterator[Forced]:
    for step in (1, -1):
        yield {place: plain.takes[place].outcome + step for place in places}
    if len(places) > 1:
        for numbers in [numbers for numbers in held if len(numbers) > 1][:MOST_TELLING]:
            yield dict(zip(places[::-1], numbers[::-1]))
    is_size = not any(plain.takes[place].origin.is_from_values for place in places)
    singles = [numbers[0] for numbers in held if len(numbers) == 1 and (numbers[0] >= 0 or not is_size)]
    for number in dict.fromkeys([*singles[:MOST_CONSTANTS], 0, 1]):
        yield dict.fromkeys(places, number)
    for number in singles[: MOST_CONSTANTS // 3]:
        yield dict.fromkeys(places, number + 1)
