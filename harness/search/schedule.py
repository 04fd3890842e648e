"""Share one release's time between drawing, shrinking and writing scripts. Wrong answers come first."""

import collections
import contextlib
import itertools
import math
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.progress import Task, working
from harness.results.records import Cell
from harness.results.wording import counted
from harness.search.discoveries import FailedDraw
from harness.search.draw_runner import DrawRunner, Rejection
from harness.search.family_search import FamilySearch
from harness.search.keeping import Keeper
from harness.search.sampling import JudgedDraw

FOR_DRAWING = 0.4  # of the time left, before the wrong answers so far are shrunk
FOR_ERRORS = 0.05  # of the whole budget, kept for shrinking the other failures
SCRIPT_COST = 2  # in runs of a draw, until scripts have been timed


class Schedule:
    def __init__(self, runner: DrawRunner, searches: list[FamilySearch], keeper: Keeper, budget: float) -> None:
        self._runner, self._searches, self._keeper, self._budget = runner, searches, keeper, budget
        self._deadline, self._jobs = time.monotonic() + budget, runner.session.settings.jobs
        self._threads = ThreadPoolExecutor(self._jobs)
        self._draw_times, self._script_times = (collections.deque[float](maxlen=50 * self._jobs) for _ in range(2))

    def run(self) -> None:
        try:
            with working(f"Searching torch {self._runner.release.version}") as task:
                while not all(search.tally.finished for search in self._searches) and self._spare() > FOR_ERRORS:
                    self._draw(task, until=self._spare() * (1 - FOR_DRAWING))
                    self._settle(task, wrong_answers_only=True)
                    if self._spare() <= FOR_ERRORS:  # drawing goes on if these take less than was kept for them
                        self._settle(task, wrong_answers_only=False)
                self._settle(task, wrong_answers_only=False)
        except BaseException:
            self._runner.session.pool.stop()
            raise
        finally:
            self._threads.shutdown(cancel_futures=True)
            for search in self._searches:  # nothing waits unless the search was stopped
                while failure := search.most_urgent(wrong_answers_only=False):
                    if finding := search.settle(failure, has_time=lambda: False):
                        self._keeper.admit(self._runner, finding)

    def _spare(self) -> float:
        """Return the share of the budget that is left, once every waiting failure has had its script."""
        scripts = sum(
            len({failure.symptom for failure in search.waiting if failure.symptom.is_new}) for search in self._searches
        )
        # The first draws and scripts also wait for their workers to start, so they are left out or outvoted.
        guess = SCRIPT_COST * statistics.median(list(self._draw_times)[self._jobs :] or [0])
        cost = statistics.median([*[guess] * 4, *list(self._script_times)]) * scripts / self._jobs
        return min(1, (self._deadline - time.monotonic() - cost) / self._budget) if self._budget < math.inf else 1

    def _draw(self, task: Task, until: float) -> None:
        def run(sample: JudgedDraw) -> list[Cell] | Rejection | None:
            if self._spare() <= until:
                return None
            with _timed(self._draw_times):
                return self._runner.cells(sample.draw)

        while self._spare() > until:
            # Those with the fewest draws for their size go first, in case the time ends within this turn.
            searches = sorted(self._searches, key=lambda search: search.tally.draws / len(search.family.strategies))
            taken = [[(search, sample) for sample in search.take(self._jobs)] for search in searches]
            turn = [pair for pairs in itertools.zip_longest(*taken) for pair in pairs if pair]
            if not turn:
                return
            for (search, sample), cells in zip(
                turn, self._threads.map(run, [sample for _, sample in turn]), strict=True
            ):
                if cells is None:
                    search.put_back(sample)
                else:
                    search.note(sample, cells)
                task.update(self._progress())

    def _settle(self, task: Task, *, wrong_answers_only: bool) -> None:
        """Shrink the waiting failures, one of each family in turn, so that no family takes all the time."""

        def settle(search: FamilySearch, failure: FailedDraw) -> None:
            task.update(f"{self._progress()}, shrinking {failure.draw.name}")
            if finding := search.settle(failure, has_time=lambda: self._spare() > 0):
                self._keeper.admit(self._runner, finding)
                if finding.is_new:
                    with _timed(self._script_times):
                        self._keeper.add_script(self._runner, finding)

        while True:
            urgent = {search: search.most_urgent(wrong_answers_only=wrong_answers_only) for search in self._searches}
            turn = [(search, failure) for search, failure in urgent.items() if failure]
            if not turn:
                return
            turn.sort(key=lambda pair: pair[0].urgency(pair[1]))
            list(self._threads.map(lambda pair: settle(*pair), turn))

    def _progress(self) -> str:
        tallies = [search.tally for search in self._searches]
        new = sum(finding.is_new for tally in tallies for finding in tally.findings)
        return f"{counted(sum(tally.draws for tally in tallies), 'draw')}, {counted(new, 'finding')}"


@contextlib.contextmanager
def _timed(times: collections.deque[float]) -> Iterator[None]:
    started = time.monotonic()
    yield
    times.append(time.monotonic() - started)
