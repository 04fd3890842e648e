"""A whole run: each release in turn, its cases spread over threads that wait on workers."""

import collections
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from harness.engine import plan
from harness.engine.ledger import Ledger
from harness.engine.trial import Trial
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError, UsageError
from harness.graphs.file import READER, reader_role
from harness.graphs.opening import open_file
from harness.graphs.running import runtime_role
from harness.judge.advice import preference, safe_ways
from harness.models.catalogue import Case, LoadError, Selection, list_cases
from harness.models.export_options import ExportOptions
from harness.progress import working
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.runner.once import Once
from harness.runner.pool import Role
from harness.runner.releases import Release, environment_for, foreseen_roles, release_in, torch_role, wanted_releases
from harness.runner.session import Session
from harness.settings import Settings

T = TypeVar("T")
# Given a wanted release, it opens that release and lists the work for it: cases of files, OpInfo's samples or draws.
CaseSource = Callable[[str | Path], tuple[Release, T]]
# Called with a case's finished cells while its graphs still exist. It returns the cells to keep.
FollowUp = Callable[[Trial, list[Cell]], list[Cell]]


def run(
    session: Session,
    selection: Selection,
    ledger: Ledger,
    follow_ups: Sequence[FollowUp] = (),
    *,
    until_best: bool = False,
) -> None:
    """Fill the ledger, which holds every finished cell even if this raises.

    `until_best` tries a case's exporters in the order of preference, and ends at a pass that no other could better.
    """
    settings, selected = session.settings, 0

    def listed(wanted: str | Path) -> tuple[Release, list[Case]]:
        environment = environment_for(settings, wanted)
        if given := next((source.given for source in selection.sources), None):
            runners = [runtime_role(session, name) for name in settings.runtimes]
            _start_early(session, selection, [torch_role(environment), reader_role(session), *runners])
            assert given.path is not None
            open_file(session, given.path, given.shown)  # a wrong file is refused before any work on the model
            release = release_in(session, wanted, environment)
            return release, select_cases(session, release, selection, ledger.problems)
        _start_early(session, selection, foreseen_roles(settings, environment))
        release = release_in(session, wanted, environment)
        exporters = [name for name in release.abilities.opsets if name in (settings.exporters or [name])]
        _start_early(session, selection, map(release.role, exporters))
        return release, select_cases(session, release, selection, ledger.problems)

    for release, cases in each_release(session, selection, ledger, listed):
        selected += len(cases)
        if not release.host:
            runners = [runtime_role(session, name) for name in settings.runtimes]
            _start_early(session, selection, [reader_role(session), *runners])
        run_cases(session, release, cases, ledger, follow_ups, until_best=until_best)
    if not selected and not ledger.problems:
        raise UsageError("the selection holds no case, so nothing ran")
    ledger.problems += nothing_applicable(settings, ledger)


def each_release(
    session: Session, selection: Selection, ledger: Ledger, source: CaseSource[T], *, stay_warm: bool = False
) -> Iterator[tuple[Release, T]]:
    """Yield each wanted release with its work, once its runtimes are ready. This is the one loop over releases.

    A release whose environment is broken is a problem, and costs only its own cells. Unless they are to stay warm,
    a release's workers end when the next is asked for.
    """
    settings, versions = session.settings, []
    for wanted in wanted_releases(settings):
        try:
            release, work = source(wanted)
        except BrokenEnvironmentError as error:
            ledger.problems.append(f"torch {wanted if isinstance(wanted, str) else '(--python)'} did not run: {error}")
            continue
        versions.append(release.version)
        prepare_runtimes(session, plan.runtimes(settings, release))
        yield release, work
        if not stay_warm:
            session.pool.release(release.environment)
    ledger.shards = plan.shards(settings, selection, versions)


def nothing_applicable(settings: Settings, ledger: Ledger) -> list[str]:
    """The problem of a run that had cells and ran none. One shard cannot tell that of the whole."""
    cells = list(ledger.cells.values())
    if cells and all(cell.status is Status.NOT_APPLICABLE for cell in cells) and (settings.shard or (1, 1))[1] == 1:
        return [f"nothing applicable was selected, so nothing ran: {cells[0].detail}"]
    return []


