"""Decide which party is at fault for a failing cell. docs/explain.md lists these rules.

A witness is an independent runtime that is asked to run the same graph.
"""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.explain import Site
from harness.facts.ranges import Quantity
from harness.judge.finding import MISFITS, Drifting, Finding, Kind, Overflow
from harness.results.vocabulary import Mode, Party, Stage, Status

STRICT, TVM, REFERENCE = WITNESSES = ("ort-noopt", "tvm", "reference")  # independent implementations of ONNX
OPTIMIZED = "ort"
_STATIC = {Kind.DTYPE: "dtype", Kind.OUTPUT_COUNT: "number of outputs"}  # a graph's types settle these
_ADMITTED = re.compile(r"not (?:yet |currently )?(?:supported|implemented)|only supports?|unsupported", re.IGNORECASE)


class CrossCheck(Struct, frozen=True, kw_only=True):
    """All that is known of one failing cell."""

    runtime: str
    finding: Finding
    own_witness: str | None = None  # which shares this runtime's code, and so cannot speak against it
    findings: dict[str, Finding] = {}  # how each witness compares with eager
    alike: frozenset[str] = frozenset()  # the witnesses that give one and the same wrong answer
    checker: str | None = None  # the objection of ONNX's checker: "" if it has none, None if it did not answer
    mode: Mode | None = None
    left: tuple[str, ...] = ()  # nodes outside standard ONNX
    asked_for: Site | None = None  # where the model's own code names one of those
    rounding: bool = False  # only a tolerance that was given makes it a mismatch
    shares_noise: bool = False  # the finding is on a copy of the graph, which no part of the model exports to
    needs_larger_example: bool = False  # the graph is right if no dynamic axis has size 1 when it is exported

    def said(self, witness: str) -> Status | None:
        return self.findings[witness].status if witness in self.findings else None

    @property
    def settled(self) -> bool:
        """Say whether the finding alone shows that no witness has anything to add."""
        attribution = _before_any_runtime(self)
        return attribution is not None and not attribution.searchable

    @property
    def right(self) -> list[str]:
        return [name for name in WITNESSES if self.said(name) is Status.PASS]


class Attribution(Struct, frozen=True):
    party: Party
    reason: str
    searchable: bool = True  # whether parts of the model can be tried for it
    passes: tuple[str, ...] = ()  # of the optimizer


def decide(case: CrossCheck) -> Attribution:
    verdict = (
        _before_any_runtime(case)
        or _of_the_graph_itself(case)
        or _of_lost_randomness(case)
        or _of_a_small_example(case)
        or _of_the_optimizer(case)
        or (_of_wrong_answer(case) if case.finding.status is Status.MISMATCH else _of_no_answer(case))
    )
    return replace(verdict, searchable=False) if case.shares_noise else verdict


def revise(whole: Attribution, parts: Sequence[Attribution]) -> Attribution:
    """Revise the verdict on a whole model in the light of the verdicts on its failing parts, each tried alone."""
    parties = {part.party for part in parts}
    if not parts or (whole.party in parties and whole.party is not Party.UNKNOWN):
        return whole
    if whole.party is not Party.UNKNOWN:
        return Attribution(Party.UNKNOWN, f"the whole model points to the {whole.party}, but its failing parts do not")
    if len(parties) > 1 or parties == {Party.UNKNOWN}:
        return whole
    return Attribution(parts[0].party, f"on the failing part alone, {parts[0].reason}")


