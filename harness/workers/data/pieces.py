"""Choosing the piece of a whole program's recording that gives a model its inputs."""

from __future__ import annotations

import json
import os
from typing import Sequence

from harness.facts.data import UsersFile
from harness.facts.programs import INDEX
from harness.workers.process import failures


def folders(source: UsersFile) -> Sequence[str] | None:
    """Return those of its pieces that hold a call, or None if it is no program's recording."""
    if not os.path.isfile(os.path.join(source.path, INDEX)):
        return None
    try:
        with open(os.path.join(source.path, INDEX), encoding="utf-8-sig") as stream:
            found = [piece["folder"] for piece in json.load(stream)["pieces"] if piece["recorded"]]
    except (ValueError, KeyError, TypeError) as error:
        raise failures.RefusedError(f"{source.shown}/{INDEX} is damaged: {error!r}") from None
    for name in found:
        if name not in os.listdir(source.path):
            raise failures.RefusedError(f"{source.shown}/{name} is missing, though {INDEX} lists it")
    return found
