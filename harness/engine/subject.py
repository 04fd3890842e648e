"""One case in one torch release, as the subject of jobs in that release's environment."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from harness.engine.catalogue import Case
from harness.engine.feeding import Feed
from harness.engine.once import Once
from harness.engine.releases import Release
from harness.engine.session import Session
from harness.engine.worker import Call
from harness.facts import Outcome
from harness.files import digest
from harness.judge.tolerance import UserTolerance

T = TypeVar("T")


class Subject:
    """It is safe to use from several threads. The files of its jobs last until `close`."""

    def __init__(self, session: Session, release: Release, case: Case) -> None:
        self.session, self.release, self.case = session, release, case
        asked = UserTolerance(session.settings.rtol, session.settings.atol)
        self.tolerance = asked or UserTolerance(case.listed.rtol, case.listed.atol)
        self.scratch = Path(tempfile.mkdtemp(dir=session.store.scratch))
        self.once = Once()

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.once = Once()

    def job(
        self, handler: str, shape: type[T], exporter: str = "torchscript", outputs: Sequence[str] = (), **arguments: Any
    ) -> Outcome[T]:
        """Do a job on this case, once."""
        gradients = bool(self.release.host and self.release.host.gradients)
        case = {**self.case.for_worker, "gradients": gradients, "outputs": outputs}
        identity = _identity(arguments)
        key = self.case.source.key(case, identity)
        call, role = Call(handler, {"case": case, **arguments}), self.release.role(exporter)
        return self.once(
            digest(handler, exporter, identity),
            lambda: self.session.job(role, call, shape, key=key, scratch=self.scratch),
        )


def _identity(value: Any) -> Any:
    if isinstance(value, Feed):
        return value.identity
    if isinstance(value, dict):
        return {name: _identity(member) for name, member in value.items()}
    return [_identity(member) for member in value] if isinstance(value, (list, tuple)) else msgspec.to_builtins(value)
