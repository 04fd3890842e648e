"""The job that asks the user's own function whether two answers agree."""

from __future__ import annotations

from typing import Any, Dict, Mapping

import numpy as np

from harness.facts import Feed
from harness.facts.data import UsersFile
from harness.workers.data.entries import said, users_function
from harness.workers.process import failures, tensors

_loaded: list[Any] = []


class _Outputs(Dict[str, Any]):
    """Arrays under the file's names, which the model's names also find."""

    def __init__(self, feeds: Mapping[str, Feed], in_file: Mapping[str, str]) -> None:
        super().__init__((name, _array(feed)) for name, feed in feeds.items())
        self._in_file = in_file

    def __missing__(self, name: str) -> Any:
        if self._in_file.get(name) not in self:
            raise KeyError(f"{name} is no output. The outputs are {', '.join(self)}")
        return self[self._in_file[name]]


def warm(metric: UsersFile) -> None:
    _loaded.append(users_function(metric))


def agrees(
    metric: UsersFile, expected: Mapping[str, Feed], actual: Mapping[str, Feed], in_file: Mapping[str, str]
) -> bool:
    sides = _Outputs(expected, in_file), _Outputs(actual, in_file)
    try:
        answer = _loaded[0](*sides)
    except Exception as error:
        raise failures.RefusedError(f"it raises {said(error)}") from None
    value = answer.item() if getattr(answer, "ndim", None) == 0 else answer
    if not isinstance(value, bool):  # a distance would count as true just when the answers differ
        raise failures.RefusedError(f"it must return True or False, and returned a {type(answer).__name__}")
    return value


def _array(feed: Feed) -> Any:
    """numpy has no bfloat16, and float32 holds its values."""
    if feed.dtype != "bfloat16":
        return tensors.read(feed)
    return (np.fromfile(feed.path, "uint16").astype("uint32") << 16).view("float32").reshape(feed.shape)
