"""Which nodes to keep in float32, given how a converted graph fails.

Each step reads one kind of evidence and proposes a plan. The first three follow from the failure itself. The last two
rank or group the nodes, and then try as few as will do on the inputs that failed.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.diagnose.optimizer import fewest
from harness.engine.trial import Trial
from harness.facts.precision import FLOAT16, STATIC, Focus, Sensitivities
from harness.facts.ranges import Quantity
from harness.fixes.precision.converter import Converter, Plan
from harness.judge.finding import Finding, Kind, RuntimeFailure
from harness.judge.loss import measured
from harness.references.reference import Batch
from harness.results.metrics import Loss, Metric
from harness.results.vocabulary import Stage, Status
from harness.verify.ranges import past_float16
from harness.verify.verification import InputResult, Meeting

UNEXPLAINED = 20  # dB, by which a runtime is worse than rounding accounts for if its own kernel is to blame
MOST_TRIED_ALONE = 8  # nodes of the operators that a runtime gets wrong


class Fault(Struct, frozen=True, kw_only=True):
    plan: Plan
    runtime: str
    finding: Finding
    batch: Batch  # the one input that it is about
    result: InputResult | None  # on that input, if the graph ran
    is_real: bool  # that input is one of the user's data set
    state: Sequence[tuple[str, str]] = ()  # the inputs and outputs of a stream that drifted


class Widening:
    def __init__(self, trial: Trial, converter: Converter, fault: Fault, passes: Callable[[Plan], bool]) -> None:
        """`passes` tries a plan where the fault showed."""
        self._trial, self._converter, self._fault, self._passes = trial, converter, fault, passes
        self._plan, self._narrow = fault.plan, {node.name: node for node in converter.narrow(fault.plan)}

    def better(self) -> Plan | None:
        steps = (self._overflowing, self._refused, self._recurrent, self._recalibrated, self._measured)
        return next((plan for step in steps if (plan := step()) and plan != self._plan), None)

    def _keeping(self, reasons: Mapping[str, str]) -> Plan:
        return self._plan.with_wide({name: why for name, why in reasons.items() if name in self._narrow})

    def _overflowing(self) -> Plan | None:
        """A value is only in float32 if the node that gives it is, and all that read it."""
        fault, reasons = self._fault, dict[str, str]()
        if self._converter.method != FLOAT16 or fault.finding.stage is not Stage.COMPARE:
            return None
        meeting = Meeting(self._trial.session, self._converter.converted(self._plan), fault.runtime, fault.batch)
        peaks = [
            peak
            for peak in past_float16(meeting)
            if peak.quantity is Quantity.RESULT or fault.runtime in peak.shown_by or peak == fault.finding.peak
        ]
        where = " on a probe, which --bound can rule out" if fault.batch.calls[0].derived else ""
        for peak in peaks:
            reasons.setdefault(peak.name, f"its {peak.quantity.value} overflows float16, at {peak.size:.3g}{where}")
        for peak in peaks:
            for reader in peak.readers:
                reasons.setdefault(reader, f"it reads a value that overflows float16{where}")
        return self._keeping(reasons)

    def _refused(self) -> Plan | None:
        finding = self._fault.finding
        operators = {*finding.operators, finding.node} if isinstance(finding, RuntimeFailure) else set()
        why = f"{self._fault.runtime} cannot run this operator's narrow form"
        return self._keeping({name: why for name, node in self._narrow.items() if node.operator in operators})

    def _recurrent(self) -> Plan | None:
        if self._fault.finding.kind is not Kind.DRIFT:
            return None
        nodes, (fed, kept) = self._converter.nodes.values(), map(set, zip(*self._fault.state, strict=True))
        for node in nodes:
            fed.update(node.gives if fed.intersection(node.reads) else ())
        for node in reversed(list(nodes)):
            kept.update(node.reads if kept.intersection(node.gives) else ())
        why = "it carries the state, whose rounding adds up over a stream"
        return self._keeping({node.name: why for node in nodes if fed & kept & set(node.gives)})

    def _recalibrated(self) -> Plan | None:
        """An example or a probe may reach further than the real inputs do, and be clipped."""
        feeds = self._fault.batch.feeds[0]
        if self._converter.method != STATIC or self._fault.is_real or feeds in self._plan.calibration:
            return None
        plan = replace(self._plan, calibration=[*self._plan.calibration, feeds])
        return plan if self._passes(plan) else None

    def _measured(self) -> Plan | None:
        if not self._narrow:
            return replace(self._plan, stores_int8=False)
        if not (losses := self._losses()):
            return self._by_operator()
        focus = [
            Focus(at, loss.channels.axis, loss.channels.runs) if loss.channels else Focus(at)
            for at, loss in losses.items()
        ]
        found = self._converter.sensitivities(self._plan, self._fault.batch.feeds[0], focus)
        is_explained = min(loss.snr for loss in losses.values()) > _decibels(found.together) - UNEXPLAINED
        return self._most_sensitive(found) if is_explained else self._by_operator()

    def _losses(self) -> dict[int, Loss]:
        """Measure the outputs that failed, or all if that input alone does not."""
        result = self._fault.result
        if result is None or result.outputs is None or len(result.outputs) != len(result.expected):
            return {}
        failed = [at for at, finding in enumerate(result.by_output) if finding.status is not Status.PASS]
        return {
            at: measured(
                result.expected[at], result.outputs[at], "", [Metric.SNR] if result.expected[at].is_float else []
            )
            for at in failed or range(len(result.expected))
        }

    def _most_sensitive(self, found: Sensitivities) -> Plan | None:
        reasons = [
            f"narrowing it alone leaves {round(_decibels(error))} dB of signal over noise"
            if at < found.measured
            else "it is in a part of the graph that adds much of the noise"
            for at, error in enumerate(found.errors)
        ]

        def first(count: int) -> Plan:
            return self._keeping(dict(zip(found.nodes[:count], reasons, strict=False)))

        if self._plan.stores_int8 and not self._passes(first(len(reasons))):
            return replace(self._plan, stores_int8=False)
        most = max(count for count in range(len(reasons) + 1) if self._converter.is_smaller(first(count)))
        enough = _least(most, lambda count: self._passes(first(count)))
        return first(enough) if enough else None

    def _by_operator(self) -> Plan | None:
        """Rounding does not account for it, so some kernel of this runtime does. Those with weights are tried last."""
        why = f"{self._fault.runtime} fails with it narrow, though rounding alone would not"
        nodes = sorted(self._narrow.values(), key=lambda node: sum(node.weights.values()))

        def named(operators: Iterable[str]) -> list[str]:
            wanted = set(operators)
            return [node.name for node in nodes if node.operator in wanted]

        def suffice(names: Iterable[str]) -> bool:
            return self._passes(self._keeping(dict.fromkeys(names, why)))

        operators = list(reversed(dict.fromkeys(node.operator for node in reversed(nodes))))
        if not suffice(named(operators)):
            return replace(self._plan, stores_int8=False)
        names = named(fewest(operators, lambda some: suffice(named(some))))
        return self._keeping(dict.fromkeys(fewest(names, suffice) if len(names) <= MOST_TRIED_ALONE else names, why))


def _least(most: int, suffices: Callable[[int], bool]) -> int | None:
    """Double a count until it suffices, and then halve the gap to the last that did not."""
    too_few, enough = 0, min(1, most)
    while not (enough and suffices(enough)):
        if enough == most:
            return None
        too_few, enough = enough, min(2 * enough, most)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if suffices(middle) else (middle, enough)
    return enough


def _decibels(error: float) -> float:
    return -10 * math.log10(max(error, 1e-20))
