"""Errors that reach the user as one message and exit status 2."""

import difflib
from collections.abc import Iterable

MOST_CHOICES_SHOWN = 60


class HarnessError(Exception):
    """Something stopped the harness itself. It says nothing about compatibility."""


class UsageError(HarnessError):
    """The call was wrong."""


class BrokenEnvironmentError(HarnessError):
    """An environment could not be built, or failed its canary."""


def unknown(kind: str, given: str, choices: Iterable[str]) -> UsageError:
    """The error for a misspelt name: the nearest match, then the valid choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(given.lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    names = list(by_lower.values())
    shown = ", ".join(names[:MOST_CHOICES_SHOWN]) or "(none)"
    more = f" and {len(names) - MOST_CHOICES_SHOWN} more" if len(names) > MOST_CHOICES_SHOWN else ""
    return UsageError(f"unknown {kind} {given!r}.{hint} Choose from: {shown}{more}")
