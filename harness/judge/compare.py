"""A runtime's outputs against the right answer: the count, then each shape and dtype, and only then values.

Values that are plainly close pass at once. For the rest, evidence is asked for a piece at a time, the cheapest
first: a few noisy eager runs, then more, then eager with other choices where torch leaves them open.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.judge.arrays import Array
from harness.judge.finding import PASS, Finding, Kind, WrongCount, WrongDtype, WrongShape
from harness.judge.metrics import by_metrics, is_covered, may_be_resized, with_row_order
from harness.judge.rule import USUAL, Rule
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.judge.values import compare_values
from harness.results.vocabulary import Stage, Status

_DOUBTFUL = (Kind.SHAPE, Kind.VALUES, Kind.ILL_CONDITIONED)  # more evidence may change these
_MAY_BE_REORDERED = (Kind.VALUES, Kind.ILL_CONDITIONED, Kind.LOSS_UNJUDGED, Kind.QUANTISED_CHOICE)
# Given an example's number, its outputs and the finding on each, it returns the findings that count.
Reviewer = Callable[[int, Sequence[Array], Sequence[Finding]], Sequence[Finding]]


class Movement(Struct, frozen=True):
    """How far some other eager runs moved each element of each output."""

    spreads: Sequence[Array | None]  # None where no run gave that output
    reshaped: Sequence[bool] = ()
    step: float = 0.0  # of the model's last quantisation
    lost: str = ""  # why some of the noise is missing


class OpenChoices(Struct, frozen=True):
    """What comes of the choices that torch leaves open."""

    lowest_first: "Answer"  # with ties in the order that ONNX asks for
    movement: Movement


class Answer(Struct, frozen=True, kw_only=True):
    """The right outputs for one input, and the ways to more evidence about them."""

    outputs: Sequence[Array]
    labels: Sequence[str] = ()
    repeat: Sequence[Array] | None = None  # what eager gave another time, if that differed
    random: Sequence[int] = ()  # the outputs that were found random on another input, and so withhold a pass already
    resized: Sequence[int] = ()  # those of them whose sizes are random too
    # Under the rounding of a narrower dtype, or of eager's own. Each is from more runs than the one before.
    movements: Callable[[str | None], Iterable[Movement]] = lambda precision: ()
    with_half_sums: Callable[[str | None], Iterable[Movement]] = lambda precision: ()  # the same, added in float16
    choices: Callable[[], OpenChoices | None] = lambda: None
    rule: Rule = USUAL

    def on_a_target_with_half_sums(self) -> "Answer":
        """ONNX does not say in which dtype a product is added up, so float16's own rounding there is no fault."""

        def choices() -> OpenChoices | None:
            found = self.choices()
            return found and replace(found, lowest_first=found.lowest_first.on_a_target_with_half_sums())

        return replace(self, movements=self.with_half_sums, choices=choices)

    def label(self, output: int) -> str:
        return self.labels[output] if self.labels else f"output {output + 1}"


def compare(answer: Answer, actual: Sequence[Array | None], tolerance: UserTolerance = AUTOMATIC) -> list[Finding]:
    """Return a finding for each output, or a single one where their number is not right.

    None stands for an output that a file was made without.
    """
    if answer.repeat is not None and len(answer.repeat) != len(answer.outputs):
        return [Finding(Kind.RANDOM, Stage.COMPARE)]
    if len(actual) != len(answer.outputs):
        return [WrongCount(Kind.OUTPUT_COUNT, Stage.COMPARE, actual=len(actual), expected=len(answer.outputs))]
    findings = _by_the_usual_rule(answer, actual, tolerance)
    present = {at: (answer.outputs[at], got) for at, got in enumerate(actual) if got is not None}
    covered = {at: pair for at, pair in present.items() if is_covered(answer.rule, at) and findings[at] == PASS}
    if covered:
        own, labels = answer.rule.own_metric, [answer.label(at) for at in range(len(actual))]
        agrees = own is None or len(covered) < len(present) or own(answer.outputs, actual)
        for at, finding in by_metrics(answer.rule, labels, covered, tolerance, agrees=agrees).items():
            findings[at] = _named(finding, answer, at)
    for at, pair in present.items():
        if findings[at].kind in _MAY_BE_REORDERED:
            findings[at] = with_row_order(findings[at], *pair, answer.rule.of(at))
    return findings


