"""Where the jobs of one repair run: the newest torch's environment."""

from pathlib import Path
from typing import TypeVar

from harness.engine.pool import Role
from harness.engine.releases import torch_role
from harness.engine.session import Session
from harness.engine.worker import Call
from harness.environments.build import ensure
from harness.environments.specs import newest_torch
from harness.errors import HarnessError
from harness.facts import End, Outcome

T = TypeVar("T")


class NoRepairError(Exception):
    """What cannot be repaired or cannot be proven, with a line for each obstacle as its arguments."""


class Bench:
    def __init__(self, session: Session, scratch: Path) -> None:
        self.session, self.scratch = session, scratch
        self.environment = session.once("repair", lambda: ensure(newest_torch()))

    def job(self, handler: str, shape: type[T], key: object, dynamo: bool = False, **arguments: object) -> Outcome[T]:
        """A job that has no value crashed or met a limit. A failure of our own is raised."""
        role = torch_role(self.environment, "dynamo") if dynamo else Role(self.environment, Call("repair.survey:warm"))
        outcome = self.session.job(role, Call(f"repair.{handler}", arguments), shape, key=key, scratch=self.scratch)
        refuse_our_failure(outcome)
        return outcome


def refuse_our_failure(outcome: Outcome[T]) -> None:
    if outcome.end in (End.FAULT, End.BROKEN):
        raise HarnessError(f"the harness itself failed, which says nothing about the graph: {outcome.detail}")