def _before_any_runtime(case: CrossCheck) -> Attribution | None:
    finding = case.finding
    if finding.stage is Stage.EAGER:
        return Attribution(Party.UNKNOWN, "PyTorch itself fails on the model, before any export", searchable=False)
    if finding.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY):
        return Attribution(Party.UNKNOWN, "it met a limit of this run, which a longer one may not", searchable=False)
    if finding.kind is Kind.DECLARED_AXIS_FIXED:
        return Attribution(Party.EXPORTER, "it fixed an axis that it was told is dynamic", searchable=False)
    if finding.kind in (Kind.LOST_DRAW, Kind.WRONG_NOISE):
        return Attribution(Party.EXPORTER, "the graph's random nodes are not the model's draws", searchable=False)
    if finding.kind is Kind.WRONG_SAMPLER:
        return Attribution(Party.RUNTIME, "run alone, the node does not draw what ONNX says it does", searchable=False)
    if finding.kind is Kind.TIED_SAMPLERS:
        return Attribution(Party.UNKNOWN, "ONNX does not say what nodes with a `seed` draw", searchable=False)
    if finding.kind is Kind.LIVE_DROPOUT:
        return Attribution(Party.MODEL, "it was in training mode when it was exported", searchable=False)
    if finding.stage is Stage.EXPORT:
        return Attribution(Party.EXPORTER, "the model runs in PyTorch, and the exporter makes no graph of it")
    if finding.kind in (Kind.KEEPS_STATE, Kind.OUTPUT_KEYS) or finding.attributes:
        reason = "the model itself does what no graph can: it answers otherwise from one call to the next"
        return Attribution(Party.MODEL, reason, searchable=False)
    if isinstance(finding, Overflow):
        return Attribution(
            Party.UNKNOWN, f"{finding.node} needs a wider dtype than the file gives it", searchable=False
        )
    if isinstance(finding, Drifting):
        cause = f"the rounding of {finding.precision}" if finding.precision else "an error too small to see in one step"
        return Attribution(
            Party.UNKNOWN, f"single steps are right, and {cause} piles up in the state", searchable=False
        )
    if finding.kind is Kind.WRONG_ON_THREADS:
        reason = "the same runtime gives eager's answer from the same graph on one thread"
        return Attribution(Party.RUNTIME, reason, searchable=False)
    if finding.kind is Kind.INPUT_DROPPED:
        return Attribution(Party.EXPORTER, "the exporter took an input's values for constants")
    if finding.kind in MISFITS:
        return Attribution(Party.EXPORTER, "the graph's inputs do not admit an example that PyTorch runs")
    if case.rounding:
        return Attribution(
            Party.UNKNOWN, "the tolerance that was given is below what rounding explains", searchable=False
        )
    return None


def _of_the_graph_itself(case: CrossCheck) -> Attribution | None:
    if case.left and case.finding.stage is Stage.LOAD:
        if case.asked_for:
            reason = (
                f"its own code writes the node {', '.join(case.left)}, which only a runtime with that extension knows"
            )
            return Attribution(Party.MODEL, reason, searchable=False)
        if case.mode in (Mode.LEAKED, Mode.NEEDLESS_ATEN):
            return Attribution(Party.EXPORTER, f"this export type should not have left {', '.join(case.left)}")
        reason = f"this export type may leave {', '.join(case.left)}, and no runtime has to know such nodes"
        return Attribution(Party.UNKNOWN, reason, searchable=False)
    strict = case.findings.get(STRICT)
    if case.checker and strict and strict.kind in (Kind.INVALID_GRAPH, Kind.LACKS_OPERATOR):
        return Attribution(Party.EXPORTER, "ONNX's checker and ONNX Runtime both refuse the graph as invalid")
    return None


def _of_lost_randomness(case: CrossCheck) -> Attribution | None:
    if case.finding.kind is not Kind.NOT_RANDOM:
        return None
    random = [name for name, finding in case.findings.items() if finding.kind in (Kind.RANDOM, Kind.PASS)]
    constant = [name for name, finding in case.findings.items() if finding.kind is Kind.NOT_RANDOM]
    if case.runtime == OPTIMIZED and STRICT in random:
        party, reason = Party.OPTIMIZER, "the same runtime is random, as eager is, once its optimizer is off"
    elif STRICT in random:
        party, reason = Party.RUNTIME, "the graph is random in ONNX Runtime, as eager is"
    elif len(constant) > 1 and not random:
        party, reason = Party.EXPORTER, "independent runtimes give one answer every time, so the graph draws nothing"
    else:
        party, reason = Party.UNKNOWN, "too few witnesses could run the graph to say whether it is random"
    return Attribution(party, reason, searchable=False)


def _of_a_small_example(case: CrossCheck) -> Attribution | None:
    """An optimizer may rely on the shapes that a graph declares."""
    if not case.needs_larger_example:
        return None
    reason = "it took a dynamic axis of size 1 for a fixed one: from a larger example, its graph gives eager's answer"
    return Attribution(Party.EXPORTER, reason, searchable=False)