def select_cases(session: Session, release: Release, selection: Selection, problems: list[str]) -> list[Case]:
    """The selected cases of all shards. A file that does not load is a problem, and costs only its own."""
    found: dict[str, Case] = {}
    known = len(problems)
    with working(f"torch {release.version}: listing cases"):
        for source in selection.sources:
            try:
                found.update((case.key, case) for case in list_cases(session, release, source))
            except LoadError as error:
                problems.append(str(error))
    if len(problems) == known:
        selection.refuse_misspellings(list(found.values()))
    wanted = [case for case in found.values() if selection.wants(case)]
    if selection.only_one and len(wanted) > 1:
        names = ", ".join(case.name for case in wanted[:5])
        raise UsageError(f"this is about one model, and {len(wanted)} were named ({names}). Give one, as FILE.py:NAME")
    return wanted


def prepare_runtimes(session: Session, runtimes: Sequence[str]) -> None:
    """Build them here, where Ctrl-C reaches, rather than in the first thread that needs one."""
    session.constant(READER)
    for runtime in runtimes:
        role = None if matrix().runtime_named(runtime).hosted else runtime_role(session, runtime)
        # A provider or a library is the user's choice, and a wrong one is refused before any work.
        if (
            isinstance(role, Role)
            and (role.salt or matrix().runtime_named(runtime).names_device)
            and (problem := session.pool.canary(role))
        ):
            options = session.settings.provider_options if runtime.startswith("ort:") else ()
            if options:  # which are likelier to be wrong than the environment is
                problem = (
                    problem.removesuffix(f". {role.environment.remedy}")
                    + f". Check --provider-option {' '.join(options)}"
                )
            raise UsageError(f"--runtime {runtime}: {problem}")


def _start_early(session: Session, selection: Selection, roles: Iterable[Role | BrokenEnvironmentError]) -> None:
    """A lone model would mostly wait for one worker after another. A run from the store may need none."""
    in_use = session.settings.cache and not session.store.began_empty
    stored = in_use and all(source.stored for source in selection.sources)
    if session.settings.jobs > 1 and not stored:
        for role in roles:
            if isinstance(role, Role):
                session.pool.start_early(role)


def run_cases(
    session: Session,
    release: Release,
    cases: list[Case],
    ledger: Ledger,
    follow_ups: Sequence[FollowUp] = (),
    *,
    until_best: bool = False,
) -> None:
    """Fill the cells of those cases that are in this run's shard."""
    units = [
        (case, group)
        for case in cases
        if plan.in_shard(session.settings, case)
        for group in _units(plan.export_settings(session.settings, release, case), until_best=until_best)
    ]
    runtimes, trials, lock = plan.runtimes(session.settings, release), Once(), threading.Lock()
    # A script's export and the file that it left are two cases with one key.
    remaining = collections.Counter(id(case) for case, _ in units)
    finished: dict[int, list[Cell]] = collections.defaultdict(list)

    def started(case: Case, options: ExportOptions) -> Trial:
        trial = Trial(session, release, case)
        trial.start(options)
        return trial

    def work(case: Case, group: list[ExportOptions]) -> None:
        trial = trials(id(case), lambda: started(case, group[0]))
        for _, its in itertools.groupby(group, lambda options: options.exporter):
            if until_best and any(not way.has_assumptions for way in safe_ways(finished[id(case)])):
                break
            for options, runtime in itertools.product(its, runtimes):
                cell = trial.cell(options, runtime)
                with lock:
                    ledger.add(trial, [cell])
                    finished[id(case)].append(cell)
                    task.update(case.name, advance=1)
        with lock:
            remaining[id(case)] -= 1
            if remaining[id(case)]:
                return
        cells = finished.pop(id(case))
        for follow_up in follow_ups:
            cells = follow_up(trial, cells)
            with lock:
                ledger.add(trial, cells)
        trial.close()

    total = sum(len(group) for _, group in units) * len(runtimes)
    with working(f"torch {release.version}", total) as task, ThreadPoolExecutor(session.settings.jobs) as threads:
        try:
            for future in as_completed([threads.submit(work, *unit) for unit in units]):
                future.result()
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            session.pool.stop()
            raise


def _units(planned: list[ExportOptions], *, until_best: bool) -> list[list[ExportOptions]]:
    """Unless one exporter may spare the next, each is its own unit, so that one model keeps two cores busy."""
    if until_best:
        return [sorted(planned, key=lambda options: preference(options.exporter))] if planned else []
    return [list(group) for _, group in itertools.groupby(planned, lambda options: options.exporter)]
