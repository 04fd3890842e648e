"""What `verify` finds, and the form of a check that adds to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.runs import Repeats
from harness.graphs.file import GraphFile
from harness.graphs.running import GraphAnswer, GraphAnswers, run_on
from harness.judge.arrays import Array
from harness.judge.finding import PASS, Finding, Kind, worst
from harness.references.reference import Batch
from harness.results.records import Placement
from harness.runner.session import Session


class InputResult(Struct, frozen=True):
    """The verdict on one input."""

    finding: Finding
    outputs: Sequence[Array] | None = None  # in the reference's order, with its own for any that the file lacks
    by_output: Sequence[Finding] = ()
    compared: Sequence[int] = ()  # the reference's outputs of which some value was compared
    branch: bool | None = None  # of a merged file
    expected: Sequence[Array] = ()  # the reference's outputs
    risks: Sequence[Finding] = ()  # of an overflow on another target. They bear on no status
    input_shapes: tuple[tuple[int, ...], ...] = ()

    def with_findings(self, by_output: Sequence[Finding]) -> "InputResult":
        judged = [finding for finding in by_output if finding.kind is not Kind.NOT_IN_FILE]
        return replace(self, finding=worst([*judged, PASS]), by_output=by_output)


class Verification(Struct, frozen=True):
    finding: Finding  # on the graph as a whole
    results: Sequence[InputResult] = ()  # for each input of the batch. Empty if the job gave no answer
    notes: Sequence[str] = ()  # what the user should know of a pass
    cached: bool = False
    placement: Placement | None = None  # whichever finding turns out the gravest

    def with_results(self, results: Sequence[InputResult]) -> "Verification":
        return replace(self, finding=worst(result.finding for result in results), results=results)

    def with_finding(self, finding: Finding) -> "Verification":
        return replace(self, finding=worst([self.finding, finding]))

    def with_note(self, note: str) -> "Verification":
        return replace(self, notes=[*self.notes, note])


class Meeting(Struct, frozen=True):
    """One graph, in one runtime, on one batch."""

    session: Session
    graph: GraphFile
    runtime: str
    batch: Batch
    scratch: Path | None = None

    def run(self, repeats: Repeats | None = None) -> GraphAnswers:
        batch = self.batch
        return run_on(
            self.session, self.graph, self.runtime, batch.reference.inputs, batch.feeds, repeats, self.scratch
        )

    def places(self, at: int, answer: GraphAnswer) -> Sequence[int | None]:
        """Give each of the reference's outputs its place among those that the graph gave, if it has one there."""
        wiring, counts = self.graph.wiring, (len(answer.outputs or ()), len(self.batch.answers[at].outputs))
        places = wiring.places(answer.branch) if wiring else None
        if wiring and places and counts == (len(wiring.output_names), len(places)):
            return places
        return range(counts[0])

    def paired(self, at: int, answer: GraphAnswer) -> list[Array | None]:
        outputs = answer.outputs or ()
        return [None if place is None else outputs[place] for place in self.places(at, answer)]


class Check(Protocol):
    """Something that a comparison of values cannot show. Checks on single inputs come before those on the whole."""

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        """It may raise UnjudgedError."""