def _of_the_optimizer(case: CrossCheck) -> Attribution | None:
    if case.own_witness != STRICT or case.runtime == STRICT or case.said(STRICT) is not Status.PASS:
        return None
    if case.runtime.startswith(f"{OPTIMIZED}@"):
        return Attribution(Party.RUNTIME, "the newest release of the same runtime gives eager's answer from this graph")
    if (peak := case.finding.peak) and peak.quantity is Quantity.RESULT:
        reason = f"the graph holds the result of {peak.node} in float16, which plain ONNX Runtime only hides"
        return Attribution(Party.EXPORTER, reason, searchable=False)
    if case.said(OPTIMIZED) is Status.PASS and case.checker == "":
        reason = "on this machine's processor, ONNX Runtime gives eager's answer with its optimizer and without"
        return Attribution(Party.RUNTIME, reason)
    if OPTIMIZED in case.findings and case.findings[OPTIMIZED].kind is case.finding.kind and case.checker == "":
        reason = (
            "ONNX Runtime fails alike on this machine's processor, and gives eager's answer once its optimizer is off"
        )
        return Attribution(Party.OPTIMIZER, reason, searchable=False)
    if case.runtime != OPTIMIZED:
        reason = f"plain ONNX Runtime is right, but no witness can tell {case.runtime} from its optimizer"
        return Attribution(Party.UNKNOWN, reason, searchable=False)
    if case.checker != "":
        return Attribution(
            Party.UNKNOWN, "only the optimizer fails, but on a graph that ONNX's checker does not accept"
        )
    return Attribution(Party.OPTIMIZER, "the same runtime gives eager's answer once its optimizer is off")


def _of_wrong_answer(case: CrossCheck) -> Attribution:
    strict, difference = case.findings.get(STRICT), case.finding.difference
    if strict and strict.kind in _STATIC:
        return Attribution(Party.EXPORTER, f"the graph itself declares the wrong {_STATIC[strict.kind]}")
    if case.alike and not case.right:
        # Runtimes built on C's max and min lose a NaN in the same way.
        if difference and difference.expected == "nan" and REFERENCE not in case.alike:
            return Attribution(Party.UNKNOWN, "two runtimes lose a NaN, which both are known to do by themselves")
        return Attribution(
            Party.EXPORTER, "independent runtimes agree on an answer that is not eager's, so the graph says so"
        )
    if case.alike:
        return Attribution(Party.UNKNOWN, "the witnesses are split: two agree with each other, and one with eager")
    if case.checker != "" and case.right:
        return Attribution(Party.UNKNOWN, "runtimes differ on a graph that ONNX's checker does not accept")
    # TVM ignores some attributes, and so can be right by accident: its word alone convicts nobody.
    if set(case.right) - {TVM, case.own_witness}:
        return Attribution(Party.RUNTIME, "the graph gives eager's answer elsewhere, and no witness shares this one")
    return Attribution(Party.UNKNOWN, "too few witnesses could run the graph to say what it means")


def _of_no_answer(case: CrossCheck) -> Attribution:
    finding = case.finding
    if finding.status is Status.UNSUPPORTED:
        return Attribution(Party.RUNTIME, "the graph is standard ONNX, and the runtime lacks a part of the standard")
    if case.checker == "" and case.own_witness != STRICT and (STRICT in case.right or STRICT in case.alike):
        return Attribution(Party.RUNTIME, "ONNX's checker accepts the graph, and ONNX Runtime runs it")
    if case.checker == "" and set(case.right) - {case.own_witness}:
        if finding.status is Status.CRASH:
            return Attribution(Party.RUNTIME, "it dies on a valid graph that gives eager's answer elsewhere")
        if _ADMITTED.search(finding.said):
            return Attribution(
                Party.RUNTIME, "it states a limit of its own, and the graph gives eager's answer elsewhere"
            )
    if case.right:
        return Attribution(Party.UNKNOWN, "a lenient witness runs the graph, which does not show that it is valid")
    refusals = [case.findings.get(name) for name in (STRICT, REFERENCE)]
    if all(found and found.status is Status.RUNTIME_ERROR and not _ADMITTED.search(found.said) for found in refusals):
        return Attribution(Party.EXPORTER, "no witness gets eager's answer, and two independent ones reject the graph")
    return Attribution(Party.UNKNOWN, "no witness gets eager's answer, and they do not fail alike")
