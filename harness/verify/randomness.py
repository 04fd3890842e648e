"""A graph must be random just where its model is."""

from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.facts.runs import Repeats
from harness.graphs.file import reader_role
from harness.graphs.running import GraphAnswers
from harness.judge.finding import Finding, Kind, NotRandom
from harness.references.reference import needed
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.verify.verification import Meeting, Verification

FOR_RANDOMNESS = Repeats(fewest=32, most=32)  # an answer that comes two times in three is all of these once in 400,000
FOR_DROPOUT = Repeats(fewest=4, most=64, seconds=0.25)


class LostRandomness:
    """An output that eager hardly ever gives twice must not be the same on every run of the graph."""

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        batch, results = meeting.batch, list(so_far.results)
        if meeting.graph.noise_starts or not any(call.varies for call in batch.calls):
            return so_far
        again, title = meeting.run(FOR_RANDOMNESS), matrix().runtime_named(meeting.runtime).title
        for at, (result, answer) in enumerate(zip(so_far.results, again.answers, strict=False)):
            places, findings = meeting.places(at, answer), list(result.by_output)
            if answer.repeated is None or len(findings) != len(places):
                continue
            for output in batch.calls[at].varies:
                if findings[output].kind is Kind.RANDOM and places[output] not in answer.repeated.varied:
                    label, runs = findings[output].output, answer.repeated.runs
                    lost = NotRandom(Kind.NOT_RANDOM, Stage.COMPARE, output=label, runtime=title, runs=runs)
                    findings[output] = batch.placed(lost, at)
            results[at] = result.with_findings(findings)
        return so_far.with_results(results)


class LiveDropout:
    """Optimizers remove a Dropout whether or not it is on, so the graph is read, and then run as written."""

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        if so_far.finding.status is not Status.PASS or "Dropout" not in meeting.graph.facts.operators:
            return so_far
        session = meeting.session
        if needed(session.job(reader_role(session), call(workers.onnx.dropout.is_switched_on, meeting.graph.file))):
            return so_far.with_finding(Finding(Kind.LIVE_DROPOUT, Stage.COMPARE))
        unoptimised = replace(meeting, runtime="ort-noopt").run(FOR_DROPOUT)
        for at, answer in enumerate(unoptimised.answers):
            if answer.repeated and answer.repeated.varied:
                return so_far.with_finding(Finding(Kind.LIVE_DROPOUT, Stage.COMPARE, example=at))
        if unoptimised.failure or not all(answer.repeated for answer in unoptimised.answers):
            said = "whether the graph's Dropout is on could not be seen, as ONNX Runtime does not run it unoptimised"
            return so_far.with_finding(Finding(Kind.UNSPECIFIED, Stage.COMPARE, said))
        return so_far
