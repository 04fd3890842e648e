"""Judging the outputs that are meant to differ: by the user's metrics, or else by saying what they lose."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from harness.facts import STRING
from harness.judge.arrays import Array
from harness.judge.finding import PASS, Finding, JudgedLoss, Kind
from harness.judge.loss import has_stray_nan, measured
from harness.judge.matching import matched_shares, reordered_share
from harness.judge.rule import Rule
from harness.judge.tolerance import UserTolerance
from harness.judge.values import compare_values
from harness.results.metrics import Loss, Metric, Minimum
from harness.results.vocabulary import Stage
from harness.results.wording import rounded_down

REORDERED = 0.9  # the share of matched rows from which a difference is put down to their order
MOST_REORDERED = 1 << 16  # elements of an output that is searched for that, unasked


def is_covered(rule: Rule, at: int) -> bool:
    """Say whether an output is judged here, and not by the usual rule."""
    return bool(rule.own_metric or rule.of(at).minimums or rule.of(at).is_quantised)


def may_be_resized(rule: Rule, at: int) -> bool:
    """A detector may find a row more or less, and the user's own function may allow for anything."""
    metrics = {minimum.metric for minimum in rule.of(at).minimums}
    return metrics <= {Metric.MATCHED} and bool(metrics or rule.own_metric)


def suits(metric: Metric, outputs: Sequence[Array], *, is_named: bool) -> bool:
    """Say whether a metric means something for an output, which is given as it is on each example."""
    first, has_rows = outputs[0], any(output.shape[-1:] > (1,) for output in outputs)
    if metric is Metric.MATCHED:
        return first.dtype != STRING and (is_named or bool(first.shape))
    if metric is Metric.TOP1 and not first.is_float:
        return is_named and first.dtype != STRING
    return first.is_float and (has_rows or metric is Metric.SNR)


def by_metrics(
    rule: Rule,
    labels: Sequence[str],
    pairs: Mapping[int, tuple[Array, Array]],
    tolerance: UserTolerance,
    *,
    agrees: bool,
) -> dict[int, Finding]:
    """Judge the covered outputs of one input. `agrees` is what the user's own function said of them."""
    in_any_order = [at for at in pairs if any(one.metric is Metric.MATCHED for one in rule.of(at).minimums)]
    shares = matched_shares({at: pairs[at] for at in in_any_order}, tolerance, is_quantised=rule.is_quantised)
    found = {}
    for at, (expected, actual) in pairs.items():
        minimums = rule.of(at).minimums
        if not may_be_resized(rule, at) and has_stray_nan(expected, actual):
            # Any finite error is allowed here, so that the NaN or the infinity is the one that is named.
            found[at] = compare_values(expected, actual, UserTolerance(atol=1e300))
        elif minimums or rule.own_metric:
            loss = measured(expected, actual, labels[at], [minimum.metric for minimum in minimums])
            found[at] = _held_to(minimums, replace(loss, matched=shares.get(at)), agrees=agrees)
        else:
            found[at] = _unjudged(expected, actual, labels[at])
    return found


def with_row_order(finding: Finding, expected: Array, actual: Array, rule: Rule) -> Finding:
    """Add the share of matched rows to a finding on values, if the rows mostly just change places."""
    if expected.shape != actual.shape or not 1 < expected.size <= MOST_REORDERED or expected.dtype == STRING:
        return finding
    share = reordered_share(expected, actual, is_quantised=rule.is_quantised)
    if share < REORDERED:
        return finding
    return replace(finding, matched=share, loss=finding.loss and replace(finding.loss, matched=share))


def passing_flags(losses: Sequence[Loss]) -> list[str]:
    """Return flags each of which, alone, accepts these losses."""
    found = []
    for metric, digits in ((Metric.COSINE, 3), (Metric.MATCHED, 2), (Metric.SNR, 0)):
        figures = [figure for loss in losses if (figure := loss.figure(metric)) is not None]
        if figures and len(figures) == len(losses):
            found.append(Minimum(metric, rounded_down(min(figures), digits)).flag.replace("=", " "))
    return found


def _held_to(minimums: Sequence[Minimum], loss: Loss, *, agrees: bool) -> Finding:
    missed = tuple(minimum for minimum in minimums if (loss.figure(minimum.metric) or 0) < minimum.value)
    if missed or not agrees:
        return JudgedLoss(Kind.LOSS_TOO_HIGH, Stage.COMPARE, loss=loss, minimums=missed)
    return JudgedLoss(Kind.LOSS_ACCEPTED, loss=loss, minimums=tuple(minimums))


def _unjudged(expected: Array, actual: Array, label: str) -> Finding:
    found = compare_values(expected, actual)
    if found == PASS:
        return found
    if not expected.is_float:
        return Finding(Kind.QUANTISED_CHOICE, Stage.COMPARE, difference=found.difference)
    has_rows = suits(Metric.COSINE, [expected], is_named=False)
    loss = measured(expected, actual, label, [Metric.SNR, Metric.COSINE] if has_rows else [Metric.SNR])
    # A cosine would be that of the largest channels alone.
    return Finding(Kind.LOSS_UNJUDGED, Stage.COMPARE, loss=replace(loss, cosine=None) if loss.channels else loss)
