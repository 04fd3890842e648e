"""A graph must also be right as its users run it: on the runtime's default threads, and several times."""

import dataclasses

from msgspec.structs import replace

from harness.environments.matrix import matrix
from harness.facts.runs import Repeats
from harness.graphs.running import GraphAnswers
from harness.judge.arrays import arrays
from harness.judge.compare import compare
from harness.judge.finding import PASS, Kind, WrongOnThreads, worst
from harness.results.vocabulary import Stage, Status
from harness.verify.verification import Meeting, Verification

ON_THREADS = Repeats(fewest=3, most=50, seconds=0.25, threads=True)
# Threads that add into one place are where runtimes race, and a busy machine makes the race rare.
WHERE_THREADS_COLLIDE = Repeats(fewest=10, most=400, seconds=4, threads=True)


class DefaultThreads:
    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        batch, runtime = meeting.batch, matrix().runtime_named(meeting.runtime)
        if not runtime.threads or so_far.finding.status.failed:
            return so_far
        collide = any(operator.startswith("Scatter") for operator in meeting.graph.facts.operators)
        # A race that one command did not meet says nothing about the next.
        occasion = meeting.session.store.scratch.name
        again = meeting.run(dataclasses.replace(WHERE_THREADS_COLLIDE if collide else ON_THREADS, occasion=occasion))
        if again.failure:
            return so_far.with_finding(again.failure)
        repeats_exactly = True
        for at, answer in enumerate(again.answers):
            if (repeated := answer.repeated) is None:
                return so_far.with_finding(answer.finding)
            for extreme in dict.fromkeys((repeated.lowest, repeated.highest)):
                outputs = meeting.paired(at, replace(answer, outputs=arrays(extreme, again.folder)))
                found = worst([PASS, *compare(batch.answers[at], outputs, batch.reference.tolerance)])
                if found.kind is Kind.LOSS_TOO_HIGH and so_far.results[at].finding.kind is Kind.LOSS_EXCUSED:
                    continue
                if found.status is Status.MISMATCH:
                    found = WrongOnThreads(
                        Kind.WRONG_ON_THREADS,
                        Stage.COMPARE,
                        output=found.output,
                        difference=found.difference,
                        runtime=runtime.title,
                        wrong=found,
                        runs=repeated.runs,
                        answers=repeated.answers,
                    )
                if found.status.rank < Status.INCONCLUSIVE.rank:
                    return so_far.with_finding(batch.placed(found, at))
            repeats_exactly &= repeated.answers == 1 or batch.answers[at].repeat is not None
        if repeats_exactly:
            return so_far
        return so_far.with_note(
            f"on its default threads, {runtime.title} does not repeat its answer bit for bit, though none was wrong"
        )
