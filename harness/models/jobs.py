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
from harness.runner.calls import Job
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

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.once = Once()

    @property
    def function(self) -> CaseFunction:
        """What a job needs to build the model."""
        gradients = bool(self.release.host and self.release.host.gradients)
        return self.once("function", lambda: replace(self.case.for_worker, gradients=gradients))

    def job(self, call: Job[T], exporter: str = "torchscript") -> Outcome[T]:
        """Make a call once, in a worker that has warmed this exporter."""
        key = digest(exporter, call.handler, wire.packed((call.positional, call.keywords)))
        return self.once(key, lambda: self.session.job(self.role(exporter), call, self.scratch))

    def role(self, exporter: str = "torchscript") -> Role:
        return self.case.role or self.release.role(exporter)
