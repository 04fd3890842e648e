"""Running the jobs of harness.workers.fixes.repair."""

from pathlib import Path
from typing import TypeVar

from harness.environments.build import ensure
from harness.environments.environment import Environment
from harness.environments.specs import newest_torch
from harness.errors import HarnessError, UsageError
from harness.facts import File
from harness.fixes.repair.errors import NoRepairError
from harness.graphs.file import reader_role
from harness.judge.outcome import End, Outcome
from harness.runner.calls import Job, call, workers
from harness.runner.pool import Role
from harness.runner.releases import torch_role
from harness.runner.session import Session

T = TypeVar("T")


class RepairJobs:
    """Runs jobs in the newest torch's environment. Their files last as long as the session."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def environment(self) -> Environment:
        return self.session.once("repair", lambda: ensure(newest_torch()))

    def run(self, wanted: Job[T], dynamo: bool = False) -> Outcome[T]:
        """Run one job. Its outcome has no value if it crashed or met a limit. A failure of the harness is raised."""
        plain = Role(self.environment, call(workers.fixes.repair.survey.warm))
        outcome = self.session.job(torch_role(self.environment, "dynamo") if dynamo else plain, wanted)
        raise_if_our_failure(outcome)
        return outcome


def check_file(session: Session, path: Path, identity: str | None) -> None:
    """Raise UsageError if the file is not ONNX or is past a limit. Torch is neither installed nor started for this."""
    role = reader_role(session)
    if not isinstance(role, Role):
        raise role
    outcome = session.job(
        role, call(workers.fixes.repair.limits.reasons_to_refuse, File(str(path.absolute()), identity))
    )
    raise_if_our_failure(outcome)
    if outcome.value is None:
        raise NoRepairError(f"the file cannot be read: {outcome.detail}")
    if outcome.value:
        raise UsageError(f"{path}: {outcome.value[0]}")


def raise_if_our_failure(outcome: Outcome[T]) -> None:
    if outcome.end in (End.FAULT, End.BROKEN):
        raise our_failure(outcome.detail)


def our_failure(detail: str) -> HarnessError:
    return HarnessError(f"the harness itself failed, which says nothing about the graph: {detail}")
