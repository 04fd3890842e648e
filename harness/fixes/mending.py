"""Mending one way to export, one fault after another, until its graph passes in every runtime that is asked for.

The failure of the moment suggests some changes, the likeliest first. One is kept if the failure is then gone, or has
moved on: to a later stage, another operator or a later place in the model. Exports are what costs, so they are counted.
"""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from harness.diagnose.blame import OPTIMIZED, STRICT
from harness.diagnose.optimizer import faulty_passes, fewest
from harness.diagnose.parting import parting_of
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts.explain import Parting
from harness.facts.workarounds import DECOMPOSITION, RESTATED, TABLE, Equivalent, ModelCalls
from harness.fixes.changes import IN_FLOAT32, KEEP_APART, SET_IR, WRITE_OUT, Changes
from harness.fixes.fix import Failing, Fix, Obstacle, Solution
from harness.graphs.file import GraphFile, reader_role
from harness.judge.finding import WRONG_OUTPUTS, Finding, Kind, RuntimeFailure
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.verify.verify import verify

MOST_EXPORTS = 8  # for one search, beyond those that had been made
MOST_FAULTS = 8
MOST_SUSPECTS = 3
OLDEST_IR = 8  # that every release of ONNX Runtime takes which does not say its own limit
_STAGES = list(Stage)
# For an ONNX operator that a runtime fails on, the torch calls that come out as it.
_WRITTEN_BY = {
    "Loop": "embedding_bag",
    "LSTM|GRU|RNN": "lstm|gru|rnn_.*",
    "Resize": ".*upsample.*",
    "MaxPool": ".*max_pool.*",
    "AveragePool": ".*avg_pool.*",
    "Pad": "pad|constant_pad_nd",
    "Conv": "conv.d",
    "TopK": "sort|argsort",
    "Attention": "scaled_dot_product_attention",
    ".*Loss": ".*_loss.*",
}


class Mending:
    """Where an option of the runtime's session is the solution, one that needs no such option is offered too."""

    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return not helped and failing.obstacle is Obstacle.OTHER

    def solve(self, failing: Failing) -> Sequence[Solution]:
        found = []
        for by_session in (False,) if failing.ships else (True, False):
            mender = _Mender(failing.trial, failing.runtimes, by_session=by_session)
            changes = mender.mend(failing.plain)
            failing.stuck = mender.stuck
            if changes is None:
                break
            if proven := failing.prove(changes.options, failing.describe(changes.base, changes.summary)):
                found.append(Solution.of(changes.kind, proven, changes.session))
            if not changes.disabled:
                break
        return found


class _Fault(NamedTuple):
    changes: Changes
    runtime: str
    finding: Finding
    graph: GraphFile | None  # None if the export failed


