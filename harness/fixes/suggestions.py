"""The changes that a failure suggests, the likeliest first."""

import functools
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from harness.diagnose.blame import OPTIMIZED, STRICT, TVM
from harness.diagnose.optimizer import faulty_passes, fewest
from harness.facts.workarounds import DECOMPOSITION, OTHER_AXES, RESTATED, TABLE, Equivalent, ModelCalls
from harness.fixes.candidates import Candidates, Fault
from harness.fixes.changes import FORGET_SHAPES, IN_FLOAT32, KEEP_APART, SET_IR, WRITE_OUT, Changes
from harness.fixes.fix import Failing
from harness.fixes.rules import FOLD_IN_TVM, Use, fitting
from harness.fixes.suspects import suspects
from harness.graphs.file import reader_role, surgery_role
from harness.judge.finding import Kind, RuntimeFailure
from harness.judge.outcome import Outcome
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.sources.export_call import axes_of_one
from harness.verify.verify import verify

T = TypeVar("T")
OLDEST_IR = 8  # that every release of ONNX Runtime takes which does not say its own limit
_READING = "read the graph's nodes"


class Suggestions:
    def __init__(self, failing: Failing, candidates: Candidates, *, by_session: bool) -> None:
        """`by_session` allows a solution to rely on the options of ONNX Runtime's session."""
        self._trial, self._unsearched = failing.trial, failing.unsearched
        self._candidates, self._by_session = candidates, by_session

    def suggested(self, fault: Fault) -> Iterator[Changes]:
        """Take the steps in order, and lazily, since most of them run a job."""
        steps = [
            self._larger_example,
            self._around_the_optimizer,
            self._in_float32,
            self._written_out,
            self._shapes_for_tvm,
            self._swaps_from_table,
            self._rewritten,
            self._without_writes,
            self._unoptimized,
            self._swaps_from_torch,
            self._whole_table,
            self._without_inner_shapes,
            self._without_gradients,
        ]
        if isinstance(fault.finding, RuntimeFailure) and fault.finding.kind is Kind.LACKS_VERSION:
            steps = [self._around_the_optimizer, self._older_version]
        for step in steps:
            yield from step(fault)

    def _larger_example(self, fault: Fault) -> Iterator[Changes]:
        base, reference = fault.changes.base, self._trial.reference
        if base.exporter == "dynamo" and axes_of_one(reference.layout, reference.eager.examples):
            yield replace(fault.changes, base=replace(base, enlarged=True))

    def _around_the_optimizer(self, fault: Fault) -> Iterator[Changes]:
        changes, runtime, _, graph = fault
        if not (graph and runtime == OPTIMIZED and self._candidates.finding(changes, STRICT).status is Status.PASS):
            return
        if self._by_session and (passes := faulty_passes(self._trial, changes.options)):
            yield replace(changes, disabled=(*changes.disabled, *passes))
        batch = self._trial.failing_batch(changes.options, OPTIMIZED)

        def is_right(operators: Sequence[str]) -> bool:
            edited = self._trial.exported(changes.with_edit(KEEP_APART, operators).options).graph
            return bool(edited and verify(self._trial.session, edited, batch, OPTIMIZED).finding.status is Status.PASS)

        # A barrier costs the fusions across it, so the rarest operators are the ones to choose.
        counts = graph.facts.operators
        operators = sorted(counts.keys() - {"Constant"}, key=lambda name: (counts[name], name))
        if is_right(operators):
            yield changes.with_edit(KEEP_APART, fewest(operators, is_right))

    def _older_version(self, fault: Fault) -> Iterator[Changes]:
        changes, _, finding, _ = fault
        assert isinstance(finding, RuntimeFailure)
        if finding.highest_opset:
            yield replace(changes, base=replace(changes.base, opset=finding.highest_opset))
        else:
            yield changes.with_edit(SET_IR, finding.highest_ir or OLDEST_IR)

    def _in_float32(self, fault: Fault) -> Iterator[Changes]:
        if fault.graph and fault.finding.kind is Kind.LACKS_KERNEL:
            yield fault.changes.with_edit(IN_FLOAT32, fault.finding.operators)

    def _written_out(self, fault: Fault) -> Iterator[Changes]:
        if fault.graph and fault.finding.operators and fault.finding.stage is not Stage.COMPARE:
            asking = call(workers.fixes.graphs.with_bodies, fault.graph.file, fault.finding.operators)
            if defined := self._value(self._trial.session.job(reader_role(self._trial.session), asking), _READING):
                yield fault.changes.with_edit(WRITE_OUT, defined)

    def _shapes_for_tvm(self, fault: Fault) -> Iterator[Changes]:
        changes, runtime, finding, graph = fault
        is_stopped = finding.stage is not Stage.COMPARE and finding.kind is not Kind.LACKS_OPERATOR
        if graph and runtime == TVM and is_stopped and "Shape" in graph.facts.operators:
            yield changes.with_rules([(FOLD_IN_TVM, operator) for operator in FOLD_IN_TVM.operators])

    def _rewritten(self, fault: Fault) -> Iterator[Changes]:
        """Try all rules that fit at once, since several nodes may be wrong. Then each, since one may spoil the rest."""
        changes, _, finding, graph = fault
        if graph is None:
            return
        session = self._trial.session
        dtypes = session.job(surgery_role(session), call(workers.fixes.graphs.input_dtypes, graph.file))
        uses = fitting(finding, self._value(dtypes, _READING) or {})

        def suffice(some: Sequence[Use]) -> bool:
            return self._candidates.improves(fault, changes.with_rules(some))

        def mend(some: Sequence[Use]) -> bool:
            return self._candidates.finding(changes.with_rules(some), fault.runtime).status is Status.PASS

        if uses and suffice(uses):
            yield changes.with_rules(fewest(uses, mend if mend(uses) else suffice))
        elif finding.stage is not Stage.COMPARE:
            yield from (changes.with_rules([use]) for use in uses)

    def _without_writes(self, fault: Fault) -> Iterator[Changes]:
        if fault.changes.base.exporter == "torchscript" and self._calls.writes:  # dynamo does this by itself
            yield replace(fault.changes, is_functional=True)

    def _without_inner_shapes(self, fault: Fault) -> Iterator[Changes]:
        if fault.graph and fault.changes.base.exporter == "dynamo" and fault.runtime != TVM:
            yield fault.changes.with_edit(FORGET_SHAPES)

    def _swaps_from_table(self, fault: Fault) -> Iterator[Changes]:
        for equivalent in self._equivalents_of_suspects(fault):
            if equivalent.origin == TABLE:
                yield fault.changes.with_swaps([equivalent])

    def _unoptimized(self, fault: Fault) -> Iterator[Changes]:
        base = fault.changes.base
        if fault.graph and base.exporter == "dynamo" and "optimize" in self._trial.release.abilities.keywords:
            yield replace(fault.changes, base=replace(base, optimize=False))

    def _swaps_from_torch(self, fault: Fault) -> Iterator[Changes]:
        may_restate = fault.finding.kind in (Kind.DTYPE, Kind.SHAPE)
        for equivalent in self._equivalents_of_suspects(fault):
            if equivalent.origin in (OTHER_AXES, DECOMPOSITION) or (equivalent.origin == RESTATED and may_restate):
                yield fault.changes.with_swaps([equivalent])

    def _whole_table(self, fault: Fault) -> Iterator[Changes]:
        """Where nothing points to a call, swap all that the table has, and then take back those that are not needed."""
        # One call may need both, as one does that adds through a view at repeated indices.
        for changes in (fault.changes, *self._without_writes(fault)):
            yield from self._with_table(fault, changes)

    def _with_table(self, fault: Fault, changes: Changes) -> Iterator[Changes]:
        swapped = {swap.call for swap in changes.swaps}
        table = [one for one in self._calls.equivalents if one.origin == TABLE and one.call not in swapped]

        def suffice(swaps: Sequence[Equivalent]) -> bool:
            return self._candidates.improves(fault, changes.with_swaps(swaps))

        if table and suffice(table):
            yield changes.with_swaps(fewest(table, suffice))

    def _without_gradients(self, fault: Fault) -> Iterator[Changes]:
        if fault.graph is None:
            yield replace(fault.changes, freezes=True)

    def _equivalents_of_suspects(self, fault: Fault) -> list[Equivalent]:
        return [
            one
            for name in suspects(fault, self._calls, self._candidates)
            for one in self._calls.equivalents
            if one.call == name
        ]

    @functools.cached_property
    def _calls(self) -> ModelCalls:
        found = self._trial.job(call(workers.fixes.calls.find, self._trial.function, self._trial.examples.feeds))
        return self._value(found, "list the model's torch calls") or ModelCalls((), {})

    def _value(self, outcome: Outcome[T], purpose: str) -> T | None:
        if outcome.value is None:
            self._unsearched.append(f"could not {purpose}: {outcome.detail}")
        return outcome.value
