"""Gather the evidence on one failing cell from the witnesses, ONNX's checker and eager with noise."""

import contextlib
import itertools

from msgspec.structs import replace

from harness.diagnose.blame import OPTIMIZED, REFERENCE, STRICT, TVM, WITNESSES, CrossCheck, decide
from harness.engine.judgement import Judgement
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.facts.explain import Site
from harness.graphs.file import GraphFile, check_graph
from harness.judge import wording
from harness.judge.arrays import Array
from harness.judge.closeness import same_wrong_answer
from harness.judge.compare import compare
from harness.judge.finding import WRONG_OUTPUTS, Finding
from harness.judge.messages import root_cause
from harness.models.export_options import ExportOptions
from harness.results.explanation import Explanation
from harness.results.records import Blame, Cell
from harness.results.vocabulary import Party, Status
from harness.results.wording import listed
from harness.runner.calls import call, workers
from harness.sources.export_call import axes_of_one
from harness.verify.verification import InputResult, Verification

# Beyond this many bytes of graph and inputs, the slow witnesses are asked only while the party is unknown.
SMALL = 256 * 1024


def title(runtime: str) -> str:
    return matrix().runtime_named(runtime).title + (" without its optimizer" if runtime == STRICT else "")


def cross_check(trial: Trial, options: ExportOptions, runtime: str) -> CrossCheck:
    own, graph = trial.verified(options, runtime), trial.exported(options).graph
    case = CrossCheck(runtime=runtime, finding=own.finding, shares_noise=own.shares_noise)
    if graph is None or case.settled:
        return case
    checked, entry = check_graph(trial.session, graph).value, matrix().runtime_named(runtime)
    own_code = "ort" if entry.is_ort else entry.environment
    case = replace(
        case,
        own_witness=next((name for name in WITNESSES if matrix().runtime[name].environment == own_code), None),
        checker=checked and (root_cause(checked.failure) if checked.failure else ""),
        mode=trial.source.mode(options),
        left=(*(f"aten::{name}" for name in graph.facts.aten_ops), *graph.facts.foreign_ops),
        asked_for=_asked_for(trial, graph),
        rounding=_is_rounding(trial, own),
    )
    small, runs = _size(trial, graph) <= SMALL, dict[str, Verification]()
    for name in dict.fromkeys((STRICT, case.own_witness or STRICT, TVM, REFERENCE)):
        if small or name in (STRICT, case.own_witness) or decide(case).party is Party.UNKNOWN:
            runs[name] = trial.verified(options, name)
            findings = {name: run.finding for name, run in runs.items()}
            case = replace(case, findings=findings, alike=_alike(runs))
    if entry.names_device and case.own_witness == STRICT and case.said(STRICT) is Status.PASS:
        case = replace(case, findings={**case.findings, OPTIMIZED: trial.verified(options, OPTIMIZED).finding})
    if case.own_witness == STRICT and decide(case).party in (Party.OPTIMIZER, Party.UNKNOWN):
        case = replace(case, needs_larger_example=_needs_larger_example(trial, options, runtime))
    return case


def with_party(trial: Trial, cell: Cell) -> Cell:
    """Give a failing cell its party and the reason for that, without the search for a place that `explain` makes."""
    options = ExportOptions.of(cell)
    # The witnesses are asked about the probe that failed, and are spared the others.
    probe = trial.failing_input(options, cell.runtime)
    with contextlib.closing(trial.variant(failing=probe)) if probe else contextlib.nullcontext(trial) as asked:
        case = cross_check(asked, options, cell.runtime)
    verdict = decide(case)
    node = next(iter(case.finding.operators), None) if case.finding.runtime else None
    blame = Blame(verdict.party, node, None, cell.blame.passes if cell.blame else ())
    return replace(cell, blame=blame, explanation=Explanation(reason=verdict.reason, evidence=evidence(case)))


def with_parties(trial: Trial, cells: list[Cell]) -> list[Cell]:
    """A follow-up for engine.run.run. A host runs its own graph, so no witness can be asked about it."""
    return [with_party(trial, cell) if cell.status.failed and trial.source.gives_files else cell for cell in cells]


def evidence(case: CrossCheck) -> tuple[str, ...]:
    lines = [f"{title(name)}: {_said(finding)}" for name, finding in case.findings.items() if name != case.runtime]
    if case.alike:
        lines.append(f"{listed([title(name) for name in WITNESSES if name in case.alike])}: the same wrong answer")
    if case.checker is not None:
        lines.append(f"ONNX's checker: {case.checker or 'accepts the graph'}")
    if case.finding.difference and "float" in case.finding.difference.dtype:
        lines.append(f"eager with last-bit noise: rounding {'explains' if case.rounding else 'does not explain'} it")
    return tuple(lines)


def _needs_larger_example(trial: Trial, options: ExportOptions, runtime: str) -> bool:
    if not trial.source.exports or options.exporter != "dynamo":
        return False
    if not axes_of_one(trial.reference.layout, trial.reference.eager.examples):
        return False
    return trial.verified(replace(options, enlarged=True), runtime).finding.status is Status.PASS


def _asked_for(trial: Trial, graph: GraphFile) -> Site | None:
    foreign = graph.facts.foreign_ops
    site = trial.job(call(workers.fixes.places.of_vendor_node, trial.function, foreign)).value if foreign else None
    return site if site and site.source else None


def _said(finding: Finding) -> str:
    if finding.status is Status.PASS:
        return "gives eager's answer"
    return f"{finding.status if finding.status.counts else 'could not be asked'}: {wording.detail(finding)}"


def _alike(runs: dict[str, Verification]) -> frozenset[str]:
    """A witness may be wrong on a probe of its own, whose outputs are not among its results."""
    wrong = [
        name
        for name, run in runs.items()
        if run.finding.kind in WRONG_OUTPUTS and run.finding.example < len(run.results)
    ]
    found: set[str] = set()
    for pair in itertools.combinations(wrong, 2):
        example = runs[pair[0]].finding.example
        one, other = (runs[name].results[example] for name in pair)
        if one.outputs is not None and other.outputs is not None:
            found.update(pair if same_wrong_answer(one.expected, one.outputs, other.outputs, one.by_output) else ())
    return frozenset(found)


def _is_rounding(trial: Trial, verified: Judgement) -> bool:
    """Say whether the automatic tolerance, which a given one replaces, would have let every example through."""
    if not trial.tolerance or verified.shares_noise or verified.finding.kind not in WRONG_OUTPUTS:
        return False

    def is_wrong(example: int, result: InputResult) -> bool:
        findings = () if result.outputs is None else compare(trial.examples.answers[example], result.outputs)
        return any(finding.status is Status.MISMATCH for finding in findings)

    return not any(itertools.starmap(is_wrong, enumerate(verified.results)))


def _size(trial: Trial, graph: GraphFile) -> int:
    files = [graph.path, *(graph.path.parent / name for name in graph.sidecars)]
    return sum(path.stat().st_size for path in files) + 4 * sum(
        Array.fed(feed).size for feed in trial.examples.feeds[0]
    )
