"""One family in one release: its draws, the failures among them, and the findings that those become."""

import itertools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import release_name
from harness.search.bench import Bench, Rejection, Target, target_of
from harness.search.draws import Draw
from harness.search.families import Family
from harness.search.findings import Failure, Finding, Symptom, Tally
from harness.search.sampling import Batch, Sample

# Runs that shrinking one failure may take. An error names its own cause, while a wrong answer has only its example.
RUNS_FOR_WRONG_ANSWER, RUNS_FOR_ERROR = 80, 25
MOST_REJECTED = 30  # and as many again for each draw that eager took


class Hunt:
    def __init__(self, bench: Bench, family: Family, samples: Iterator[Sample], examples: int | None) -> None:
        self.family, self._bench, self._samples, self._examples = family, bench, samples, examples
        self.tally = Tally(family.name, release_name(bench.release.version, bench.release.variant))
        self.waiting: list[Failure] = []  # that no finding covers

    def take(self, jobs: int) -> list[Sample]:
        """The next draws to run: one of each strategy, or enough for all jobs. None once the family is finished."""
        tally, count = self.tally, max(jobs, len(self.family.strategies))
        wanted = count if self._examples is None else min(count, self._examples - tally.draws)
        hopeless = tally.rejected >= MOST_REJECTED * (tally.draws + 1)
        taken = [] if hopeless else list(itertools.islice(self._samples, wanted))
        tally.finished = not taken
        return taken

    def note(self, sample: Sample, cells: list[Cell] | Rejection) -> None:
        """What came of a draw that was taken."""
        if isinstance(cells, Rejection):
            self.tally.rejected += 1
            self.tally.rejection = cells.reason
        else:
            self.tally.draws += 1
            self.tally.statuses.update(cell.status for cell in cells)
            self._queue(sample.draw, self._reviewed(sample.draw, cells), sample.batch)

    def settle(self, failure: Failure, has_time: Callable[[], bool]) -> Finding:
        """Make a finding of a waiting failure, shrunk unless it is known, ours, or there is no time."""
        draw, cells, shrunk = failure.draw, list(failure.beside), failure.batch is None
        if failure.batch and failure.symptom.is_new and has_time():
            smaller, shrunk = self._shrink(failure, failure.batch, has_time)
            again = self._run(smaller) if smaller != draw else []
            if failure.recurs_in(smaller, again):
                draw, cells = smaller, again
                self._queue(draw, cells, None)
        finding = Finding(
            family=self.family.name,
            draw=draw,
            symptom=failure.symptom,
            cells=[cell for cell in cells if Symptom.of(draw, cell) == failure.symptom],
            passing=[cell for cell in cells if cell.status is Status.PASS],
            shrunk=shrunk,
        )
        self.tally.findings.append(finding)
        self.waiting = [each for each in self.waiting if not self._covered(each)]
        return finding

    def _shrink(self, failure: Failure, batch: Batch, has_time: Callable[[], bool]) -> tuple[Draw, bool]:
        """Also says whether the budget let it finish."""
        runs, most = itertools.count(), RUNS_FOR_WRONG_ANSWER if failure.is_wrong_answer else RUNS_FOR_ERROR

        def fails(draw: Draw) -> bool | None:
            if next(runs) >= most or not has_time():
                return None
            cells = self._run(draw, target_of(failure.cell))
            self._queue(draw, [cell for cell in cells if cell.status is Status.HARNESS_ERROR], None)
            return failure.recurs_in(draw, cells)

        return batch.shrink(failure.draw, fails), has_time()

    def _run(self, draw: Draw, *targets: Target) -> list[Cell]:
        cells = self._bench.cells(draw, targets)
        return [] if isinstance(cells, Rejection) else self._reviewed(draw, cells)

    def _reviewed(self, draw: Draw, cells: list[Cell]) -> list[Cell]:
        explanations = self.family.explanations
        return [replace(cell, known=explanations.of(draw, cell)) if cell.status.failed else cell for cell in cells]

    def _queue(self, draw: Draw, cells: list[Cell], batch: Batch | None) -> None:
        failures = [
            Failure(draw, cell, tuple(cells), batch)
            for cell in cells
            if cell.status.failed or cell.status is Status.HARNESS_ERROR
        ]
        self.waiting += [each for each in failures if not self._covered(each)]

    def _covered(self, failure: Failure) -> bool:
        """Whether a finding stands for the failure, which is then counted there."""
        finding = next((each for each in self.tally.findings if each.covers(failure)), None)
        if finding and failure.batch:
            finding.draws.add(failure.draw)
        return finding is not None
