"""Whether two different programs print the same result.

Each has its own wording, so only what it fills in is compared: the numbers in their order, and the words in theirs.
Left out are the fixed texts in either script's source, how torch and numpy wrap an array, and timings.
"""

import collections
import difflib
import enum
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from harness.programs.printed import MOST_ALIGNED, Rounding

SHOWN = 100  # characters of a line
_WRAPPING = re.compile(
    r"\b(?:grad_fn=<\w+>|requires_grad=True|dtype=[\w.]+|device='[\w:]+'|(?:values|indices)=(?=tensor))"
    r"|\b(?:tensor|array|torch\.Size|torch\.return_types\.\w+|(?:np|numpy)\.\w+)(?=\()|, shape=\([\d, ]+\)(?=[,)])"
)
_TOKEN = re.compile(
    r"(?P<number>[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d{1,3}(?!\d))?)(?P<percent> ?%)?|[^\W\d]\w*"
    r"|[^\s\w\x00-\x7f]|(?<![^\s\w])[-+*/<>?!](?![^\s\w])"
)
_UNIT = re.compile(r"(?i)[mµun]?s|secs?|(milli|micro)?seconds?|fps|it")
_ABOUT_TIME = re.compile(r"(?i)took|elapsed|latency|load|throughput|fps|\d ?ms\b")


class Printed(Struct, frozen=True):
    text: str
    captions: Sequence[str]  # the fixed texts of its script
    reads_clock: bool
    again: str | None = None  # on a run with other clocks


