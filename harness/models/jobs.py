"""One case in one torch release, as the subject of jobs in that release's environment."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness import wire
from harness.facts import CaseFunction
from harness.files import digest
from harness.judge.outcome import Outcome
from harness.judge.tolerance import UserTolerance
from harness.models.catalogue import Case
from harness.progress import Task
from harness.runner.calls import Job, call, workers
from harness.runner.forks import can_fork
from harness.runner.once import Once
from harness.runner.pool import Role
from harness.runner.releases import Release
from harness.runner.session import Session

T = TypeVar("T")


class ModelJobs:
    """It is safe to use from several threads. The files of its jobs last until `close`."""

    def __init__(self, session: Session, release: Release, case: Case) -> None:
        self.session, self.release, self.case = session, release, case
        asked = UserTolerance(session.settings.rtol, session.settings.atol)
        self.tolerance = asked or UserTolerance(case.listed.rtol, case.listed.atol)
        self.bounds = (*case.listed.bounds, *session.settings.bounds)
        self.scratch = Path(tempfile.mkdtemp(dir=session.store.scratch))
        self.once = Once()
        self._own_role: Role | None = None
        self._ahead: list[Future[object]] = []
        self.lender: ModelJobs | None = None  # of the same model, whose workers do these jobs too

    def close(self) -> None:
        wait([work for work in self._ahead if not work.cancel()])
        if self._own_role:
            self.session.pool.retire(self._own_role)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.once = Once()

    @property
    def function(self) -> CaseFunction:
        """What a job needs to build the model."""
        gradients = bool(self.release.host and self.release.host.gradients)
        return self.once("function", lambda: replace(self.case.for_worker, gradients=gradients))

    def job(self, job: Job[T], exporter: str | None = None, *, stage: str = "") -> Outcome[T]:
        """Make a call once, in a worker that has warmed this exporter, or in any that can run the model."""

        def perform() -> Outcome[T]:
            with self.stage(stage) if stage else contextlib.nullcontext():
                return self.session.job(self.role(exporter), job, self.scratch)

        return self.once(digest(exporter, job.handler, wire.packed((job.positional, job.keywords))), perform)

    def role(self, exporter: str | None = None) -> Role:
        if self.lender:
            return self.lender.role(exporter)
        usual = self.case.role or self.release.role(exporter or "torchscript")
        return self._own_role if self._own_role and self._own_role.base == usual else usual

    def keep_model(self) -> None:
        """Build the model once, in a branch of the usual worker. Jobs are then forks of that branch.

        A build that fails is left to the usual workers, where a job says how it fails. So is a stored case, which
        must be seen to read its files.
        """
        settings, case = self.session.settings, self.case
        if settings.bulk or case.role or case.source.stored or self.release.host or not can_fork():
            return
        role = Role(
            self.release.environment,
            call(workers.model.functions.keep, self.function),
            salt=self.scratch.name,
            warm_up_seconds=settings.timeout,
            base=self.release.role(),
            warm_up_memory=settings.memory,
        )
        with self.stage("building the model"):
            self._own_role = None if self.session.pool.canary(role) else role

    def ahead(self, work: Callable[[], object]) -> None:
        """Start on another core what will probably be asked for. Whoever asks for it meets any exception anew."""
        if self.session.settings.jobs > 1:
            self._ahead.append(self.session.helpers.submit(work))

    def stage(self, title: str) -> contextlib.AbstractContextManager[Task]:
        return self.session.stage(f"{self.case.name}: {title}")
