"""From what the witnesses said to the party at fault. docs/explain.md lists these rules."""

import re
from collections.abc import Sequence

from msgspec import Struct

from harness.judge.finding import Finding
from harness.results.vocabulary import Mode, Party, Stage, Status

STRICT, TVM, REFERENCE = WITNESSES = ("ort-noopt", "tvm", "reference")  # independent implementations of ONNX
OPTIMIZED = "ort"
_STATIC = ("wrong dtype", "wrong number of outputs")  # a graph's types settle these, and ORT enforces them
_ADMITTED = re.compile(r"not (?:yet |currently )?(?:supported|implemented)|only supports?|unsupported", re.IGNORECASE)


class Testimony(Struct, frozen=True, kw_only=True):
    """All that is known of one failing cell."""

    runtime: str
    finding: Finding
    witness: str | None = None  # the one of WITNESSES that shares this runtime's code
    heard: dict[str, Finding] = {}  # witnesses against eager
    alike: frozenset[str] = frozenset()  # those of them that give one and the same wrong answer
    checker: str | None = None  # its objection; "" if it has none, and None if it gave no answer
    mode: Mode | None = None
    left: tuple[str, ...] = ()  # nodes outside standard ONNX
    misfit: bool = False  # an example does not fit the graph's inputs
    rounding: bool = False  # only a tolerance that was given makes it a mismatch

    def said(self, witness: str) -> Status | None:
        return self.heard[witness].status if witness in self.heard else None

    @property
    def right(self) -> list[str]:
        return [name for name in WITNESSES if self.said(name) is Status.PASS]


class Verdict(Struct, frozen=True):
    party: Party
    reason: str
    searchable: bool = True  # whether parts of the model can be tried for it


def decide(case: Testimony) -> Verdict:
    return (
        _before_any_runtime(case)
        or _of_the_graph_itself(case)
        or _of_the_optimizer(case)
        or (_of_wrong_answer(case) if case.finding.status is Status.MISMATCH else _of_no_answer(case))
    )


def revise(whole: Verdict, parts: Sequence[Verdict]) -> Verdict:
    """The verdict on a model, in the light of those on its failing parts, each tried alone."""
    parties = {each.party for each in parts}
    if not parts or (whole.party in parties and whole.party is not Party.UNKNOWN):
        return whole
    if whole.party is not Party.UNKNOWN:
        return Verdict(Party.UNKNOWN, f"the whole model points to the {whole.party}, but its failing parts do not")
    if len(parties) > 1 or parties == {Party.UNKNOWN}:
        return whole
    return Verdict(parts[0].party, f"on the failing part alone, {parts[0].reason}")


def _before_any_runtime(case: Testimony) -> Verdict | None:
    finding = case.finding
    if finding.stage is Stage.EAGER:
        return Verdict(Party.UNKNOWN, "PyTorch itself fails on the model, before any export", searchable=False)
    if finding.status is Status.TIMEOUT or "(--memory)" in finding.detail:
        return Verdict(Party.UNKNOWN, "it met a limit of this run, which a longer one may not", searchable=False)
    if finding.stage is Stage.EXPORT:
        return Verdict(Party.EXPORTER, "the model runs in PyTorch, and the exporter makes no graph of it")
    if case.misfit:
        return Verdict(Party.EXPORTER, "the graph's inputs do not admit an example that PyTorch runs")
    if case.rounding:
        return Verdict(Party.UNKNOWN, "the tolerance that was given is below what rounding explains", searchable=False)
    return None


def _of_the_graph_itself(case: Testimony) -> Verdict | None:
    if case.left and case.finding.stage is Stage.LOAD:
        if case.mode in (Mode.LEAKED, Mode.NEEDLESS_ATEN):
            return Verdict(Party.EXPORTER, f"this export type should not have left {', '.join(case.left)}")
        reason = f"this export type may leave {', '.join(case.left)}, and no runtime has to know such nodes"
        return Verdict(Party.UNKNOWN, reason, searchable=False)
    strict = case.heard.get(STRICT)
    if case.checker and strict and (strict.status is Status.INVALID_GRAPH or "lacks the operator" in strict.detail):
        return Verdict(Party.EXPORTER, "ONNX's checker and ONNX Runtime both refuse the graph as invalid")
    return None


def _of_the_optimizer(case: Testimony) -> Verdict | None:
    if case.witness != STRICT or case.runtime == STRICT or case.said(STRICT) is not Status.PASS:
        return None
    if case.runtime != OPTIMIZED:
        reason = f"plain ONNX Runtime is right, but no witness can tell {case.runtime} from its optimizer"
        return Verdict(Party.UNKNOWN, reason, searchable=False)
    if case.checker != "":
        return Verdict(Party.UNKNOWN, "only the optimizer fails, but on a graph that ONNX's checker does not accept")
    return Verdict(Party.OPTIMIZER, "the same runtime gives eager's answer once its optimizer is off")


def _of_wrong_answer(case: Testimony) -> Verdict:
    strict, difference = case.heard.get(STRICT), case.finding.difference
    if strict and strict.status is Status.MISMATCH and strict.cause in _STATIC:
        return Verdict(Party.EXPORTER, f"the graph itself declares the {strict.cause}")
    if case.alike and not case.right:
        # Runtimes built on C's max and min lose a NaN in the same way.
        if difference and difference.expected == "nan" and REFERENCE not in case.alike:
            return Verdict(Party.UNKNOWN, "two runtimes lose a NaN, which both are known to do by themselves")
        return Verdict(
            Party.EXPORTER, "independent runtimes agree on an answer that is not eager's, so the graph says so"
        )
    if case.alike:
        return Verdict(Party.UNKNOWN, "the witnesses are split: two agree with each other, and one with eager")
    if case.checker != "" and case.right:
        return Verdict(Party.UNKNOWN, "runtimes differ on a graph that ONNX's checker does not accept")
    # TVM ignores some attributes, and so can be right by accident: its word alone convicts nobody.
    if set(case.right) - {TVM, case.witness}:
        return Verdict(Party.RUNTIME, "the graph gives eager's answer elsewhere, and no witness shares this one")
    return Verdict(Party.UNKNOWN, "too few witnesses could run the graph to say what it means")


def _of_no_answer(case: Testimony) -> Verdict:
    finding = case.finding
    if finding.status is Status.UNSUPPORTED:
        return Verdict(Party.RUNTIME, "the graph is standard ONNX, and the runtime lacks a part of the standard")
    if case.checker == "" and case.witness != STRICT and (STRICT in case.right or STRICT in case.alike):
        return Verdict(Party.RUNTIME, "ONNX's checker accepts the graph, and ONNX Runtime runs it")
    if case.checker == "" and set(case.right) - {case.witness}:
        if finding.status is Status.CRASH:
            return Verdict(Party.RUNTIME, "it dies on a valid graph that gives eager's answer elsewhere")
        if _ADMITTED.search(finding.detail):
            return Verdict(Party.RUNTIME, "it states a limit of its own, and the graph gives eager's answer elsewhere")
    if case.right:
        return Verdict(Party.UNKNOWN, "a lenient witness runs the graph, which does not show that it is valid")
    refusals = [case.heard.get(name) for name in (STRICT, REFERENCE)]
    if all(each and each.status is Status.RUNTIME_ERROR and not _ADMITTED.search(each.detail) for each in refusals):
        return Verdict(Party.EXPORTER, "no witness gets eager's answer, and two independent ones reject the graph")
    return Verdict(Party.UNKNOWN, "no witness gets eager's answer, and they do not fail alike")
