"""One case in one torch release, as the subject of jobs in that release's environment."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness import wire
from harness.facts import CaseFunction
from harness.files import digest
from harness.judge.outcome import Outcome
from harness.judge.tolerance import UserTolerance
from harness.models.catalogue import Case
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
        self.lender: ModelJobs | None = None  # of the same model, whose workers do these jobs too

    def close(self) -> None:
        if self._own_role:
            self.session.pool.retire(self._own_role)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.once = Once()

    @property
    def function(self) -> CaseFunction:
        """What a job needs to build the model."""
        gradients = bool(self.release.host and self.release.host.gradients)
        return self.once("function", lambda: replace(self.case.for_worker, gradients=gradients))

    def job(self, job: Job[T], exporter: str | None = None) -> Outcome[T]:
        """Make a call once, in a worker that has warmed this exporter, or in any that can run the model."""
        key = digest(exporter, job.handler, wire.packed((job.positional, job.keywords)))
        return self.once(key, lambda: self.session.job(self.role(exporter), job, self.scratch))

    def role(self, exporter: str | None = None) -> Role:
        if self.lender:
            return self.lender.role(exporter)
        if exporter is None and self._own_role:
            return self._own_role
        return self.case.role or self.release.role(exporter or "torchscript")

    def keep_imports(self) -> None:
        """Give the model's later jobs a worker of their own, which has imported what the model does.

        Exports stay in the usual workers. So do the jobs of a stored case, which must be seen to read its files.
        """
        if self.lender or self.case.role or self.case.source.stored or self.release.host or not can_fork():
            return
        self._own_role = Role(
            self.release.environment, call(workers.model.eager.warm, self.function), self.scratch.name
        )
        if self.session.settings.jobs > 1:
            self.session.pool.start_early(self._own_role)