class Agreement(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    PARTIAL = enum.auto()  # one prints all that the other does, and more
    NOTHING = enum.auto()  # to compare


class PrintedComparison(Struct, frozen=True):
    agreement: Agreement
    lines: tuple[str, str] = ("", "")  # at which they differ
    offset: int = 0  # by which each whole number that differs is off
    compared: tuple[int, int] = (0, 0)  # numbers, and words
    timings: int = 0  # that were left out
    lone_words: int = 0  # that only one prints, beside the same numbers


class _Token(NamedTuple):
    text: str
    line: str
    number: Decimal | None = None
    is_percent: bool = False


def compare_printed(first: Printed, second: Printed, rounding: Rounding) -> PrintedComparison:
    captions = [{_texts(_tokens(text)) for text in one.captions} for one in (first, second)]
    numbers, words, shared, timings = [], [], [], 0
    for printed, own in zip((first, second), captions, strict=True):
        tokens = _tokens(printed.text)
        unsteady = _timings(printed, tokens)
        fixed = _places(tokens, own)
        fixed.update(
            (at, found)
            for at, found in _places(tokens, captions[0] | captions[1]).items()
            if not _is_number(tokens[at])
        )
        kept = [token for at, token in enumerate(tokens) if at not in unsteady and at not in fixed]
        numbers.append(list(filter(_is_number, kept)))
        words.append([token for token in kept if not _is_number(token)])
        shared.append([tokens[at] for at in sorted(fixed) if fixed[at] in captions[0] & captions[1]])
        timings += sum(_is_number(tokens[at]) for at in unsteady)
    by_numbers = _numbers_compared(numbers[0], numbers[1], rounding)
    by_words = _compared(words[0], words[1], _is_same_word)
    found = [by_numbers, by_words]
    if collections.Counter(_texts(shared[0])) == collections.Counter(_texts(shared[1])):  # labels that changed places
        found.append(_compared(shared[0], shared[1], _is_same_word))
    lone_words = 0
    if by_numbers.agreement is Agreement.SAME and not all(words) and any(map(_is_whole, numbers[0])):  # names for ids
        lone_words = len(words[0]) + len(words[1])
        found.remove(by_words)
    for agreement in (Agreement.DIFFERENT, Agreement.PARTIAL):
        if one := next((one for one in found if one.agreement is agreement), None):
            return PrintedComparison(agreement, one.lines, _offset(*numbers) if one is by_numbers else 0)
    counts = len(numbers[0]), min(map(len, words))
    agreement = Agreement.SAME if any(counts) else Agreement.NOTHING
    return PrintedComparison(agreement, compared=counts, timings=timings, lone_words=lone_words)


def _tokens(text: str) -> list[_Token]:
    found = []
    for line in text.splitlines():
        bare = re.sub(r"(?<=[^\W\d])-(?=\d)", " ", _WRAPPING.sub("", line))
        for match in _TOKEN.finditer(bare):
            number = Decimal(match["number"]) if match["number"] else None
            found.append(_Token(match["number"] or match[0], line, number, bool(match["percent"])))
    return found


def _texts(tokens: Iterable[_Token]) -> tuple[str, ...]:
    return tuple(token.text for token in tokens)


def _is_number(token: _Token) -> bool:
    return token.number is not None


def _is_same_word(own: _Token, other: _Token) -> bool:
    return own.text == other.text


def _places(tokens: Sequence[_Token], captions: set[tuple[str, ...]]) -> dict[int, tuple[str, ...]]:
    """Return the places of the tokens that are part of a caption, with that caption. Numbers alone are none."""
    texts, found, by_start = _texts(tokens), dict[int, tuple[str, ...]](), collections.defaultdict(list)
    for caption in sorted(filter(None, captions), key=len, reverse=True):
        by_start[caption[0]].append(caption)
    for at, text in enumerate(texts):
        for caption in by_start.get(text, ()):
            end = at + len(caption)
            if at not in found and texts[at:end] == caption and not all(map(_is_number, tokens[at:end])):
                found.update(dict.fromkeys(range(at, end), caption))
    return found


def _timings(printed: Printed, tokens: Sequence[_Token]) -> set[int]:
    """Return the places of what a run with other clocks printed otherwise. Without such a run, units must tell."""
    found = set[int]()
    if printed.again is not None:
        ours, theirs = _texts(tokens), _texts(_tokens(printed.again))
        if len(ours) == len(theirs):
            found = {at for at, text in enumerate(ours) if text != theirs[at]}
        elif max(len(ours), len(theirs)) <= MOST_ALIGNED:
            changes = difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes()
            found = {at for tag, start, end, _, _ in changes if tag != "equal" for at in range(start, end)}
    for at, token in enumerate(tokens[:-1] if printed.reads_clock else ()):
        if not (_is_number(token) and _UNIT.fullmatch(tokens[at + 1].text)):
            continue
        if at in found or _ABOUT_TIME.search(token.line) or (printed.again is None and "time" in token.line.lower()):
            found |= {at, at + 1}
    return found


def _numbers_compared(ours: Sequence[_Token], theirs: Sequence[_Token], rounding: Rounding) -> PrintedComparison:
    """One program may print each id beside its score, and the other all the ids and then all the scores."""
    is_close = functools.partial(_is_close, rounding=rounding)
    found = _compared(ours, theirs, is_close)
    if found.agreement is Agreement.DIFFERENT:
        apart = _compared(sorted(ours, key=_is_whole), sorted(theirs, key=_is_whole), is_close)
        return found if apart.agreement is Agreement.DIFFERENT else apart
    return found


def _compared(
    ours: Sequence[_Token], theirs: Sequence[_Token], is_same: Callable[[_Token, _Token], bool]
) -> PrintedComparison:
    pairs = enumerate(zip(ours, theirs, strict=False))
    at = next((at for at, pair in pairs if not is_same(*pair)), min(len(ours), len(theirs)))
    if at == len(ours) == len(theirs):
        return PrintedComparison(Agreement.SAME if ours else Agreement.NOTHING)
    fewer, more = sorted((ours, theirs), key=len)
    remaining = iter(more)
    is_part = len(fewer) < len(more) and all(any(is_same(token, other) for other in remaining) for token in fewer)
    own, other = (_shown(tokens[at]) if at < len(tokens) else "" for tokens in (ours, theirs))
    return PrintedComparison(Agreement.PARTIAL if is_part else Agreement.DIFFERENT, (own, other))


def _shown(token: _Token) -> str:
    line = token.line.strip()
    start = max(0, line.find(token.text) - SHOWN // 2) if len(line) > SHOWN else 0
    return ("..." if start else "") + line[start : start + SHOWN] + ("..." if start + SHOWN < len(line) else "")


def _is_whole(token: _Token) -> bool:
    return token.text.lstrip("+-").isdigit() and not token.is_percent


def _is_close(own: _Token, other: _Token, rounding: Rounding) -> bool:
    """Each may be off by half of its own last digit. A percentage is also the same as its fraction."""
    if own.number is None or other.number is None:
        return False
    if _is_whole(own) and _is_whole(other):
        return own.number == other.number
    for percent in {1.0, 0.01 if own.is_percent or other.is_percent else 1.0}:
        sizes, allowed = [], rounding.absolute
        for token, number in ((own, own.number), (other, other.number)):
            scale, exponent = percent if token.is_percent else 1.0, int(number.as_tuple().exponent)
            is_exact = _is_whole(token) or token.text.endswith(".")  # numpy and torch print 1.0000 as "1."
            sizes.append(float(number) * scale)
            allowed += 0 if is_exact else 0.5 * 10.0 ** min(exponent, 300) * scale
        if abs(sizes[0] - sizes[1]) <= allowed * (1 + 1e-9) + rounding.relative * max(map(abs, sizes)):
            return True
    return False


def _offset(ours: Sequence[_Token], theirs: Sequence[_Token]) -> int:
    """One number alone bears out no offset but that of counting from 1."""
    ours, theirs = list(filter(_is_whole, ours)), list(filter(_is_whole, theirs))
    pairs = zip(ours, theirs, strict=False)
    offsets = [int(other.text) - int(own.text) for own, other in pairs if own.number != other.number]
    is_borne_out = len(ours) == len(theirs) and len(set(offsets)) == 1 and (len(offsets) > 1 or abs(offsets[0]) == 1)
    return offsets[0] if is_borne_out else 0
