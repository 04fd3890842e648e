"""The search for a smaller file.

A whole check is costly, so nodes are widened until the graph passes on a few hard inputs, which at first are just the
examples. Only then is it checked. An input on which that fails joins the hard ones.
"""

import contextlib
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.judgement import Judgement
from harness.errors import HarnessError
from harness.facts.precision import DYNAMIC, FLOAT16, STATIC
from harness.fixes.fix import Proven
from harness.fixes.precision import calibration
from harness.fixes.precision.converter import Converter, Plan
from harness.fixes.precision.records import Figures, Narrowed
from harness.fixes.precision.widening import Fault, Widening
from harness.inputs.inputs import FailingInput
from harness.judge import wording
from harness.judge.finding import PASS, Finding, Kind
from harness.judge.loss import measured, worst_losses
from harness.judge.rule import Rule
from harness.progress import working
from harness.references.reference import Batch, UnjudgedError
from harness.results.metrics import Metric
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import counted
from harness.verify.verify import verify

MOST_CHECKS = 5
SCALES_BY_AXIS_OPSET = 13
_OF_ROUNDING = (Kind.ILL_CONDITIONED, Kind.QUANTISED_CHOICE)  # inconclusive, and yet wider nodes may settle them
_BY_CONVERTER = "it is not among the nodes that this conversion narrows"
_AN_ANGLE = "it makes an angle of integers, which float16 only holds up to 2,048"


class NothingSmaller(Struct, frozen=True):
    why: str


def narrowed(proven: Proven, precision: str) -> Proven | NothingSmaller:
    """Return a smaller graph that passes in the same runtimes, by the user's rules."""
    with working(f"{proven.trial.case.name} in {precision}") as task:
        try:
            return _Search(proven, precision, task.update).run()
        except UnjudgedError as error:
            raise HarnessError(f"the {precision} file could not be judged: {wording.detail(error.finding)}") from error


