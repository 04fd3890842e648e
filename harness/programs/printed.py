"""Whether two runs printed the same, apart from rounding and from what no two runs share."""

import difflib
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

MOST_ALIGNED = 5000  # words, since aligning takes the square of their number
SHOWN = 60  # characters on either side of a difference
_NUMBER = r"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d{1,3}(?!\d))?"
_WORD = re.compile(rf"(?P<number>{_NUMBER})|[^\W\d]+|\S")
_GRADIENT = re.compile(r",\s*(?:grad_fn=<\w+>|requires_grad=True)")  # which torch prints, and a file has none of


class Rounding(Struct, frozen=True):
    """How far a printed fraction may be off, beyond one in its last digit. Whole numbers must be equal."""

    relative: float = 0.0
    absolute: float = 0.0


class TextDifference(Struct, frozen=True):
    line: int  # of the reference, from 1
    expected: str
    actual: str


class TextComparison(Struct, frozen=True):
    difference: TextDifference | None
    unsteady: int = 0  # the reference's words that were not compared


class _Word(NamedTuple):
    text: str
    is_number: bool
    start: int

    @property
    def outline(self) -> str:
        return "#" if self.is_number else self.text


def compare_text(expected: str, actual: str, rounding: Rounding, again: str | None = None) -> TextComparison:
    """`again` is what the reference printed on another run. Words that differ there are not compared."""
    expected, actual = _GRADIENT.sub("", expected), _GRADIENT.sub("", actual)
    ours, theirs, unsteady = _words(expected), _words(actual), set[int]()
    if again is not None:
        for own, _ in _differing(ours, _words(_GRADIENT.sub("", again)), None):
            unsteady.update(own or [own.start - 1, own.start])
    for own, other in _differing(ours, theirs, rounding):
        if not (unsteady.issuperset(own) if own else unsteady & {own.start - 1, own.start}):
            first = next((at for at in own if at not in unsteady), own.start)
            here, there = _start(ours, first, expected), _start(theirs, other.start, actual)
            found = TextDifference(expected.count("\n", 0, here) + 1, _around(expected, here), _around(actual, there))
            return TextComparison(found, len(unsteady))
    return TextComparison(None, len(unsteady))


def _words(text: str) -> list[_Word]:
    return [_Word(match[0], match.lastgroup == "number", match.start()) for match in _WORD.finditer(text)]


def _differing(
    ours: Sequence[_Word], theirs: Sequence[_Word], rounding: Rounding | None
) -> Iterator[tuple[range, range]]:
    for own, other, is_alike in _aligned([word.outline for word in ours], [word.outline for word in theirs]):
        if not is_alike:
            yield own, other
            continue
        for at, its in zip(own, other, strict=True):
            if ours[at].text != theirs[its].text and not (rounding and _is_close(ours[at], theirs[its], rounding)):
                yield range(at, at + 1), range(its, its + 1)


def _aligned(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[range, range, bool]]:
    if len(ours) == len(theirs):
        for at, (own, other) in enumerate(zip(ours, theirs, strict=True)):
            yield range(at, at + 1), range(at, at + 1), own == other
    elif max(len(ours), len(theirs)) <= MOST_ALIGNED:
        for tag, start, end, its_start, its_end in difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes():
            yield range(start, end), range(its_start, its_end), tag == "equal"
    else:
        head = _shared(ours, theirs)
        tail = _shared(ours[head:][::-1], theirs[head:][::-1])
        yield range(head), range(head), True
        yield range(head, len(ours) - tail), range(head, len(theirs) - tail), False
        yield range(len(ours) - tail, len(ours)), range(len(theirs) - tail, len(theirs)), True


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> int:
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((at for at, (own, other) in pairs if own != other), min(len(ours), len(theirs)))


def _is_close(own: _Word, other: _Word, rounding: Rounding) -> bool:
    first, second = Decimal(own.text), Decimal(other.text)
    # Python drops trailing zeros, so the longer of the two shows how many digits were meant.
    exponent = min(int(first.as_tuple().exponent), int(second.as_tuple().exponent))
    if not exponent:  # a whole number, which may stand before a full stop
        return first == second
    allowed = Decimal(10) ** exponent + Decimal(rounding.relative) * abs(first) + Decimal(rounding.absolute)
    return abs(first - second) <= allowed


def _start(words: Sequence[_Word], at: int, text: str) -> int:
    return words[at].start if at < len(words) else len(text)


def _around(text: str, at: int) -> str:
    start, end = text.rfind("\n", 0, at) + 1, (text + "\n").index("\n", at)
    before, after = "..." if at - SHOWN > start else "", "..." if at + SHOWN < end else ""
    return before + text[max(start, at - SHOWN) : min(end, at + SHOWN)].strip() + after
