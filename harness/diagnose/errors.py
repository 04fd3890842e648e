"""The failure of a job that only serves an explanation."""

from typing import Any, TypeVar

from harness.errors import HarnessError
from harness.judge.outcome import Outcome

T = TypeVar("T")


class UnobservedError(HarnessError):
    """A job that only serves the explanation gave no answer. That is never held against a library."""


def needed(outcome: Outcome[T], doing: str) -> T:
    if outcome.value is None:
        raise UnobservedError(f"the harness could not {doing}: {_why(outcome)}")
    return outcome.value


def _why(outcome: Outcome[Any]) -> str:
    return outcome.detail or str(outcome.end)