class _Search:
    def __init__(self, proven: Proven, precision: str, tell: Callable[[str], None]) -> None:
        self._proven, self._tell, settings = proven, tell, proven.trial.session.settings
        self._runtimes = [cell.runtime for cell in proven.cells]
        sample = {} if precision == FLOAT16 else calibration.sample(proven.trial)
        self._converter = Converter(proven.trial, proven.graph, precision, can_calibrate=bool(sample))
        self._sample = sample if self._converter.method == STATIC else {}
        # A tolerance takes the place of any rule, as it does for a file that is given.
        is_lossy = bool(settings.minimums or settings.metric)
        rule = Rule(precision=FLOAT16) if precision == FLOAT16 else Rule(is_quantised=is_lossy)
        self._trial = proven.trial.held_to(rule, calibrated=self._sample.keys())
        self._hard: list[Batch] = []  # beyond the examples
        self._real: set[int] = set()  # the places of those that are of the data set
        self._used: set[str] = set(self._sample)  # the real inputs that played a part
        self._has_share = settings.min_share < 1

    def run(self) -> Proven | NothingSmaller:
        can_store = self._converter.method == DYNAMIC and (self._proven.graph.facts.opset or 0) >= SCALES_BY_AXIS_OPSET
        plan = Plan(dict.fromkeys(self._converter.angles, _AN_ANGLE), list(self._sample.values()), can_store)
        if not self._converter.is_smaller(plan):
            return NothingSmaller("The graph has too few float32 weights that ONNX Runtime's tools can convert")
        checks = 0
        while True:  # each round widens a node or its matrix, or calibrates on one more input
            if (fault := self._on_hard_inputs(plan)) is None:
                checks += 1
                self._tell(f"check {checks}, with {counted(len(plan.wide), 'node')} in float32")
                if (fault := self._in_a_check(plan)) is None:
                    return self._found(plan, checks)
                if checks == MOST_CHECKS:
                    return _given_up(fault, f"The search ends after {checks} checks")
            if (better := self._widened(fault)) is None or not self._converter.is_smaller(better):
                return _given_up(fault, "It only passes with so many nodes in float32 that it is no smaller, if at all")
            plan = better

    def _widened(self, fault: Fault) -> Plan | None:
        if not (fault.finding.status.failed or fault.finding.kind in _OF_ROUNDING):
            return None
        self._tell(f"looking for the nodes that fail in {fault.runtime}")

        def passes(plan: Plan) -> bool:
            """No single input shows a share or a drift."""
            if fault.finding.kind in (Kind.SHARE_TOO_LOW, Kind.DRIFT):
                return self._checked(plan, fault.runtime).finding.kind is not fault.finding.kind
            return self._tried(plan, fault.runtime).finding.status is Status.PASS

        return Widening(self._trial, self._converter, fault, passes).better()

    def _tried(self, plan: Plan, runtime: str) -> Judgement:
        """Judge a plan on the hard inputs. An example's miss that a share may excuse is left to the check."""
        failing = FailingInput(Batch.joined(self._hard), PASS) if self._hard else None
        with contextlib.closing(self._trial.variant(failing=failing, probed=False)) as trial:
            found = _sound(trial.verify(self._converter.converted(plan), runtime))
        may_pass = found.finding.status is Status.INCONCLUSIVE and found.finding.kind not in _OF_ROUNDING
        is_miss = self._has_share and found.finding.kind is Kind.LOSS_TOO_HIGH and not found.finding.on_probe
        return replace(found, finding=PASS) if may_pass or is_miss else found

    def _checked(self, plan: Plan, runtime: str) -> Judgement:
        return _sound(self._trial.verified(self._proven.options, runtime, self._converter.converted(plan)))

    def _on_hard_inputs(self, plan: Plan) -> Fault | None:
        inputs = Batch.joined([self._trial.examples, *self._hard])
        for runtime in self._runtimes:
            if (finding := self._tried(plan, runtime).finding).status is not Status.PASS:
                is_real = finding.example - len(self._trial.examples.calls) in self._real
                return self._fault(plan, runtime, finding, inputs.only(finding.example), is_real=is_real)
        return None

    def _in_a_check(self, plan: Plan) -> Fault | None:
        for runtime in self._runtimes:
            found = self._checked(plan, runtime)
            if (finding := found.finding).status is Status.PASS:
                continue
            further = found.against.failing if found.against and finding.on_probe else None
            is_real = bool(further and finding.origin and not further.calls[0].derived)
            if further and finding.kind is not Kind.SHARE_TOO_LOW:
                self._real.update([len(self._hard)] if is_real else [])
                self._hard.append(further)
            self._used.update([finding.origin.removeprefix("input ")] if is_real else [])
            batch = further or self._trial.examples.only(0 if finding.on_probe else finding.example)
            drift = self._cell(plan, runtime).drift if finding.kind is Kind.DRIFT else None
            pairs = [pair.partition("=") for pair in drift.state] if drift else []
            fault = self._fault(plan, runtime, finding, batch, is_real=is_real)
            return replace(fault, state=[(fed, kept) for fed, _, kept in pairs])
        return None

    def _fault(self, plan: Plan, runtime: str, finding: Finding, batch: Batch, *, is_real: bool) -> Fault:
        results = verify(self._trial.session, self._converter.converted(plan), batch, runtime, ()).results
        result = results[0] if results else None
        return Fault(plan=plan, runtime=runtime, finding=finding, batch=batch, result=result, is_real=is_real)

    def _cell(self, plan: Plan, runtime: str) -> Cell:
        return self._trial.cell(self._proven.options, runtime, in_full=False, graph=self._converter.converted(plan))

    def _found(self, plan: Plan, checks: int) -> Proven:
        proven, converter, graph = self._proven, self._converter, self._converter.converted(plan)
        cells = [replace(self._cell(plan, cell.runtime), call=cell.call) for cell in proven.cells]
        smaller = replace(proven, trial=self._trial, cells=cells, converted=graph)
        before, after = converter.seconds(graph)
        wide = {**plan.wide, **dict.fromkeys(converter.always_wide, _BY_CONVERTER)}
        real = proven.cells[0].data.count if proven.cells[0].data else 0
        record = Narrowed(
            method=converter.method,
            wide=wide,
            described={name: converter.nodes[name] for name in wide},
            stored=len(converter.stored(plan)),
            nodes=len(converter.narrow(plan)) + len(wide),
            calibrated=len(self._sample),
            unseen=real - len(self._used),
            checks=checks,
            before=_figures(proven, converter.size(proven.graph), before),
            after=_figures(smaller, converter.size(graph), after),
        )
        return replace(smaller, narrowed=record)


def _sound(found: Judgement) -> Judgement:
    if found.finding.status is Status.HARNESS_ERROR:
        raise HarnessError(f"the converted graph could not be judged: {wording.detail(found.finding)}")
    return found


def _given_up(fault: Fault, why: str) -> NothingSmaller:
    kept = counted(len(fault.plan.wide), "node")
    said = (
        f"With {kept} in float32, it ends as {fault.finding.status} in {fault.runtime}: {wording.detail(fault.finding)}"
    )
    return NothingSmaller(f"{said}. {why}" if fault.finding.status.failed else said)


def _figures(proven: Proven, size: int, seconds: float | None) -> Figures:
    """Without a metric, the loss is that on the examples."""
    graph, losses = proven.graph, [loss for cell in proven.cells for loss in cell.losses]
    if not losses:
        names = proven.trial.reference.layout.output_names
        losses = [
            measured(right, actual, name, [Metric.SNR])
            for cell in proven.cells
            for result in proven.trial.verified(proven.options, cell.runtime, graph).results
            for name, right, actual in zip(names, result.expected, result.outputs or (), strict=False)
            if right.is_float
        ]
    return Figures(size=size, seconds=seconds, loss=next(iter(worst_losses(losses)), None))
