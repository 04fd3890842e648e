"""The three kinds of comparison. Each gives a graph, and a data set with the answers that it is held to."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from harness.comparing.references import assumed_rounding, reference_role, rounding_of
from harness.comparing.sides import Compared, PairedGraphs, paired_graphs
from harness.environments.environment import Environment
from harness.errors import HarnessError, UsageError, unknown
from harness.facts import Feed, File, Input
from harness.facts.comparing import Asked, Drawing
from harness.facts.data import Answered, Pace, UsersFile
from harness.facts.flow import OutputFeed
from harness.facts.graphs import Graph
from harness.facts.runs import Run, Runs
from harness.flags import Named
from harness.graphs.file import GraphFile, Wiring, reader_role
from harness.graphs.opening import open_file
from harness.inputs.data.stream import Stream
from harness.judge.arrays import arrays
from harness.judge.outcome import End, Outcome
from harness.judge.rule import USUAL, Rule
from harness.judge.tolerance import UserTolerance
from harness.models.catalogue import users_file
from harness.references.file import FileReference, Measure
from harness.references.metrics import NamedOutput, with_metrics
from harness.runner.calls import Job, call, workers
from harness.runner.session import Session

MOST_THRESHOLDS = 4


class Comparison(Struct, frozen=True, kw_only=True):
    graph: GraphFile  # that is judged
    stream: Stream
    input_names: Sequence[str]
    output_names: Sequence[str] = ()  # empty where there is a sequence among them
    reference: GraphFile | None = None
    paired: PairedGraphs | None = None
    is_quantised: bool = False
    precision: str | None = None


class _Opened(Struct, frozen=True):
    file: GraphFile
    feeds: Mapping[str, OutputFeed]  # by output
    thresholds: frozenset[int]


def of_graphs(session: Session, first: Compared, second: Compared, told: Mapping[str, str]) -> Comparison:
    with ThreadPoolExecutor(session.settings.jobs) as threads:
        reference, judged = threads.map(functools.partial(_opened, session), (first, second))
    settings = session.settings
    paired = paired_graphs(reference.file.facts, judged.file.facts, first.shown, told, settings.waived)
    rules = {name: _rule(reference.feeds[name], judged.feeds[paired.other_names[name]]) for name in paired.outputs}
    loosest = Rule.for_each(list(rules.values()))
    asked = Asked(File(str(reference.file.path)), paired.outputs, paired.other_names)
    thresholds = [*sorted(reference.thresholds ^ judged.thresholds), *sorted(reference.thresholds & judged.thresholds)]
    drawing = Drawing(settings.bounds, is_exact=loosest == USUAL, thresholds=thresholds[:MOST_THRESHOLDS])
    source = users_file(settings.inputs) if settings.inputs else drawing
    names, measure = _input_names(reference.file), rounding_of(session, reference.file, paired.outputs)
    stream = _stream(
        session,
        lambda pace: call(workers.comparing.answering.of_graph, asked, first.shown, source, pace),
        "" if isinstance(source, Drawing) else source.shown,
        _References(session, names, rules, paired.other_names, lambda inputs, folder: measure),
    )
    has_sequence = any(feed.is_sequence for feed in reference.feeds.values())
    return Comparison(
        graph=replace(judged.file, wiring=paired.wiring),
        stream=stream,
        input_names=names,
        output_names=() if has_sequence else paired.outputs,
        reference=reference.file,
        paired=paired,
        is_quantised=loosest.is_quantised,
        precision=loosest.precision,
    )


def of_recording(
    session: Session, recording: Compared, file: Compared, told: Mapping[str, str], held: Collection[str] | None = None
) -> Comparison:
    """`held` are the file's outputs that the recording holds, if that is not all of them."""
    judged, source = _opened(session, file), _source(recording)
    names, every = _input_names(judged.file), judged.file.facts.outputs
    outputs = [name for name in every if held is None or name in held]
    for name in told.keys() - {*names, *outputs}:
        raise UsageError(f"--bind: {unknown('input or output of the file', name, [*names, *outputs])}")
    asked, measure = Asked(File(str(judged.file.path)), outputs, told), rounding_of(session, judged.file, outputs)
    rules = {name: _rule(feed) for name, feed in judged.feeds.items()}
    stream = _stream(
        session,
        lambda pace: call(workers.comparing.answering.of_recording, source, asked, pace),
        source.shown,
        _References(session, names, rules, {}, lambda inputs, folder: measure),
    )
    has_sequence = any(feed.is_sequence for feed in judged.feeds.values())
    places = None if len(outputs) == len(every) else list(map(every.index, outputs))
    wiring = Wiring(inputs=range(len(names)), outputs=places, output_names=every, converts=True)
    return Comparison(
        graph=replace(judged.file, wiring=wiring),
        stream=stream,
        input_names=names,
        output_names=() if has_sequence else outputs,
        precision=Rule.for_each(list(rules.values())).precision,
    )


