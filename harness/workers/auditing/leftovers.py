"""Finding the ONNX files that a script has left behind, whoever wrote them for it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from typing import Iterable, Iterator, NamedTuple, Sequence

from harness.facts.auditing import LEFT, ScriptCall, Written
from harness.workers.auditing import recognising
from harness.workers.auditing.private_view import KERNEL_FOLDERS, is_within

TRAIL = "trail.jsonl"  # in the folder of the run
_SEPARATORS = re.compile(r"[\s;&|<>]+")
_QUOTED = re.compile(r"""(['"])(.*?)\1""")


class Step(NamedTuple):
    """A path that the script's Python code named."""

    path: str
    writes: bool = False  # if not, native code or a child process may have written there
    export: int | None = None  # whose graph the script had last made or read


def trail(script: ScriptCall) -> list[Step]:
    steps = []
    with contextlib.suppress(FileNotFoundError), open(os.path.join(script.folder, TRAIL), encoding="utf-8") as stream:
        steps = [Step(*json.loads(line)) for line in stream if line.endswith("\n")]
    return steps


def paths_in(words: Sequence[str]) -> list[str]:
    """Return what may be a path in the words of a command, which a shell may have yet to split."""
    pieces = [piece for word in words for piece in (word, word.partition("=")[2], *_SEPARATORS.split(word))]
    pieces += [quoted[1] for word in words for quoted in _QUOTED.findall(word)]
    paths = {os.path.abspath(piece) for piece in pieces if piece and "\0" not in piece}
    return sorted(path for path in paths if os.path.isdir(os.path.dirname(path)) and path != os.sep)


def changed_since(start: int, script: ScriptCall, steps: Sequence[Step]) -> Iterator[str]:
    """Yield the files that changed in the working folder, at a path that the script named, or beside a model of its.

    Without a private view, nothing says which process changed a file. So no other place is searched.
    """
    named = {*paths_in(script.arguments), *(step.path for step in steps)}
    beside = {os.path.dirname(step.path) for step in steps if step.writes and recognising.has_model_suffix(step.path)}
    candidates = [*named, *(path for folder in beside for path in _files(folder, start, script, deep=False))]
    for folder in {os.getcwd(), *(path for path in named if not is_within(os.path.realpath(path), os.getcwd()))}:
        candidates += _files(folder, start, script, deep=True)
    for path in candidates:
        with contextlib.suppress(OSError):
            if max(os.lstat(path).st_ctime_ns, os.stat(path).st_ctime_ns) >= start:
                yield path


def models_among(changed: Iterable[str], steps: Sequence[Step]) -> list[Written]:
    """A file that has several names, through links, goes by the one that the script wrote to."""
    exports = {step.path: step.export for step in steps if step.writes}
    found: dict[str, Written] = {}
    for path in [*exports, *sorted(changed)]:
        if recognising.is_model(path):
            found.setdefault(
                os.path.realpath(path), Written(path, path, exports.get(path), recognising.is_ort_format(path))
            )
    return list(found.values())


def copied_out(models: Sequence[Written], changed: Iterable[str], script: ScriptCall) -> list[Written]:
    """Copy out of the private view each model with its weights, and all else that is new in the working folder."""
    paths = {path for path in changed if is_within(path, os.getcwd())}
    for model in models:
        weights = recognising.weight_files(model.path)
        paths.update([model.path, *(os.path.join(os.path.dirname(model.path), name) for name in weights)])
    for path in paths:
        copy = _place_of_copy(path, script)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copyfile(path, copy)
    return [Written(one.path, _place_of_copy(one.path, script), one.export, one.is_ort_format) for one in models]


def _place_of_copy(path: str, script: ScriptCall) -> str:
    inside = os.path.relpath(path) if is_within(path, os.getcwd()) else os.path.join("_outside", path.lstrip(os.sep))
    return os.path.join(script.folder, LEFT, inside)


def _files(folder: str, start: int, script: ScriptCall, *, deep: bool) -> Iterator[str]:
    """A folder that has not changed has no new file, so only its models are looked at."""
    skipped, seen, folders = {*KERNEL_FOLDERS, *map(os.path.realpath, script.shared)}, set(), [folder]
    for current in folders:
        real = os.path.realpath(current)
        if real in seen or real in skipped:
            continue
        seen.add(real)
        with contextlib.suppress(OSError):
            has_changed = os.stat(current).st_ctime_ns >= start
            for entry in list(os.scandir(current)):
                if not os.path.isdir(entry.path) if entry.is_symlink() else not entry.is_dir():
                    if has_changed or recognising.has_model_suffix(entry.name):
                        yield entry.path
                elif deep and not is_within(real, os.path.realpath(entry.path)):  # which a link may lead back to
                    folders.append(entry.path)