class _Mender:
    def __init__(self, trial: Trial, runtimes: Sequence[str], *, by_session: bool) -> None:
        """`by_session` allows a solution to rely on the options of ONNX Runtime's session."""
        self._trial, self._runtimes, self._by_session = trial, runtimes, by_session
        self._exports: set[ExportOptions] = set()
        self._parting = functools.cache(self._find_parting)
        self.stuck: Changes | None = None  # as far as the last search got

    def mend(self, options: ExportOptions) -> Changes | None:
        changes = self.stuck = Changes(options)
        self._exports = {options}
        for _ in range(MOST_FAULTS):
            if (fault := self._fault(changes)) is None:
                return changes
            self.stuck = changes
            better = next((new for new in self._suggested(fault) if self._improves(fault, new)), None)
            if better is None:
                return None
            changes = better
        return None

    def _fault(self, changes: Changes) -> _Fault | None:
        """Where the graph itself is wrong, that comes first, and is seen best in ONNX Runtime without its optimizer."""
        for runtime in self._runtimes:
            if (found := self._finding(changes, runtime)).status is not Status.PASS:
                strict = self._finding(changes, STRICT)
                is_wrong = strict.status in (Status.MISMATCH, Status.INVALID_GRAPH)
                graph = self._trial.exported(changes.options).graph
                return _Fault(changes, STRICT, strict, graph) if is_wrong else _Fault(changes, runtime, found, graph)
        return None

    def _finding(self, changes: Changes, runtime: str) -> Finding:
        return self._trial.verified(changes.options, runtime).finding

    def _affordable(self, changes: Changes) -> bool:
        options = replace(changes.options, epilogue="", disabled=())
        if len(self._exports) <= MOST_EXPORTS:
            self._exports.add(options)
        return options in self._exports

    def _improves(self, fault: _Fault, changes: Changes) -> bool:
        if changes == fault.changes or not self._affordable(changes):
            return False
        old, new = fault.finding, self._finding(changes, fault.runtime)
        if new.status is Status.PASS or not new.status.failed or not (old.stage and new.stage):
            return new.status is Status.PASS
        if old.stage is not new.stage:
            return _STAGES.index(new.stage) > _STAGES.index(old.stage)
        if old.kind is Kind.LACKS_VERSION:
            return new.said != old.said
        if new.stage is not Stage.COMPARE:
            return bool(old.operators) and not set(old.operators) <= set(new.operators)
        if old.on_probe != new.on_probe or fault.runtime != STRICT:
            return new.on_probe and not old.on_probe
        before, after = self._parting(fault.changes), self._parting(changes)
        return bool(before and after and after.right > before.right and after.calls[:1] != before.calls[:1])

    def _suggested(self, fault: _Fault) -> Iterator[Changes]:
        """Take the steps in order, and lazily, since most of them run a job."""
        steps = [
            self._around_the_optimizer,
            self._in_float32,
            self._written_out,
            self._swaps_from_table,
            self._unoptimized,
            self._swaps_from_torch,
            self._whole_table,
            self._without_gradients,
        ]
        if isinstance(fault.finding, RuntimeFailure) and fault.finding.kind is Kind.LACKS_VERSION:
            steps = [self._around_the_optimizer, self._older_version]
        for step in steps:
            yield from step(fault)

    def _around_the_optimizer(self, fault: _Fault) -> Iterator[Changes]:
        changes, runtime, _, graph = fault
        if not (graph and runtime == OPTIMIZED and self._finding(changes, STRICT).status is Status.PASS):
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

    def _older_version(self, fault: _Fault) -> Iterator[Changes]:
        changes, _, finding, _ = fault
        assert isinstance(finding, RuntimeFailure)
        if finding.highest_opset:
            yield replace(changes, base=replace(changes.base, opset=finding.highest_opset))
        else:
            yield changes.with_edit(SET_IR, finding.highest_ir or OLDEST_IR)

    def _in_float32(self, fault: _Fault) -> Iterator[Changes]:
        if fault.graph and fault.finding.kind is Kind.LACKS_KERNEL:
            yield fault.changes.with_edit(IN_FLOAT32, fault.finding.operators)

    def _written_out(self, fault: _Fault) -> Iterator[Changes]:
        if fault.graph and fault.finding.operators and fault.finding.stage is not Stage.COMPARE:
            asking = call(workers.fixes.graphs.with_bodies, fault.graph.file, fault.finding.operators)
            if defined := self._trial.session.job(reader_role(self._trial.session), asking).value:
                yield fault.changes.with_edit(WRITE_OUT, defined)

    def _swaps_from_table(self, fault: _Fault) -> Iterator[Changes]:
        for equivalent in self._equivalents_of_suspects(fault):
            if equivalent.origin == TABLE:
                yield fault.changes.with_swaps([equivalent])

    def _unoptimized(self, fault: _Fault) -> Iterator[Changes]:
        base = fault.changes.base
        if fault.graph and base.exporter == "dynamo" and "optimize" in self._trial.release.abilities.keywords:
            yield replace(fault.changes, base=replace(base, optimize=False))

    def _swaps_from_torch(self, fault: _Fault) -> Iterator[Changes]:
        may_restate = fault.finding.kind in (Kind.DTYPE, Kind.SHAPE)
        for equivalent in self._equivalents_of_suspects(fault):
            if equivalent.origin == DECOMPOSITION or (equivalent.origin == RESTATED and may_restate):
                yield fault.changes.with_swaps([equivalent])

    def _whole_table(self, fault: _Fault) -> Iterator[Changes]:
        """Where nothing points to a call, swap all that the table has, and then take back those that are not needed."""
        changes, swapped = fault.changes, {swap.call for swap in fault.changes.swaps}
        table = [one for one in self._calls.equivalents if one.origin == TABLE and one.call not in swapped]

        def suffice(swaps: Sequence[Equivalent]) -> bool:
            return self._improves(fault, changes.with_swaps(swaps))

        if table and suffice(table):
            yield changes.with_swaps(fewest(table, suffice))

    def _without_gradients(self, fault: _Fault) -> Iterator[Changes]:
        if fault.graph is None:
            yield replace(fault.changes, freezes=True)

    def _equivalents_of_suspects(self, fault: _Fault) -> list[Equivalent]:
        return [one for name in self._suspects(fault) for one in self._calls.equivalents if one.call == name]

    def _suspects(self, fault: _Fault) -> list[str]:
        finding, graph, made = fault.finding, fault.graph, self._calls.operators
        if fault.runtime == STRICT and finding.kind in WRONG_OUTPUTS:
            parting = self._parting(fault.changes)
            # A result that is only of the wrong dtype or rank has the right values, so the last calls come next.
            last = [name for name in reversed(made) if made[name]] if finding.kind is not Kind.VALUES else []
            named = [*(parting.calls if parting else ()), *last]
        elif graph is None:
            words = {
                word.strip("_").lower() for word in re.findall(r"\w+", " ".join([finding.said, *finding.operators]))
            }
            named = [name for name in made if name.strip("_") in words]
            named = sorted(named, key=len, reverse=True) + [
                name for name, ran in made.items() if words.intersection(ran)
            ]
        else:
            nodes = finding.operators or (graph.facts.operators if finding.stage is Stage.COMPARE else ())
            patterns = [
                calls for kinds, calls in _WRITTEN_BY.items() if any(re.fullmatch(kinds, node) for node in nodes)
            ]
            patterns += [node.lower() for node in finding.operators]
            named = [name for pattern in patterns for name in made if re.fullmatch(pattern, name)]
            named.sort(key=lambda name: "upsample" not in name)  # TVM's Resize is the node that it gets wrong most
        known = {one.call for one in self._calls.equivalents}
        return [name for name in dict.fromkeys(named) if name in known][:MOST_SUSPECTS]

    def _find_parting(self, changes: Changes) -> Parting | None:
        graph = self._trial.exported(changes.options).graph
        with contextlib.suppress(HarnessError):  # the search then goes on without this hint
            if graph and self._finding(changes, STRICT).kind in WRONG_OUTPUTS:
                return parting_of(self._trial, graph, self._trial.failing_batch(changes.options, STRICT).feeds[0])[1]
        return None

    @functools.cached_property
    def _calls(self) -> ModelCalls:
        found = self._trial.job(call(workers.fixes.calls.find, self._trial.function, self._trial.examples.feeds))
        return found.value or ModelCalls((), {})
