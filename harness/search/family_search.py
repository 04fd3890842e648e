"""Search one family in one release: hand out its draws, and turn their failures into findings."""

import itertools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import release_name
from harness.search.discoveries import Degree, Discovery, FailedDraw, Symptom, Tally
from harness.search.draw_runner import DrawRunner, Rejection, Target, target_of
from harness.search.draws import Draw
from harness.search.families import Family
from harness.search.known import VAGUE
from harness.search.sampling import Batch, JudgedDraw

# Runs that shrinking one failure may take. An error names its own cause, while a wrong answer has only its example.
RUNS_FOR_WRONG_ANSWER, RUNS_FOR_ERROR = 80, 25
RUNS_FOR_PROGRAM = 20  # before its calls are cut away, which takes far fewer runs than Hypothesis would
MOST_REJECTED = 30  # and as many again for each draw that eager took


class FamilySearch:
    def __init__(self, runner: DrawRunner, family: Family, samples: Iterator[JudgedDraw], examples: int | None) -> None:
        self.family, self._runner, self._samples, self._examples = family, runner, samples, examples
        self.tally = Tally(family.name, release_name(runner.release.version, runner.release.variant))
        self._unrun: list[JudgedDraw] = []
        self.waiting: list[FailedDraw] = []  # the failures that no finding covers yet

    def take(self, jobs: int) -> list[JudgedDraw]:
        """Return the next draws to run: one of each strategy, or enough for all jobs.

        The list is empty once the family is finished.
        """
        tally, count = self.tally, max(jobs, len(self.family.strategies))
        wanted = count if self._examples is None else min(count, self._examples - tally.draws)
        hopeless = tally.rejected >= MOST_REJECTED * (tally.draws + 1)
        fresh = (
            sample for sample in self._samples if not any(finding.spoils(sample.draw) for finding in tally.findings)
        )
        taken = [] if hopeless else list(itertools.islice(itertools.chain(self._unrun, fresh), wanted))
        del self._unrun[: len(taken)]
        tally.finished = not taken
        return taken

    def put_back(self, sample: JudgedDraw) -> None:
        """Take back a draw that there was no time to run."""
        self._unrun.append(sample)

    def note(self, sample: JudgedDraw, cells: list[Cell] | Rejection) -> None:
        """Count the result of a draw, and queue its failures."""
        if isinstance(cells, Rejection):
            self.tally.rejected += 1
            self.tally.rejection = cells.reason
        else:
            self.tally.draws += 1
            self.tally.statuses.update(cell.status for cell in cells)
            self._queue(sample.draw, self._reviewed(sample.draw, cells), sample.batch)

    def most_urgent(self, *, wrong_answers_only: bool) -> FailedDraw | None:
        waiting = (failure for failure in self.waiting if failure.is_wrong_answer or not wrong_answers_only)
        return min(waiting, key=self.urgency, default=None)

    def urgency(self, failure: FailedDraw) -> tuple[int, ...]:
        """Return a sort key: new kinds of wrong answer first, then the gravest failures, then the plainest data."""
        unusual = sum(len(tensor.traits) for _, tensor in failure.draw.tensors if tensor.is_float)
        kind = not failure.is_wrong_answer, self._resembled(failure) is not None, failure.cell.status.rank
        return *kind, failure.symptom.degree is Degree.SLIGHT, failure.batch is not None, unusual, *failure.draw.size

    def settle(self, failure: FailedDraw, has_time: Callable[[], bool]) -> Discovery | None:
        """Turn a waiting failure into a finding, or return None if it proves to be an earlier one.

        The failure is shrunk first, unless it is known or the harness caused it.
        """
        smaller, shrunk = failure, failure.batch is None
        if failure.batch and failure.symptom.is_new and has_time():
            smaller, shrunk = replace(failure, draw=self._shrink(failure, failure.batch, has_time)), has_time()
        earlier = self._covering(smaller) if shrunk else self._resembled(smaller)
        finding = earlier or self._new_finding(failure, smaller.draw, shrunk)
        finding.draws.update([failure.draw] if failure.batch else [])
        self.waiting = [other for other in self.waiting if other is not failure and not self._counted(other)]
        return None if earlier else finding

    def _shrink(self, failure: FailedDraw, batch: Batch, has_time: Callable[[], bool]) -> Draw:
        runs, most = itertools.count(), RUNS_FOR_WRONG_ANSWER if failure.is_wrong_answer else RUNS_FOR_ERROR
        most = RUNS_FOR_PROGRAM if failure.draw.program else most

        def fails(draw: Draw) -> bool:
            cells = self._run(draw, failure, target_of(failure.cell))
            self._queue(draw, [cell for cell in cells if cell.status is Status.HARNESS_ERROR], None)
            return failure.recurs_in(draw, cells)

        def enough(best: Draw) -> bool:
            return next(runs) >= most or not has_time() or self._covering(replace(failure, draw=best)) is not None

        def cut(draw: Draw) -> Draw:
            """Remove calls from a program, for as long as it still fails."""
            candidates = (draw.running(program) for program in (draw.program.smaller() if draw.program else ()))
            shorter = next((candidate for candidate in candidates if has_time() and fails(candidate)), None)
            return cut(shorter) if shorter else draw

        return cut(batch.shrink(failure.draw, fails, enough, narrow=failure.cell.status in VAGUE))

    def _new_finding(self, failure: FailedDraw, smaller: Draw, shrunk: bool) -> Discovery:
        """Record a finding. The shrunk draw runs on every target, which shows who else has the fault."""
        draw, cells = failure.draw, list(failure.beside)
        if smaller != draw and failure.recurs_in(smaller, again := self._run(smaller, failure)):
            draw, cells = smaller, again
            self._queue(draw, cells, None)
        symptom = next(Symptom.of(draw, cell) for cell in cells if target_of(cell) == target_of(failure.cell))
        finding = Discovery(
            family=self.family.name,
            draw=draw,
            symptom=symptom,
            cells=[cell for cell in cells if Symptom.of(draw, cell) == symptom],
            passing=[cell for cell in cells if cell.status is Status.PASS],
            shrunk=shrunk and draw == smaller,
        )
        self.tally.findings.append(finding)
        return finding

    def _run(self, draw: Draw, original: FailedDraw, *targets: Target) -> list[Cell]:
        cells = self._runner.cells(draw, targets, original.symptom.passes)
        return [] if isinstance(cells, Rejection) else self._reviewed(draw, cells)

    def _reviewed(self, draw: Draw, cells: list[Cell]) -> list[Cell]:
        explanations = self.family.explanations
        return [replace(cell, known=explanations.of(draw, cell)) if cell.status.failed else cell for cell in cells]

    def _queue(self, draw: Draw, cells: list[Cell], batch: Batch | None) -> None:
        failures = [
            FailedDraw(draw, cell, tuple(cells), batch)
            for cell in cells
            if cell.status.failed or cell.status is Status.HARNESS_ERROR
        ]
        self.waiting += [failure for failure in failures if not self._counted(failure)]

    def _counted(self, failure: FailedDraw) -> bool:
        """Add the failure to the finding that stands for it, if there is one."""
        finding = self._covering(failure)
        if finding and failure.batch:
            finding.draws.add(failure.draw)
        return finding is not None

    def _covering(self, failure: FailedDraw) -> Discovery | None:
        return next((finding for finding in self.tally.findings if finding.covers(failure)), None)

    def _resembled(self, failure: FailedDraw) -> Discovery | None:
        return next((finding for finding in self.tally.findings if finding.resembles(failure)), None)
