"""No value inside a float16 graph may pass float16's range, even where the runtime hides that."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.graphs.file import GRAPH, GraphFile, surgery_role, written_graph
from harness.graphs.running import GraphAnswer, GraphAnswers
from harness.judge.finding import PASS, Finding, Kind, Overflow, worst
from harness.references.reference import UnjudgedError
from harness.results.vocabulary import Stage
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.verify.verification import Meeting, Verification

PAST_FLOAT16 = 65520  # the least that rounds to infinity


class _WideCopy(Struct, frozen=True):
    """A float32 copy of a float16 graph, whose one output holds the largest size of each of these nodes' results."""

    graph: GraphFile
    nodes: Sequence[str]


class Float16Range:
    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        session, graph = meeting.session, meeting.graph
        if meeting.batch.reference.rule.precision != "float16":
            return so_far
        wide = session.once(("in float32", graph.identity), lambda: _wide_copy(session, graph))
        widened = replace(wide.graph, wiring=graph.wiring, noise_starts=graph.noise_starts)
        measured = replace(meeting, graph=widened, runtime="ort-noopt").run()
        answers = [GraphAnswer(measured.failure)] * len(so_far.results) if measured.failure else measured.answers
        results = []
        for at, (result, answer) in enumerate(zip(so_far.results, answers, strict=False)):
            found = meeting.batch.placed(_first_overflow(wide, answer), at)
            results.append(replace(result, finding=worst([found, result.finding])))
        return so_far.with_results(results)


def _wide_copy(session: Session, graph: GraphFile) -> _WideCopy:
    watched = session.job(surgery_role(session), call(workers.onnx.ranges.watch, graph.file))
    copy = written_graph(session, watched, GRAPH)
    if watched.value is None or copy is None:
        raise UnjudgedError(watched)
    return _WideCopy(copy, watched.value)


def _first_overflow(wide: _WideCopy, answer: GraphAnswer) -> Finding:
    if answer.outputs is None:
        return Finding(Kind.RANGE_UNKNOWN, Stage.COMPARE, answer.finding.said)
    peaks = answer.outputs[0].read(0, len(wide.nodes))
    past = np.flatnonzero(peaks >= PAST_FLOAT16)
    if not past.size:
        return PASS
    return Overflow(Kind.OVERFLOW, Stage.COMPARE, node=wide.nodes[past[0]], peak=float(peaks[past[0]]))
