"""The cells of one comparison of files or recordings."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from harness.comparing import comparisons
from harness.comparing.comparisons import Comparison
from harness.comparing.references import reference_role
from harness.comparing.sides import Compared
from harness.comparing.streams import streaming
from harness.engine.judgement import Judgement, Standard, cell_of, judged
from harness.engine.run import prepare_runtimes
from harness.facts import File
from harness.graphs.feeding import bind
from harness.graphs.file import reader_role
from harness.graphs.running import runtime_role
from harness.inputs.data.dataset import DataSet
from harness.inputs.inputs import Inputs
from harness.judge.closeness import inner_tolerance
from harness.judge.finding import Finding, Kind, worst
from harness.results.explanation import Explanation, Place
from harness.results.records import GIVEN_FILE, NO_TORCH, RECORDED, Cell, CellKey
from harness.results.vocabulary import ExportType, Stage, Status
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session
from harness.verify.randomness import LiveDropout
from harness.verify.threads import DefaultThreads

QUANTISED_CLOSENESS = 0.1
USUAL_QUANTISED_SNR = 10  # in dB. Above it, the noise comes from all nodes and not from one


def compare_files(session: Session, paths: tuple[Path, Path], told: Mapping[str, str]) -> Iterator[Cell]:
    """Judge the second against the first. A file is always the one that is judged against a recording."""
    first, second = sorted(map(Compared.at, paths), key=lambda side: not side.is_recording)
    runtimes = (RECORDED,) if second.is_recording else session.settings.runtimes
    if second.is_recording:
        comparison = comparisons.of_recordings(session, first, second)
    else:
        prepare_runtimes(session, runtimes)
        for role in (reader_role(session), reference_role(session), runtime_role(session, runtimes[0])):
            if isinstance(role, Role):
                session.pool.start_early(role)
        of_sides = comparisons.of_recording if first.is_recording else comparisons.of_graphs
        comparison = of_sides(session, first, second, told)
    title = "the recording" if first.is_recording else first.shown
    for runtime in runtimes:
        yield cell_for(session, comparison, comparison_key(first.shown, second.shown, runtime), title)


def comparison_key(first: str, second: str, runtime: str) -> CellKey:
    return CellKey(first, second, NO_TORCH, None, GIVEN_FILE, ExportType.ONNX, runtime, None)


def cell_for(session: Session, comparison: Comparison, key: CellKey, title: str) -> Cell:
    graph, paired, waived = comparison.graph, comparison.paired, session.settings.waived
    data = DataSet(
        stream=comparison.stream,
        input_names=comparison.input_names,
        reference_title=title,
        first_checks=() if graph.host else (LiveDropout(), DefaultThreads()),
    )
    further: list[Inputs] = [data, *session.once("streams", lambda: streaming(session, comparison, title))]
    standard = Standard(examples=None, checks=(), further=further, output_names=comparison.output_names, waived=waived)
    judgement = judged(session, graph, key.runtime, standard)
    if paired:
        for name in paired.missing:
            if name in waived:
                judgement = replace(judgement, notes=[*judgement.notes, f"the file lacks {name}, which is waived"])
            else:
                missing = Finding(Kind.OUTPUT_MISSING, Stage.COMPARE, output=name)
                judgement = replace(judgement, finding=worst([judgement.finding, missing]))
    cell = cell_of(key, graph, judgement, reference=title)
    cell = replace(cell, onnx=key.case, binding=tuple(paired.lines) if paired else ())
    return _with_first_difference(session, comparison, judgement, cell) if cell.status is Status.MISMATCH else cell


def _with_first_difference(session: Session, comparison: Comparison, judgement: Judgement, cell: Cell) -> Cell:
    reference, paired, finding = comparison.reference, comparison.paired, judgement.finding
    batch = judgement.against.failing if judgement.against else None
    label = finding.output or (finding.loss.output if finding.loss else "")
    if not (reference and paired and batch and label in batch.answers[0].labels):
        return cell
    if comparison.is_quantised and finding.loss and finding.loss.snr > USUAL_QUANTISED_SNR:
        return cell
    member = batch.calls[0].accesses[batch.answers[0].labels.index(label)]
    output = member if member in paired.outputs else member.rpartition(".")[0]
    bound = bind(comparison.graph, batch.reference.inputs, batch.feeds, session.store.scratch)
    if isinstance(bound, Finding) or isinstance(feeds := bound.examples[0], Finding):
        return cell
    searching = call(
        workers.comparing.parting.first,
        File(str(reference.path)),
        File(str(comparison.graph.path)),
        (dict(zip(comparison.input_names, batch.feeds[0], strict=True)), feeds),
        (output, paired.other_names[output]),
        QUANTISED_CLOSENESS if comparison.is_quantised else inner_tolerance(comparison.precision),
    )
    outcome = session.job(reference_role(session), searching)
    if outcome.detail:
        return replace(cell, warnings=(*cell.warnings, f"where the graphs part could not be found: {outcome.detail}"))
    if (found := outcome.value) is None:
        if finding.kind in (Kind.SHAPE, Kind.DTYPE):  # which no rounding or optimizer explains
            return cell
        said = "Run node by node on this processor, without an optimizer, the two graphs nearly agree"
        return replace(cell, detail=f"{cell.detail}. {said}")
    detail = f"the graphs first part at the {found.node.operator} node {found.node.name}"
    if found.counterpart:
        detail += f", where {cell.file} has the {found.counterpart.operator} node {found.counterpart.name}"
    if found.distance is not None:
        detail += f". Its result is off by {found.distance:.2g} of its size"
    place = Place(operations=(found.node.operator,), node=found.node.operator, node_name=found.node.name, detail=detail)
    return replace(cell, detail=f"{cell.detail}. T{detail[1:]}", explanation=Explanation(places=(place,)))
