"""Laying a call's wrong outputs to its inputs, where the graph bears that out.

Not every difference is a fault, since a graph may want another layout or do its own scaling. So the graph is run on the
first program's inputs with each subset of the differences, and with inputs exchanged. The differences that the right
answer does without are the faults.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.comparing.programs.causes import difference, explained
from harness.comparing.programs.judging import as_dtype, same_inputs
from harness.comparing.programs.matching import InputMatch, Pair, matched
from harness.comparing.programs.pairing import rows_of
from harness.comparing.programs.program import RecordedCall
from harness.comparing.programs.scaling import after
from harness.comparing.programs.values import Step, Values, closeness, distance, size, squeezed, values
from harness.facts import Feed
from harness.graphs.file import GraphFile
from harness.graphs.running import run_on
from harness.runner.session import Session

MOST_ATTEMPTS = 24
CLOSED = 10  # times nearer the outputs must come, for two inputs to count as swapped where no name says so
NEARER = 2  # likewise, for a difference to count as one that the graph wants
BLIND = 1e-3  # the share by which the gap may move, and still count as unmoved


class Cause(Struct, frozen=True):
    input: str
    step: Step
    is_usual: bool = True


class Attempt(Struct, frozen=True):
    """Other inputs for the second call."""

    fed: Mapping[str, Values]
    undone: Sequence[Cause]  # the differences that they lack
    is_guess: bool = False


class Mending(Struct, frozen=True):
    faults: Sequence[Cause]  # empty if the graph wants all the differences, or is blind to them
    pair: Pair  # the first call, and the graph's on inputs without those faults


def causes_of(pair: Pair) -> list[Cause]:
    differing, found = [match for match in pair.inputs if not match.is_same], []
    for one, other in itertools.combinations(list(differing), 2):
        if one in differing and other in differing and _holds(pair, one, other) and _holds(pair, other, one):
            found.append(_swapped(one.theirs, other.theirs))
            differing = [match for match in differing if match not in (one, other)]
    for match in differing:
        own, its = pair.first.inputs[match.ours], pair.second.inputs[match.theirs]
        ours, theirs = values(own), values(its)
        if steps := explained(ours, theirs, closeness(own, its)):
            found += [Cause(match.theirs, step) for step in steps]
        else:
            found.append(Cause(match.theirs, Step(difference(ours, theirs)), is_usual=False))
    return found


def mending(
    session: Session, pair: Pair, causes: Sequence[Cause], graph: GraphFile, told: Mapping[str, str]
) -> Mending | None:
    """Take the plainest attempt that runs, unless another comes clearly nearer. Return None if none runs."""
    attempts = list(itertools.islice(_attempts(pair, causes), MOST_ATTEMPTS))
    fed = [_feeds(session, pair.second, attempt.fed) for attempt in attempts]
    examples = [[feeds[wanted.name] for wanted in graph.facts.inputs] for feeds in fed]
    answers = run_on(session, graph, "ort", None, examples, scratch=session.store.scratch).answers if fed else ()
    tried = []
    for attempt, feeds, answer in zip(attempts, fed, answers, strict=False):
        if answer.outputs is None or len(answer.outputs) != len(graph.facts.outputs):
            continue
        outputs = {name: output.feed for name, output in zip(graph.facts.outputs, answer.outputs, strict=True)}
        made = replace(pair.second, inputs=feeds, outputs=outputs, whole=None, row=0)
        made = rows_of(made, session.store.scratch)[0] if pair.second.whole else made
        again = replace(matched([(pair.first, made)], told)[0], inputs=())
        if again.outputs:
            tried.append((attempt, again))
    if not tried:
        return None
    attempt, again = min(tried, key=lambda entry: entry[1].distance)
    if again.distance * (CLOSED if attempt.is_guess else NEARER) > min(tried[0][1].distance, 1):
        attempt, again = tried[0]
    is_blind = math.isclose(again.distance, pair.distance, rel_tol=BLIND)
    return Mending(() if is_blind else attempt.undone, again)


def _feeds(session: Session, made: RecordedCall, given: Mapping[str, Values]) -> dict[str, Feed]:
    """A row is repeated to the size of its batch, which the graph may have fixed."""
    found = {}
    for name, feed in made.inputs.items():
        array = given[name] if name in given else values(feed)
        if made.whole and size(whole := made.whole.inputs[name]) > 1:
            array = array.repeat(whole.shape[0], 0)
        found[name] = as_dtype(session, array, feed.dtype)
    return found


def _attempts(pair: Pair, causes: Sequence[Cause]) -> Iterator[Attempt]:
    """Yield the first program's own inputs first."""
    optional = [cause for cause in causes if cause.step.apply]
    plainest = None
    for count in range(len(optional) + 1):
        for kept in itertools.combinations(optional, count):
            with contextlib.suppress(ValueError):  # a later step needs an earlier one
                fed = {
                    **same_inputs(pair),
                    **{one.theirs: _fed(pair, one, kept) for one in pair.inputs if not one.is_same},
                }
                attempt = Attempt(fed, [cause for cause in causes if cause not in kept])
                plainest = plainest or attempt
                yield attempt
    if plainest is None:
        return
    fed = dict(plainest.fed)
    for one, other in itertools.combinations(fed, 2):
        if fed[one].shape == fed[other].shape and distance(fed[one], fed[other]):
            yield Attempt(
                {**fed, one: fed[other], other: fed[one]}, [*plainest.undone, _swapped(one, other)], is_guess=True
            )


def _fed(pair: Pair, match: InputMatch, kept: Sequence[Cause]) -> Values:
    its = pair.second.inputs[match.theirs]
    steps = [cause.step for cause in kept if cause.input == match.theirs]
    array = after(steps, values(pair.first.inputs[match.ours]))
    if its.dtype == "uint8" and array.size and not -0.5 <= array.min() <= array.max() < 255.5:
        raise ValueError("it is not made of bytes")
    if squeezed(array.shape) == squeezed(its.shape):
        return array.reshape(its.shape)
    return array.reshape(_with_rank(array.shape, len(its.shape)))


def _with_rank(shape: tuple[int, ...], rank: int) -> tuple[int, ...]:
    return ((1,) * rank + shape)[len(shape) :]


def _holds(pair: Pair, one: InputMatch, other: InputMatch) -> bool:
    """Say whether the second call's `one` holds the first call's `other`."""
    own, its = pair.first.inputs[other.ours], pair.second.inputs[one.theirs]
    return distance(values(own), values(its)) <= closeness(own, its)


def _swapped(one: str, other: str) -> Cause:
    return Cause(one, Step(f"it is swapped with {other!r}"))
