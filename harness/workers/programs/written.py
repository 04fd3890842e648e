"""Reading the files that a script has written, so that two runs' can be compared."""

from __future__ import annotations

import contextlib
import importlib
import os
import wave
from typing import Any, Iterable, Sequence

import numpy as np

from harness.contents import file_digest
from harness.facts.auditing import ScriptCall
from harness.facts.programs import Sketch, WrittenFile
from harness.workers.auditing import leftovers
from harness.workers.auditing.private_view import is_within
from harness.workers.programs.sketching import sketch

LONGEST_TEXT = 1 << 20  # bytes of a file that is compared as text
MOST_FILES = 1000


def described(changed: Iterable[str], script: ScriptCall) -> list[WrittenFile]:
    """Hidden files and folders are left out, since libraries keep their caches there."""
    places = [os.getcwd(), *leftovers.paths_in(script.arguments)]
    paths = [path for path in sorted(set(changed)) if os.path.isfile(path)]
    own = [path for path in paths if any(is_within(path, place) and not _is_hidden(path, place) for place in places)]
    return [WrittenFile(path, file_digest(path), _text(path), _arrays(path)) for path in own[:MOST_FILES]]


def _is_hidden(path: str, folder: str) -> bool:
    parts = os.path.relpath(path, folder).split(os.sep)
    return path != folder and any(part == "__pycache__" or part.startswith(".") for part in parts)


def _text(path: str) -> str | None:
    if os.path.getsize(path) <= LONGEST_TEXT:
        with contextlib.suppress(UnicodeDecodeError), open(path, encoding="utf-8") as stream:
            text = stream.read()
            return None if "\0" in text else text
    return None


def _arrays(path: str) -> Sequence[Sketch] | None:
    """Samples and pixels count as floats, since rounding may move one by a step."""
    for read in (_of_numpy, _of_sound, _of_picture):
        with contextlib.suppress(Exception):  # it is of another format
            return [sketch(array, array.dtype.name) for array in read(path)]
    return None


def _of_numpy(path: str) -> list[Any]:
    found = np.load(path, allow_pickle=False)
    return [found] if isinstance(found, np.ndarray) else [found[name] for name in sorted(found.files)]


def _of_sound(path: str) -> list[Any]:
    with wave.open(path) as sound:
        samples = np.frombuffer(
            sound.readframes(sound.getnframes()), {1: "u1", 2: "<i2", 4: "<i4"}[sound.getsampwidth()]
        )
        return [samples.astype(np.float32), np.array(sound.getparams()[:3])]


def _of_picture(path: str) -> list[Any]:
    with importlib.import_module("PIL.Image").open(path) as picture:
        if getattr(picture, "n_frames", 1) > 1:
            raise ValueError("it has several frames")
        return [np.asarray(picture, np.float32)]