def of_recordings(session: Session, first: Compared, second: Compared) -> Comparison:
    """The second recording stands in for a graph that only takes the inputs that it holds."""
    source, other = _source(first), _source(second)
    read = session.job(reference_role(session), call(workers.comparing.answering.whole_recording, other, source))
    own = session.job(reference_role(session), call(workers.comparing.answering.whole_recording, source, source))
    if read.value is None or own.value is None:
        raise UsageError(own.detail or read.detail)
    answers = {tuple(one.inputs): one.outputs for one in read.value}
    if answers.keys() != {tuple(one.inputs) for one in own.value}:
        raise UsageError(f"{first.shown} and {second.shown} hold other inputs, so their outputs cannot be compared")
    if any(answers[tuple(one.inputs)] != one.outputs for one in read.value):
        raise UsageError(f"{second.shown} holds one input twice, with other outputs")

    def replayed(examples: Sequence[Sequence[Feed]]) -> Outcome[Runs]:
        runs = [Run(answers[tuple(feed.identity for feed in feeds)]) for feeds in examples]
        return Outcome(end=End.DONE, value=Runs(runs), folder=read.folder)

    names = [f"input_{at}" for at in range(len(read.value[0].inputs))]
    stream = _stream(
        session,
        lambda pace: call(workers.comparing.answering.of_recording, source, None, pace),
        source.shown,
        _References(session, names, {}, {}, functools.partial(assumed_rounding, session)),
    )
    graph = GraphFile(second.path, Graph(None, (), {}, (), (), (), ""), {}, host=replayed)
    return Comparison(graph=graph, stream=stream, input_names=names, output_names=own.value[0].accesses)


class _References(Struct, frozen=True):
    """Gives each chunk its reference. The first chunk shows which outputs there are, and so settles the rule."""

    session: Session
    input_names: Sequence[str]
    rules: Mapping[str, Rule]  # by output
    other_names: Mapping[str, str]
    measure: Callable[[Sequence[Answered], Path], Measure]
    token: object = field(default_factory=object)  # under which the session keeps its rule

    def __call__(self, inputs: Sequence[Answered], folder: Path) -> FileReference:
        settings = self.session.settings
        return FileReference(
            inputs=[Input(name, "", "tensor") for name in self.input_names],
            tolerance=UserTolerance(settings.rtol, settings.atol),
            rule=self.session.once(self.token, lambda: self._rule(inputs, folder)),
            measure=self.measure(inputs, folder),
        )

    def _rule(self, inputs: Sequence[Answered], folder: Path) -> Rule:
        names = inputs[0].call.accesses
        answers = [arrays(one.call.outputs, folder) for one in inputs if len(one.call.outputs) == len(names)]
        outputs = [
            NamedOutput(
                name, self.other_names.get(name, name), [answer[at] for answer in answers], takes_any_ratio=True
            )
            for at, name in enumerate(names)
        ]
        rules = [self.rules.get(name) or self.rules.get(name.rpartition(".")[0], USUAL) for name in names]
        if self.session.settings.rtol is not None or self.session.settings.atol is not None:
            rules = [replace(rule, is_quantised=False) for rule in rules]
        environment = self.session.constant("ort")
        assert isinstance(environment, Environment)
        return with_metrics(self.session, Rule.for_each(rules), outputs, environment)


def _source(recording: Compared) -> UsersFile:
    return dataclasses.replace(users_file(Named(recording.path)), shown=recording.shown)


def _stream(session: Session, job: Callable[[Pace], Job[bool]], shown: str, references: _References) -> Stream:
    return Stream(session, reference_role(session), job, references, shown, session.store.scratch)


def _opened(session: Session, side: Compared) -> _Opened:
    file = open_file(session, side.path, side.shown)
    flow = session.job(reader_role(session), call(workers.onnx.flow.follow, file.file))
    if flow.value is None:
        raise HarnessError(f"{side.shown} could not be read: {flow.detail}")
    return _Opened(
        file, dict(zip(file.facts.outputs, flow.value.outputs, strict=True)), frozenset(flow.value.thresholds)
    )


def _input_names(file: GraphFile) -> list[str]:
    return [wanted.name for wanted in file.facts.inputs]


def _rule(*feeds: OutputFeed) -> Rule:
    """Hold an output to the coarser of what feeds it on either side."""
    loosest = Rule.for_each([Rule(precision=feed.precision, is_quantised=feed.is_quantised) for feed in feeds])
    return replace(loosest, by_output=())
