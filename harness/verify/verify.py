"""Running a graph in a runtime and judging it against an oracle. Every command's verdicts come from here."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.facts import Feed, Repeats, Run, Runs
from harness.graphs import feeding
from harness.graphs.file import GraphFile, RangeWatch, check_graph, reader_role, run_graph
from harness.judge import status
from harness.judge.arrays import Array, arrays
from harness.judge.compare import Answer, Reviewer, compare
from harness.judge.finding import PASS, Finding, Kind, worst
from harness.judge.outcome import Outcome
from harness.references.eager import Oracle, UnjudgedError
from harness.results.vocabulary import Stage, Status
from harness.results.wording import counted, listed
from harness.runner.calls import call, workers
from harness.runner.session import Session

Feeds = Mapping[str, Feed]
PAST_FLOAT16 = 65520  # the least that rounds to infinity
FOR_RANDOMNESS = Repeats(fewest=32, most=32)  # an answer that comes two times in three is all of these once in 400,000
FOR_DROPOUT = Repeats(fewest=4, most=64, seconds=0.25)
ON_THREADS = Repeats(fewest=3, most=50, seconds=0.25, threads=True)
# Threads that add into one place are where runtimes race, and a busy machine makes the race rare.
WHERE_THREADS_COLLIDE = Repeats(fewest=10, most=400, seconds=4, threads=True)


class InputResult(Struct, frozen=True):
    """What a runtime made of one input."""

    finding: Finding
    outputs: Sequence[Array] | None = None  # None if it gave none
    by_output: Sequence[Finding] = ()
    compared: Sequence[int] = ()  # the model's outputs of which some value was compared
    branch: bool | None = None  # of a merged file


class Policy(Struct, frozen=True):
    """What a command asks of `verify` beyond the usual."""

    threads: bool = False  # also run the graph as its users do: on the runtime's default threads, and several times
    review: Reviewer | None = None
    on_probes: bool = False  # the graph has passed its examples
    ends_at_mismatch: bool = False  # the inputs after a wrong answer get no result, which spares their evidence


class Verification(Struct, frozen=True):
    finding: Finding  # on the graph as a whole
    results: Sequence[InputResult] = ()  # for each of the oracle's inputs. Empty if the job gave no answer
    notes: Sequence[str] = ()  # what the user should know of a pass
    cached: bool = False


def verify(
    session: Session,
    graph: GraphFile,
    oracle: Oracle,
    runtime: str,
    policy: Policy = Policy(),  # noqa: B008
    hosted: Outcome[Runs] | None = None,
) -> Verification:
    """`hosted` holds the runs of a host, which runs the model that it wrapped and takes no file."""
    bound = feeding.bind(graph, oracle.inputs, oracle.feeds, session.store.scratch) if not hosted else None
    if isinstance(bound, Finding):
        return Verification(bound)
    fed = [None if isinstance(feeds, Finding) else feeds for feeds in bound.examples] if bound else []
    is_random = any(example.varies for example in oracle.examples)
    ran = hosted or run_graph(session, graph, runtime, fed, FOR_RANDOMNESS if is_random else None)
    if ran.value is None:
        at = int(ran.about or 0)
        unfinished = replace(status.of_unfinished(ran, Stage.LOAD), example=at, on_probe=oracle.examples[at].is_probe)
        return Verification(unfinished, cached=ran.cached)
    try:
        runs, results = dict(enumerate(ran.value.runs)), []
        overflows = _overflows(session, graph.ranges, oracle) if graph.ranges else {}
        for at, read in enumerate(_read(session, graph, runtime, ran, bound.examples if bound else oracle.feeds)):
            read = replace(read, branch=bound.branches[at] if bound else None)
            result = _judged(graph, oracle, policy, runtime, at, read, runs.get(at))
            if at in overflows:
                result = replace(result, finding=worst([overflows[at], result.finding]))
            if oracle.examples[at].is_probe and result.finding != PASS:
                result = replace(result, finding=replace(result.finding, on_probe=True))
            results.append(result)
            if policy.ends_at_mismatch and result.finding.status is Status.MISMATCH:
                break
        finding, notes = oracle.review(worst(result.finding for result in results), bound.unread if bound else ())
        if bound and bound.absent and finding.status is Status.PASS:
            unused = f"{listed(bound.absent)}, which the model's answer was not seen to depend on"
            notes.append(
                f"the graph has no input {unused}. Leave it out when you feed the graph, or the runtime raises"
            )
        if bound and finding.status is Status.PASS and "Dropout" in graph.facts.operators and not policy.on_probes:
            finding = worst([finding, _live_dropout(session, graph, fed)])
        if bound and policy.threads and matrix().runtime_named(runtime).threads and not finding.status.failed:
            on_threads, more = _on_threads(session, graph, oracle, runtime, fed, bound.branches)
            finding, notes = worst([finding, on_threads]), [*notes, *more]
    except UnjudgedError as error:
        return Verification(error.finding)
    return Verification(status.with_placement(finding, ran.value.placement), results, notes, ran.cached)


def answers_of(session: Session, graph: GraphFile, runtime: str, examples: Sequence[Feeds]) -> list[InputResult]:
    """Run a graph whose own answers are to be the right ones, so that there is nothing to judge them by."""
    ran = run_graph(session, graph, runtime, examples)
    if ran.value is None:
        return [InputResult(status.of_unfinished(ran, Stage.LOAD))] * len(examples)
    return _read(session, graph, runtime, ran, examples)


def _read(
    session: Session, graph: GraphFile, runtime: str, ran: Outcome[Runs], examples: Sequence[object]
) -> list[InputResult]:
    """Give each example its outputs or its failure. One that does not fit the graph is its own finding."""
    assert ran.value is not None
    runs, title = ran.value.runs, matrix().runtime_named(runtime).title

    @functools.cache
    def failure(run: Run) -> Finding:
        checked = check_graph(session, graph) if status.needs_checker(run) else None
        if checked and checked.value is None:
            return status.of_ours(checked, Stage.COMPARE)
        found = status.of_run_failure(
            title, run, graph.facts, checked.value.failure if checked and checked.value else None
        )
        if found.kind is not Kind.LACKS_KERNEL or not found.operators:
            return found
        dtypes = session.job(
            reader_role(session), call(workers.onnx.graphs.input_dtypes, graph.file, found.operators[0])
        ).value
        return replace(found, got=" or ".join([dtype for dtype in dtypes or () if dtype != "float32"] or dtypes or ()))

    results = []
    for at, example in enumerate(examples):
        run = runs[min(at, len(runs) - 1)]  # they end with the one for which the graph did not load
        if isinstance(example, Finding) or run is None or run.failure:
            found = example if isinstance(example, Finding) or run is None else failure(run)
            assert isinstance(found, Finding)
            results.append(InputResult(replace(found, example=at)))
        else:
            results.append(InputResult(PASS, arrays(run.outputs, ran.folder)))
    return results


def _places(graph: GraphFile, answer: Answer, count: int, branch: bool | None) -> Sequence[int | None]:
    """Give each of the model's outputs its place among the `count` that the graph gave, if it has one there."""
    places = graph.wiring.places(branch) if graph.wiring else None
    if graph.wiring and places and (count, len(answer.outputs)) == (len(graph.wiring.output_names), len(places)):
        return places
    return range(count)


