"""No value inside a float16 graph may pass float16's range unnoticed, even where the runtime hides that.

A file that is narrower than its reference fails for a node's result that does not fit. Any other overflow depends on
the target: a sum inside a node, or a result in the graph of a model that is float16 itself, whose own answer is the
right one. That changes no status. On a right answer it is a risk, and on a wrong one it is named as the likely cause.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.facts.ranges import Quantity, Watched
from harness.graphs.file import GRAPH, GraphFile, Wiring, surgery_role, written_graph
from harness.graphs.running import GraphAnswer, GraphAnswers
from harness.judge import wording
from harness.judge.finding import Finding, Kind, Overflow, Peak, worst
from harness.judge.overflow import TARGETS, shown_by
from harness.references.reference import Batch, UnjudgedError
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.verify.verification import InputResult, Meeting, Verification

PAST_FLOAT16 = 65520  # the least that rounds to infinity
_WRONG_VALUES = (Kind.VALUES, Kind.LOSS_TOO_HIGH)


class _WideCopy(Struct, frozen=True):
    """A float32 copy of a float16 graph, whose one output holds the largest size of each of these quantities."""

    graph: GraphFile
    watched: Sequence[Watched]


class _Measured(Struct, frozen=True):
    past: Sequence[Peak] = ()  # in the order of the graph, with the sums of a node before its results
    failure: Finding | None = None


class Float16Range:
    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        if ran.binding:  # the copy takes the same inputs, in float32
            wiring = meeting.graph.wiring or Wiring(inputs=ran.binding.positions, outputs=None)
            meeting = replace(meeting, graph=replace(meeting.graph, wiring=replace(wiring, converts=True)))
        results = dict(enumerate(so_far.results))
        wanted = [at for at, result in results.items() if _wants_sums(meeting, at, result)]
        in_full = _with_sums(meeting, wanted)
        for at, measured in in_full.items():
            results[at] = _annotated(meeting, at, results[at], measured)
        if meeting.batch.reference.rule.precision == "float16":
            known = {at: measured for at, measured in in_full.items() if not measured.failure}
            known |= _measured(meeting, [at for at in results if at not in known], with_sums=False)
            results = {at: _held_to_range(meeting.batch, at, result, known[at]) for at, result in results.items()}
        return so_far.with_results(list(results.values()))


def past_float16(meeting: Meeting) -> Sequence[Peak]:
    """Return all that passes float16's range on the first input. It may raise UnjudgedError."""
    return _measured(meeting, [0], with_sums=True)[0].past


def _wants_sums(meeting: Meeting, at: int, result: InputResult) -> bool:
    """A risk is only worth telling for the user's own model, and on values that the harness did not enlarge."""
    if meeting.graph.host or not meeting.graph.facts.has_float16:
        return False
    if result.finding.kind in _WRONG_VALUES:
        return meeting.runtime in TARGETS or _lost_finiteness(result)
    is_right = result.finding.status is Status.PASS or result.finding.kind is Kind.LOSS_UNJUDGED
    return is_right and not meeting.session.settings.bulk and not meeting.batch.calls[at].derived


def _lost_finiteness(result: InputResult) -> bool:
    return any(
        (np.isfinite(right) & ~np.isfinite(got)).any()
        for actual, expected in zip(result.outputs or (), result.expected, strict=False)
        if actual.is_float and expected.is_float and actual.shape == expected.shape
        for got, right in zip(actual.blocks(), expected.blocks(), strict=True)
    )


def _with_sums(meeting: Meeting, places: Sequence[int]) -> dict[int, _Measured]:
    """No status rests on these, so a failure to measure them is only told."""
    try:
        return _measured(meeting, places, with_sums=True)
    except UnjudgedError as error:
        return dict.fromkeys(places, _Measured(failure=error.finding))


def _annotated(meeting: Meeting, at: int, result: InputResult, measured: _Measured) -> InputResult:
    if result.finding.kind in _WRONG_VALUES:
        causes = [peak for peak in measured.past if meeting.runtime in peak.shown_by]
        if not causes and _lost_finiteness(result):
            causes = list(measured.past)
        if not causes:
            return result
        named = replace(result.finding, peak=causes[0])
        by_output = [named if one == result.finding else one for one in result.by_output]
        return replace(result, finding=named, by_output=by_output)
    if measured.failure:
        return replace(result, risks=[Finding(Kind.SUMS_UNKNOWN, said=wording.detail(measured.failure))])
    # This runtime has just been right, so it is none to name.
    peaks = [replace(peak, shown_by=tuple(n for n in peak.shown_by if n != meeting.runtime)) for peak in measured.past]
    return replace(result, risks=[meeting.batch.placed(Finding(Kind.AT_RISK, peak=peak), at) for peak in peaks])


def _held_to_range(batch: Batch, at: int, result: InputResult, measured: _Measured) -> InputResult:
    past = [peak for peak in measured.past if peak.quantity is Quantity.RESULT]
    if measured.failure:
        found = Finding(Kind.RANGE_UNKNOWN, Stage.COMPARE, measured.failure.said)
    elif past:
        found = Overflow(Kind.OVERFLOW, Stage.COMPARE, node=past[0].node, size=past[0].size)
    else:
        return result
    return replace(result, finding=worst([batch.placed(found, at), result.finding]), risks=())


def _measured(meeting: Meeting, places: Sequence[int], *, with_sums: bool) -> dict[int, _Measured]:
    if not places:
        return {}
    session, graph = meeting.session, meeting.graph
    wide = session.once(("in float32", graph.identity, with_sums), lambda: _wide_copy(session, graph, with_sums))
    starts = [graph.noise_starts[at % len(graph.noise_starts)] for at in places if graph.noise_starts]
    widened = replace(wide.graph, wiring=graph.wiring, noise_starts=tuple(starts))
    batch = Batch.joined([meeting.batch.only(at) for at in places])
    ran = replace(meeting, graph=widened, runtime="ort-noopt", batch=batch).run()
    answers = [GraphAnswer(ran.failure)] * len(places) if ran.failure else ran.answers
    return {at: _read(wide, answer) for at, answer in zip(places, answers, strict=True)}


def _wide_copy(session: Session, graph: GraphFile, with_sums: bool) -> _WideCopy:
    watched = session.job(surgery_role(session), call(workers.onnx.ranges.watch, graph.file, with_sums))
    copy = written_graph(session, watched, GRAPH)
    if watched.value is None or copy is None:
        raise UnjudgedError(watched)
    return _WideCopy(copy, watched.value)


def _read(wide: _WideCopy, answer: GraphAnswer) -> _Measured:
    if answer.outputs is None:
        return _Measured(failure=answer.finding)
    sizes, opset = answer.outputs[0].read(0, len(wide.watched)), wide.graph.facts.opset or 0
    past = [(one, float(size)) for one, size in zip(wide.watched, sizes, strict=True) if size >= PAST_FLOAT16]
    return _Measured(
        [Peak(one.node, one.quantity, size, shown_by(one, opset), one.name, tuple(one.readers)) for one, size in past]
    )
