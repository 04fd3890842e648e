"""Asking the other runtimes, ONNX's checker and eager in float64 about one cell."""

import itertools

from msgspec.structs import replace

from harness.engine.export_call import Setting
from harness.engine.graph import GraphFile, check_graph, run_graph
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.explain.blame import REFERENCE, STRICT, TVM, WITNESSES, Testimony, decide
from harness.explain.closeness import same_wrong_answer
from harness.explain.facts import needed
from harness.judge.arrays import Array, arrays
from harness.judge.compare import compare
from harness.judge.finding import Finding
from harness.judge.messages import root_cause
from harness.results.vocabulary import Party, Stage, Status
from harness.results.wording import listed

# Beyond this many bytes of graph and inputs, the slow witnesses are asked only while the case is open.
SMALL = 256 * 1024


def title(runtime: str) -> str:
    return matrix().runtime_named(runtime).title + (" without its optimizer" if runtime == STRICT else "")


def expected(trial: Trial, example: int) -> list[Array]:
    eager = trial.eager()
    return arrays(needed(eager, "run the model").examples[example].outputs, eager.folder)


def answer(trial: Trial, graph: GraphFile, runtime: str, example: int) -> list[Array] | None:
    """What a runtime gives for one example, if it gives anything."""
    ran = run_graph(trial.session, graph, runtime, trial.feeds(graph)[0])
    run = ran.value.runs[example] if ran.value and example < len(ran.value.runs) else None
    return None if run is None or run.failure else arrays(run.outputs, ran.folder)


def hear(trial: Trial, setting: Setting, runtime: str, finding: Finding) -> Testimony:
    case, exported = Testimony(runtime=runtime, finding=finding), trial.exported(setting)
    graph = exported.graph
    if graph is None or not decide(case).searchable:
        return case
    checked, environment = check_graph(trial.session, graph).value, matrix().runtime_named(runtime).environment
    case = replace(
        case,
        witness=next((name for name in WITNESSES if matrix().runtime[name].environment == environment), None),
        checker=checked and (root_cause(checked.failure) if checked.failure else ""),
        mode=exported.mode,
        left=(*(f"aten::{name}" for name in graph.facts.aten_ops), *graph.facts.foreign_ops),
        misfit=finding.detail in [each.detail for each in trial.feeds(graph)[1]],
        rounding=_is_rounding(trial, graph, runtime, finding),
    )
    small = _size(trial, graph) <= SMALL
    for name in dict.fromkeys((STRICT, case.witness or STRICT, TVM, REFERENCE)):
        if small or name in (STRICT, case.witness) or decide(case).party is Party.UNKNOWN:
            heard = {**case.heard, name: finding if name == runtime else trial.judge(graph, name)[0]}
            case = replace(case, heard=heard, alike=_alike(trial, graph, heard))
    return case


def evidence(trial: Trial, case: Testimony) -> tuple[str, ...]:
    lines = [f"{title(name)}: {_said(finding)}" for name, finding in case.heard.items() if name != case.runtime]
    if case.alike:
        lines.append(f"{listed([title(name) for name in WITNESSES if name in case.alike])}: the same wrong answer")
    if case.checker is not None:
        lines.append(f"ONNX's checker: {case.checker or 'accepts the graph'}")
    if case.finding.difference and case.finding.difference.dtype in ("float32", "float16", "bfloat16"):
        wide = [each for run in trial.witnesses(case.finding.example) for each in run]
        if any(each.dtype == "float64" for each in wide):
            lines.append(f"eager in float64: rounding {'explains' if case.rounding else 'does not explain'} it")
    return tuple(lines)


def _said(finding: Finding) -> str:
    if finding.status is Status.PASS:
        return "gives eager's answer"
    return f"{finding.status if finding.status.counts else 'could not be asked'}: {finding.detail}"


def _alike(trial: Trial, graph: GraphFile, heard: dict[str, Finding]) -> frozenset[str]:
    wrong = [name for name, finding in heard.items() if finding.status is Status.MISMATCH]
    found: set[str] = set()
    for pair in itertools.combinations(wrong, 2):
        example = heard[pair[0]].example
        one, other = (answer(trial, graph, name, example) for name in pair)
        if one is not None and other is not None and same_wrong_answer(expected(trial, example), one, other):
            found.update(pair)
    return frozenset(found)


def _is_rounding(trial: Trial, graph: GraphFile, runtime: str, finding: Finding) -> bool:
    """Whether the automatic tolerance, which a given one replaces, would have let every example through."""
    if not trial.given or finding.status is not Status.MISMATCH or finding.stage is not Stage.COMPARE:
        return False

    def is_wrong(example: int) -> bool:
        actual = answer(trial, graph, runtime, example)
        if actual is None:
            return False
        found = compare(expected(trial, example), actual, witnesses=lambda: trial.witnesses(example))
        return found.status is Status.MISMATCH

    return not any(map(is_wrong, range(len(trial.saved_inputs()[0]))))


def _size(trial: Trial, graph: GraphFile) -> int:
    files = [graph.path, *(graph.path.with_name(name) for name in graph.sidecars)]
    return sum(path.stat().st_size for path in files) + 4 * sum(each.size for each in trial.saved_inputs()[0][0])
