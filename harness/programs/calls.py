"""Where the calls of two runs of one script first part, judged from their sketches."""

import enum
import itertools
import math
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from harness.facts.programs import ProgramCall, ProgramRun, Sketch
from harness.judge.closeness import program_tolerance
from harness.programs.printed import Rounding

# A number that the script works out may be off by these multiples of what its calls were seen to differ by.
RELATIVE_ROOM, ABSOLUTE_ROOM = 100, 16
INHERITED_ROOM = 4  # and a call by this multiple of what a less exact module before it was


class Where(enum.Enum):
    CALL = enum.auto()  # another piece is called, or none
    INPUT = enum.auto()
    OUTPUT = enum.auto()


class Parting(Struct, frozen=True):
    call: int
    where: Where
    tensor: int = 0
    distance: float = math.inf  # as a share of the tensor's size. Infinite where a shape or an integer differs


class Tie(Struct, frozen=True):
    """Two elements of an output whose order the runs disagree on."""

    call: int
    tensor: int
    places: tuple[int, int]  # the reference's larger one first
    margin: float
    value: float


class Agreement(Struct, frozen=True):
    calls: int  # that agree
    parting: Parting | None
    first_distance: float = 0.0
    distance: float = 0.0  # the largest, among the calls that agree
    element_error: float = 0.0  # likewise, of the typical error of one element

    def rounding(self, tolerance: float) -> Rounding:
        return Rounding(min(tolerance, RELATIVE_ROOM * self.distance), ABSOLUTE_ROOM * self.element_error)


def distance(expected: Sketch, actual: Sketch) -> float:
    if (expected.dtype, expected.shape, expected.exact) != (actual.dtype, actual.shape, actual.exact):
        return math.inf
    apart = math.dist(expected.sums, actual.sums)
    return apart and apart / max(expected.norm, actual.norm, apart / 2)


def tolerance_of(run: ProgramRun, piece: str | None = None) -> float:
    """Go by the coarsest tensor in the calls of the piece of this name, or else of the whole program."""
    own = [made for made in run.calls if piece in (None, run.pieces[made.piece].name)]
    dtypes = {sketch.dtype for made in own for sketch in (*made.inputs, *made.outputs)}
    return program_tolerance(next((dtype for dtype in ("bfloat16", "float16") if dtype in dtypes), None))


def agreement(
    reference: ProgramRun,
    other: ProgramRun,
    tolerance: float,
    excused: Collection[int] = (),
    looser: Mapping[str, float] | None = None,
) -> Agreement:
    """The outputs of an `excused` call are known to differ by rounding alone, however far apart they are.

    `looser` gives some pieces, by their names, a tolerance of their own. What they are off by, later calls inherit.
    """
    first = largest = element = inherited = 0.0
    compared = min(len(reference.calls), len(other.calls))
    for number, (own, its) in enumerate(zip(reference.calls, other.calls, strict=False)):
        found = Agreement(number, Parting(number, Where.CALL), first, largest, element)
        if reference.pieces[own.piece].name != other.pieces[its.piece].name:
            return found
        own_limit = (looser or {}).get(reference.pieces[own.piece].name)
        limit = own_limit or tolerance + INHERITED_ROOM * inherited
        for where, at, expected, actual in _pairs(own, its):
            apart = distance(expected, actual) if expected and actual else math.inf
            if apart > limit and not (number in excused and where is Where.OUTPUT and math.isfinite(apart)):
                return Agreement(number, Parting(number, where, at, apart), first, found.distance, found.element_error)
            if expected and apart:
                largest = max(largest, apart)
                if own_limit:
                    inherited = max(inherited, apart)
                element = max(element, apart * expected.norm / math.sqrt(math.prod(expected.shape)))
        first = first or largest
    parting = None if reference.count == other.count else Parting(compared, Where.CALL)
    return Agreement(compared, parting, first, largest, element)


def first_tie(reference: ProgramRun, other: ProgramRun, calls: int) -> Tie | None:
    """Look among the first calls, the latest first, for the leaders of a row that have changed places."""
    for number in reversed(range(calls)):
        own, its = reference.calls[number], other.calls[number]
        for at, (expected, actual) in enumerate(zip(own.outputs, its.outputs, strict=False)):
            if expected.places != actual.places or not expected.places:
                continue
            width = expected.shape[-1] if expected.shape and expected.shape[-1] > 1 else math.prod(expected.shape)
            elements = zip(expected.places, expected.values, actual.values, strict=True)
            for _, row in itertools.groupby(elements, lambda element: element[0] // width):  # noqa: B023
                ranked = sorted(row, key=lambda element: -element[1])
                for (place, value, got), (next_place, next_value, next_got) in itertools.pairwise(ranked):
                    if next_got > got or (next_got == got and next_place < place):
                        return Tie(number, at, (place % width, next_place % width), value - next_value, value)
    return None


def _pairs(own: ProgramCall, its: ProgramCall) -> Iterator[tuple[Where, int, Sketch | None, Sketch | None]]:
    for where, ours, theirs in ((Where.INPUT, own.inputs, its.inputs), (Where.OUTPUT, own.outputs, its.outputs)):
        for at, (expected, actual) in enumerate(itertools.zip_longest(ours, theirs)):
            yield where, at, expected, actual