def _paired(outputs: Sequence[Array], places: Sequence[int | None]) -> list[Array | None]:
    return [None if place is None else outputs[place] for place in places]


def _live_dropout(session: Session, graph: GraphFile, fed: Sequence[Feeds | None]) -> Finding:
    """Optimizers remove a Dropout whether or not it is on, so the graph is run as it is written."""
    ran = run_graph(session, graph, "ort-noopt", fed, FOR_DROPOUT)
    if ran.value is None:
        raise UnjudgedError(ran)
    for at, run in enumerate(ran.value.runs):
        if run is None or run.repeated is None:
            said = "whether the graph's Dropout is on could not be seen, as ONNX Runtime does not run it unoptimised"
            return Finding(Kind.UNSPECIFIED, Stage.COMPARE, said, at)
        if run.repeated.varied:
            return Finding(Kind.LIVE_DROPOUT, Stage.COMPARE, example=at)
    return PASS


def _overflows(session: Session, watch: RangeWatch, oracle: Oracle) -> dict[int, Finding]:
    """For each input on which it happens, name the first node whose result is too large for float16."""
    bound = feeding.bind(watch.graph, oracle.inputs, oracle.feeds, session.store.scratch)
    fed = {
        at: feeds
        for at, feeds in enumerate(() if isinstance(bound, Finding) else bound.examples)
        if isinstance(feeds, dict)
    }
    found = {}
    for at, result in zip(
        fed, answers_of(session, watch.graph, "ort-noopt", list(fed.values())) if fed else (), strict=True
    ):
        if result.outputs is None:
            found[at] = Finding(Kind.RANGE_UNKNOWN, Stage.COMPARE, result.finding.said, at)
            continue
        peaks = result.outputs[0].read(0, len(watch.nodes))
        for first in np.flatnonzero(peaks >= PAST_FLOAT16)[:1]:
            found[at] = Finding(Kind.OVERFLOW, Stage.COMPARE, watch.nodes[first], at, got=f"{peaks[first]:.3g}")
    return found


