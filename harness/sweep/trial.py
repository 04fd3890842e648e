"""One sample in one torch release: the engine's trial, knowing what OpInfo's samples are like."""

import re
from pathlib import Path

from msgspec.structs import replace

from harness.engine import feeding
from harness.engine.export_call import Setting
from harness.engine.graph import GraphFile
from harness.engine.trial import Exported, Trial
from harness.facts import Eager, Example, Outcome, Run
from harness.judge.arrays import arrays
from harness.judge.finding import PASS, Finding
from harness.judge.messages import root_cause
from harness.results.records import Cell
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed
from harness.sweep.cases import SweptCase
from harness.sweep.traits import returns_a_python_value
from harness.sweep.unspecified import Answer, drowned_outputs, never_passes, open_outputs

_NOT_IN_ONNX = re.compile(r"cannot carry the (input|output) .*?, a (?:torch\.(sparse_\w+)|\S+ tensor of (complex32))")


class _Example(Example, frozen=True):
    drew: bool = False


class _Eager(Eager, frozen=True):
    examples: tuple[_Example, ...] = ()


class SweptTrial(Trial):
    case: SweptCase

    def cell(self, setting: Setting, runtime: str) -> Cell:
        cell = replace(super().cell(setting, runtime), sample=self.case.sample)
        if cell.status is Status.PASS and (frozen := self._frozen_inputs(self.exported(setting))):
            detail = f"the exporter froze the values of {listed(frozen)}, so the graph is only known to fit this sample"
            cause = "the exporter froze an input"
            return replace(cell, status=Status.INCONCLUSIVE, stage=Stage.COMPARE, detail=detail, cause=cause)
        return cell

    def eager(self) -> Outcome[_Eager]:  # type: ignore[override]
        return self._once("eager", lambda: self.job("torchscript", "eager:observe", _Eager))

    def _not_applicable(self, setting: Setting) -> str | None:
        return super()._not_applicable(setting) or self.case.lacking

    def _export(self, setting: Setting) -> Exported:
        if not self._not_applicable(setting) and (why := _unusable(self.eager())):
            return Exported(finding=Finding(Status.NOT_APPLICABLE, Stage.EAGER, why), cached=self.eager().cached)
        return super()._export(setting)

    def _frozen_inputs(self, exported: Exported) -> list[str]:
        """Those that the graph does without, though eager reads them and no example showed it."""
        eager = self.eager().value
        assert eager is not None
        assert eager.layout is not None
        assert exported.graph is not None
        taken = feeding.positions(exported.graph.facts, eager.layout.inputs)
        # The warning names no input, and is also given for a mere check of a shape.
        warned = any("treated as a constant" in warning for warning in exported.warnings)
        frozen = []
        for at, each in enumerate(eager.layout.inputs):
            values = {example.inputs[at] for example in eager.examples}
            is_read = returns_a_python_value(self.case.named.operator) or (warned and len(values) == 1)
            if at not in taken and is_read and values.pop().size:
                frozen.append(each.name)
        return frozen

    def _judge_run(self, graph: GraphFile, runtime: str, index: int, run: Run, folder: Path) -> Finding:
        finding = super()._judge_run(graph, runtime, index, run, folder)
        if run.failure:
            return finding
        eager = self.eager()
        assert eager.value is not None
        assert self.case.given is not None
        example = eager.value.examples[index]
        answer = Answer(
            operator=self.case.named.operator,
            sample=self.case.given,
            drew=example.drew,
            inputs=arrays(example.inputs, eager.folder),
            expected=arrays(example.outputs, eager.folder),
            actual=arrays(run.outputs, folder),
        )
        why = never_passes(answer)
        if finding.status is Status.MISMATCH and (excused := self._excused(answer)):
            # With eager's own in their place, a wrong output beside them still shows.
            outputs = tuple(example.outputs[at] if at in excused else each for at, each in enumerate(run.outputs))
            finding = super()._judge_run(graph, runtime, index, replace(run, outputs=outputs), folder)
            why = next(iter(excused.values()))
        if why and (finding == PASS or finding.status is Status.INCONCLUSIVE):
            return Finding(Status.INCONCLUSIVE, Stage.COMPARE, f"{why}, so the values cannot be judged", why)
        return finding

    def _excused(self, answer: Answer) -> dict[int, str]:
        """The most telling reason comes first. A tolerance that a person gave is the whole rule for rounding."""
        found, drowned = open_outputs(answer), {} if self.given else drowned_outputs(answer)
        return found | {at: why for at, why in drowned.items() if at not in found}


def _unusable(observed: Outcome[_Eager]) -> str | None:
    """Why a sample gives nothing to export, where that is not the harness's failure."""
    eager = observed.value
    if eager is None:
        match = _NOT_IN_ONNX.search(observed.detail)
        return f"an {match[1]} is a {match[2] or match[3]} tensor, which no runtime takes or returns" if match else None
    if eager.failure and eager.failed_example and "setStorage" in root_cause(eager.failure):
        return "the sample reads storage outside its own tensor, which no runtime is given"
    if eager.failure and eager.failed_example:
        return f"eager rejects the sample: {root_cause(eager.failure)}"
    if eager.failure and "returns no tensor" in eager.failure.chain[0].message:
        return "the operator returns no tensor on this sample, so there is nothing to compare"
    return None
