"""Mending one way to export, one fault after another, until its graph passes in every runtime that is asked for.

The failure of the moment suggests some changes, the likeliest first. One is kept if the failure is then gone, or has
moved on: to a later stage, another operator or a later place in the model. Exports are what costs, so they are counted.
"""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from harness.diagnose.blame import OPTIMIZED, STRICT
from harness.diagnose.optimizer import faulty_passes, fewest
from harness.diagnose.parting import parting_of
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts.explain import Parting
from harness.facts.workarounds import RESTATED, TABLE, Equivalent, ModelCalls
from harness.fixes.fix import IN_FLOAT32, KEEP_APART, SET_IR, WRITE_OUT, Fix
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


class _Fault(NamedTuple):
    fix: Fix
    runtime: str
    finding: Finding


class Mender:
    def __init__(self, trial: Trial, runtimes: Sequence[str], *, by_session: bool) -> None:
        """`by_session` allows a fix to rely on the options of ONNX Runtime's session."""
        self._trial, self._runtimes, self._by_session = trial, runtimes, by_session
        self._exports: set[ExportOptions] = set()
        self._parting = functools.cache(self._find_parting)
        self.stuck: Fix | None = None  # as far as the last search got

    def mend(self, options: ExportOptions) -> Fix | None:
        fix = self.stuck = Fix(options)
        self._exports = {options}
        for _ in range(MOST_FAULTS):
            if (failure := self._failure(fix)) is None:
                return fix
            self.stuck = fix
            better = next((new for new in self._changes(failure) if self._improves(failure, new)), None)
            if better is None:
                return None
            fix = better
        return None

    def _failure(self, fix: Fix) -> _Fault | None:
        """Where the graph itself is wrong, that comes first, and is seen best in ONNX Runtime without its optimizer."""
        for runtime in self._runtimes:
            if (found := self._finding(fix, runtime)).status is not Status.PASS:
                strict = self._finding(fix, STRICT)
                is_wrong = strict.status in (Status.MISMATCH, Status.INVALID_GRAPH)
                return _Fault(fix, STRICT, strict) if is_wrong else _Fault(fix, runtime, found)
        return None

    def _finding(self, fix: Fix, runtime: str) -> Finding:
        return self._trial.verified(fix.options, runtime).finding

    def _affordable(self, fix: Fix) -> bool:
        options = replace(fix.options, epilogue="", disabled=())
        if len(self._exports) <= MOST_EXPORTS:
            self._exports.add(options)
        return options in self._exports

    def _improves(self, failure: _Fault, fix: Fix) -> bool:
        if fix == failure.fix or not self._affordable(fix):
            return False
        old, new = failure.finding, self._finding(fix, failure.runtime)
        if new.status is Status.PASS or not new.status.failed or not (old.stage and new.stage):
            return new.status is Status.PASS
        if old.stage is not new.stage:
            return _STAGES.index(new.stage) > _STAGES.index(old.stage)
        if old.kind is Kind.LACKS_VERSION:
            return new.said != old.said
        if new.stage is not Stage.COMPARE:
            return bool(old.operators) and not set(old.operators) <= set(new.operators)
        if old.on_probe != new.on_probe or failure.runtime != STRICT:
            return new.on_probe and not old.on_probe
        before, after = self._parting(failure.fix), self._parting(fix)
        return bool(before and after and after.right > before.right and after.calls[:1] != before.calls[:1])

    def _changes(self, failure: _Fault) -> Iterator[Fix]:
        fix, runtime, finding = failure
        graph = self._trial.exported(fix.options).graph
        if graph and runtime == OPTIMIZED and self._finding(fix, STRICT).status is Status.PASS:
            yield from self._around_the_optimizer(fix, graph)
        if isinstance(finding, RuntimeFailure) and finding.kind is Kind.LACKS_VERSION:
            ir_version, opset = finding.highest_ir, finding.highest_opset
            yield (
                replace(fix, base=replace(fix.base, opset=opset))
                if opset
                else fix.with_edit(SET_IR, ir_version or OLDEST_IR)
            )
            return
        if graph and finding.kind is Kind.LACKS_KERNEL:
            yield fix.with_edit(IN_FLOAT32, finding.operators)
        if graph and finding.operators and finding.stage is not Stage.COMPARE:
            asking = call(workers.fixes.graphs.with_bodies, graph.file, finding.operators)
            if defined := self._trial.session.job(reader_role(self._trial.session), asking).value:
                yield fix.with_edit(WRITE_OUT, defined)
        suspects = self._suspects(failure, graph)
        of_suspects = [one for name in suspects for one in self._calls.equivalents if one.call == name]
        is_restated = finding.kind in (Kind.DTYPE, Kind.SHAPE)
        yield from (fix.with_swaps([one]) for one in of_suspects if one.origin == TABLE)
        if fix.base.exporter == "dynamo" and "optimize" in self._trial.release.abilities.keywords:
            yield from [replace(fix, base=replace(fix.base, optimize=False))] if graph else ()
        yield from (
            fix.with_swaps([one])
            for one in of_suspects
            if one.origin != TABLE and (is_restated or one.origin != RESTATED)
        )
        yield from self._whole_table(failure)
        if graph is None:
            yield replace(fix, freezes=True)

    def _around_the_optimizer(self, fix: Fix, graph: GraphFile) -> Iterator[Fix]:
        if self._by_session and (passes := faulty_passes(self._trial, fix.options)):
            yield replace(fix, disabled=(*fix.disabled, *passes))
        batch = self._trial.failing_batch(fix.options, OPTIMIZED)

        def is_right(operators: Sequence[str]) -> bool:
            edited = self._trial.exported(fix.with_edit(KEEP_APART, operators).options).graph
            return bool(edited and verify(self._trial.session, edited, batch, OPTIMIZED).finding.status is Status.PASS)

        # A barrier costs the fusions across it, so the rarest operators are the ones to choose.
        operators = sorted(
            graph.facts.operators.keys() - {"Constant"}, key=lambda name: (graph.facts.operators[name], name)
        )
        if is_right(operators):
            yield fix.with_edit(KEEP_APART, fewest(operators, is_right))

    def _whole_table(self, failure: _Fault) -> Iterator[Fix]:
        """Where nothing points to a call, swap all that the table has, and then take back those that are not needed."""
        fix, swapped = failure.fix, {swap.call for swap in failure.fix.swaps}
        table = [one for one in self._calls.equivalents if one.origin == TABLE and one.call not in swapped]

        def suffice(swaps: Sequence[Equivalent]) -> bool:
            return self._improves(failure, fix.with_swaps(swaps))

        if table and suffice(table):
            yield fix.with_swaps(fewest(table, suffice))

    def _suspects(self, failure: _Fault, graph: GraphFile | None) -> list[str]:
        finding, made = failure.finding, self._calls.operators
        if failure.runtime == STRICT and finding.kind in WRONG_OUTPUTS:
            parting = self._parting(failure.fix)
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

    def _find_parting(self, fix: Fix) -> Parting | None:
        graph = self._trial.exported(fix.options).graph
        with contextlib.suppress(HarnessError):  # the search then goes on without this hint
            if graph and self._finding(fix, STRICT).kind in WRONG_OUTPUTS:
                return parting_of(self._trial, graph, self._trial.failing_batch(fix.options, STRICT).feeds[0])[1]
        return None

    @functools.cached_property
    def _calls(self) -> ModelCalls:
        found = self._trial.job(call(workers.fixes.calls.find, self._trial.function, self._trial.examples.feeds))
        return found.value or ModelCalls((), {})
