"""The checks that ask the model itself, about what no single call shows."""

from msgspec import Struct
from msgspec.structs import replace

from harness.graphs.running import GraphAnswers
from harness.judge.compare import Reviewer
from harness.judge.finding import PASS, Finding, Kind, UnreadInputs, WrongKeys
from harness.judge.messages import root_cause
from harness.references.eager import EagerReference
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed
from harness.verify.verification import Meeting, Verification

_ANSWERED = (Status.PASS, Status.INCONCLUSIVE)


class OpenOutputs(Struct, frozen=True):
    """Some cases know which of their outputs have more than one right answer."""

    review: Reviewer

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        results = list(so_far.results)
        for at, result in enumerate(so_far.results):
            if result.outputs is not None:
                findings = self.review(at, result.outputs, result.by_output)
                results[at] = result.with_findings([meeting.batch.placed(finding, at) for finding in findings])
        return so_far.with_results(results)


class KeptState(Struct, frozen=True):
    """A graph keeps nothing between calls, so a later call of the model must answer as the first did."""

    reference: EagerReference

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        status, reuse = so_far.finding.status, self.reference.eager.reuse
        if status not in (*_ANSWERED, Status.MISMATCH):
            return so_far
        found = self.reference.model.once("state", self._later_answer)
        if status is Status.MISMATCH:
            return replace(so_far, finding=replace(so_far.finding, attributes=found.attributes))
        if found == PASS and status is Status.PASS and reuse.still_changing:
            changed = listed(reuse.attributes[:3])
            return so_far.with_note(f"`forward` changes {changed} on every call, which no graph does")
        return so_far.with_finding(found)

    def _later_answer(self) -> Finding:
        reuse = self.reference.eager.reuse
        if not self.reference.model.case.answers_alike:
            return PASS
        for other in reuse.later:
            if other.failure or self.reference.departure(other).status is Status.MISMATCH:
                said = f"raises {root_cause(other.failure)}" if other.failure else "gives another answer"
                return Finding(Kind.KEEPS_STATE, Stage.COMPARE, said, other.example, attributes=tuple(reuse.attributes))
        return PASS


class SameKeys(Struct, frozen=True):
    """The graph's outputs bear the first example's keys, whatever eager calls them on another."""

    reference: EagerReference

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        keys = [tuple(example.labels) for example in self.reference.eager.examples]
        other = next((at for at, its in enumerate(keys) if its != keys[0]), None)
        if other is None or so_far.finding.status not in _ANSWERED:
            return so_far
        found = WrongKeys(Kind.OUTPUT_KEYS, Stage.COMPARE, example=other, actual=keys[0], expected=keys[other])
        return so_far.with_finding(found)


class SomeNumber(Struct, frozen=True):
    """Outputs that are all empty or NaN agree with anything."""

    reference: EagerReference

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        outputs = [output for answer in self.reference.examples.answers for output in answer.outputs]
        if any(output.holds_a_number for output in outputs):
            return so_far
        said = sorted({"NaN" if output.size else "empty" for output in outputs}, key=str.lower)
        return so_far.with_finding(Finding(Kind.NOTHING_COMPARED, Stage.COMPARE, " or ".join(said)))


class InputsRead(Struct, frozen=True):
    """An input that the graph does without must be one that the model's answer does not depend on."""

    reference: EagerReference

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        if ran.binding is None or so_far.finding.status is not Status.PASS:
            return so_far
        influences = {self.reference.inputs[at].name: self.reference.influence(at) for at in ran.binding.unread}
        if dropped := tuple(name for name, influence in influences.items() if influence.matters):
            return so_far.with_finding(UnreadInputs(Kind.INPUT_DROPPED, Stage.COMPARE, inputs=dropped))
        if untested := tuple(
            name for name, influence in influences.items() if influence.is_taken or not influence.tested
        ):
            return so_far.with_finding(UnreadInputs(Kind.INPUT_UNTESTED, Stage.COMPARE, inputs=untested))
        if not ran.binding.absent:
            return so_far
        unused = f"{listed(ran.binding.absent)}, which the model's answer was not seen to depend on"
        return so_far.with_note(
            f"the graph has no input {unused}. Leave it out when you feed the graph, or the runtime raises"
        )