def _by_the_usual_rule(answer: Answer, actual: Sequence[Array | None], tolerance: UserTolerance) -> list[Finding]:
    """Of an output that a metric covers, this only judges the structure."""
    findings = [_compare_output(answer, at, actual[at], tolerance) for at in range(len(actual))]
    roundings: dict[int, Movement] = {}

    def doubts(among: Iterable[int] = range(len(actual))) -> list[int]:
        return [at for at in among if findings[at].kind in _DOUBTFUL]

    precisions = {at: answer.rule.of(at).precision for at in doubts() if not tolerance}
    for precision in dict.fromkeys(precisions.values()):
        its = [at for at in precisions if precisions[at] == precision]
        for rounding in answer.movements(precision):
            for at in doubts(its):
                findings[at], roundings[at] = _compare_output(answer, at, actual[at], tolerance, rounding), rounding
            if not doubts(its):
                break
    if doubts() and (choices := answer.choices()):
        is_alike = len(choices.lowest_first.outputs) == len(actual)
        others = _by_the_usual_rule(choices.lowest_first, actual, tolerance) if is_alike else findings
        if all(finding.status is Status.PASS for finding in others):
            return [Finding(Kind.OTHER_TIE_ORDER) if at in doubts() else other for at, other in enumerate(others)]
        for at in doubts():
            findings[at] = _compare_output(answer, at, actual[at], tolerance, roundings.get(at), choices.movement)
    for at, rounding in roundings.items():
        if rounding.lost and findings[at].kind is Kind.VALUES:
            said = f"{answer.label(at)} differs, and the harness could not measure whether by rounding: {rounding.lost}"
            findings[at] = Finding(Kind.OUR_FAILURE, Stage.COMPARE, said)
    return findings


def _compare_output(
    answer: Answer,
    at: int,
    got: Array | None,
    tolerance: UserTolerance,
    rounding: Movement | None = None,
    choices: Movement | None = None,
) -> Finding:
    if got is None:
        return Finding(Kind.NOT_IN_FILE)
    wanted, rule = answer.outputs[at], answer.rule.of(at)
    again = wanted if answer.repeat is None else answer.repeat[at]
    is_resized = (may_be_resized(answer.rule, at) or at in answer.resized) and len(got.shape) == len(wanted.shape)
    if got.shape != wanted.shape and again.shape == wanted.shape and not is_resized:
        # A count of the values above a threshold can change with one rounding.
        movements = {Kind.ILL_CONDITIONED: rounding, Kind.LEFT_OPEN: choices}
        kinds = [
            kind for kind, movement in movements.items() if movement and movement.reshaped and movement.reshaped[at]
        ]
        kind = kinds[0] if kinds and len(got.shape) == len(wanted.shape) else Kind.SHAPE
        finding: Finding = WrongShape(kind, Stage.COMPARE, actual=got.shape, expected=wanted.shape)
    elif got.dtype != wanted.dtype and not _is_converted(wanted, got, rule):
        finding = WrongDtype(Kind.DTYPE, Stage.COMPARE, actual=got.dtype, expected=wanted.dtype)
    elif at in answer.random:
        finding = Finding(Kind.SHAPE_ALONE)
    elif is_random(wanted, again):
        finding = Finding(Kind.RANDOM, Stage.COMPARE)
    elif is_covered(answer.rule, at):
        finding = PASS
    else:
        step, precision = rounding.step if rounding else 0, rule.precision
        spreads = (movement.spreads[at] if movement else None for movement in (rounding, choices))
        finding = compare_values(wanted, got, tolerance, next(spreads), next(spreads), step, precision)
    return _named(finding, answer, at)


def is_random(first: Array, again: Array) -> bool:
    return (again.shape, again.dtype) != (first.shape, first.dtype) or compare_values(first, again) != PASS


def _is_converted(wanted: Array, got: Array, rule: Rule) -> bool:
    """Either side may be the one that was converted to the rule's dtype."""
    return wanted.is_float and (got.dtype == rule.precision or (wanted.dtype, got.dtype) == (rule.precision, "float32"))


def _named(finding: Finding, answer: Answer, at: int) -> Finding:
    difference = finding.difference and replace(finding.difference, output=at + 1)
    return finding if finding == PASS else replace(finding, output=answer.label(at), difference=difference)