def _judged(
    graph: GraphFile, oracle: Oracle, policy: Policy, runtime: str, at: int, result: InputResult, run: Run | None
) -> InputResult:
    if result.outputs is None:
        return result
    answer = oracle.answers[at]
    places = _places(graph, answer, len(result.outputs), result.branch)
    paired = _paired(result.outputs, places)
    findings: Sequence[Finding] = compare(answer, paired, oracle.tolerance)
    if run and run.repeated and len(findings) == len(places):
        constant = {one for one in oracle.examples[at].varies if places[one] not in run.repeated.varied}
        title, count = matrix().runtime_named(runtime).title, str(run.repeated.runs)
        findings = [
            replace(finding, kind=Kind.NOT_RANDOM, runtime=title, got=count)
            if output in constant and finding.kind is Kind.RANDOM
            else finding
            for output, finding in enumerate(findings)
        ]
    # Those who look at the outputs get them in the model's order, with eager's own for any that the file lacks.
    outputs = [answer.outputs[number] if output is None else output for number, output in enumerate(paired)]
    findings = policy.review(at, outputs, findings) if policy.review else findings
    findings = [_about(finding, at) for finding in findings]
    compared = [
        number
        for number, (right, finding) in enumerate(zip(answer.outputs, findings, strict=False))
        if finding.status is Status.PASS and finding.kind is not Kind.NOT_IN_FILE and right.holds_a_number
    ]
    judged = [finding for finding in findings if finding.kind is not Kind.NOT_IN_FILE]
    return InputResult(worst([*judged, PASS]), outputs, findings, compared, result.branch)


def _on_threads(
    session: Session,
    graph: GraphFile,
    oracle: Oracle,
    runtime: str,
    fed: Sequence[Feeds | None],
    branches: Sequence[bool | None],
) -> tuple[Finding, list[str]]:
    collide = any(operator.startswith("Scatter") for operator in graph.facts.operators)
    # A race that one command did not meet says nothing about the next.
    repeats = dataclasses.replace(WHERE_THREADS_COLLIDE if collide else ON_THREADS, occasion=session.store.scratch.name)
    ran = run_graph(session, graph, runtime, fed, repeats)
    if ran.value is None:
        return status.of_unfinished(ran, Stage.LOAD), []
    title, notes = matrix().runtime_named(runtime).title, []
    for at, (run, result) in enumerate(zip(ran.value.runs, _read(session, graph, runtime, ran, fed), strict=False)):
        if run is None or run.repeated is None:
            return result.finding, []
        repeated, answer = run.repeated, oracle.answers[at]
        for extreme in dict.fromkeys((repeated.lowest, repeated.highest)):
            outputs = _paired(arrays(extreme, ran.folder), _places(graph, answer, len(extreme), branches[at]))
            found = worst([PASS, *compare(answer, outputs, oracle.tolerance)])
            if found.status is Status.HARNESS_ERROR:
                return found, []
            if found.status is Status.MISMATCH:
                said = f"{repeated.runs} runs gave {counted(repeated.answers, 'answer')}"
                return _about(replace(found, kind=Kind.WRONG_ON_THREADS, runtime=title, said=said), at), []
        if repeated.answers > 1 and answer.repeat is None:
            notes = [f"on its default threads, {title} does not repeat its answer bit for bit, though none was wrong"]
    return PASS, notes


def _about(finding: Finding, example: int) -> Finding:
    difference = finding.difference and replace(finding.difference, example=example + 1)
    return finding if finding == PASS else replace(finding, example=example, difference=difference)
