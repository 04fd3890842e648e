"""Reading a data set one input at a time: .npz files, a recording, or a function. Nothing is unpickled."""

from __future__ import annotations

import os
import re
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from harness.facts import Feed, SavedTensor
from harness.facts.data import Slot, UsersFile
from harness.workers.data import pieces
from harness.workers.model import loading
from harness.workers.process import failures, tensors

_DATA_SET = re.compile(r"test_data_set_\d+", re.IGNORECASE)
_TENSOR_FILE = re.compile(r"(input|output)_\d+\.pb", re.IGNORECASE)
MOST_NAMED = 8


class UnusableError(Exception):
    """One input cannot be used, and the message says why."""


class Entry:
    """One input of a data set. It is read when `saved` is called."""

    def __init__(self, name: str, place: str, read: Callable[[str, Sequence[Slot]], Any]) -> None:
        """`read` is given a side, "input" or "output", and its slots. It returns values by name, or in their order."""
        self.name, self.place, self._read = name, place, read

    def saved(
        self, slots: Sequence[Slot], side: str = "input", named: Callable[[Any], Any] | None = None
    ) -> list[SavedTensor]:
        """`named` takes what a function yielded apart into the values of the slots."""
        values = self.values(slots, side, named)
        try:
            return [_fitted(slot, value, side) for slot, value in zip(slots, values)]
        except (UnusableError, failures.CannotCarryError) as error:
            raise refusal(self.place, str(error), slots, side) from None

    def slots(self, side: str) -> list[Slot]:
        """Describe what it holds, where no graph says what it should."""
        try:
            found = self._read(side, ())
        except UnusableError as error:
            raise refusal(self.place, str(error), ()) from None
        return [Slot(name if isinstance(found, Mapping) else f"{side}_{at}") for at, name in enumerate(found)]

    def values(self, slots: Sequence[Slot], side: str, named: Callable[[Any], Any] | None = None) -> list[Any]:
        try:
            found = self._read(side, slots)
            return _in_order(named(found) if named else found, slots, side)
        except UnusableError as error:
            raise refusal(self.place, str(error), slots, side) from None


def entries(source: UsersFile, slots: Sequence[Slot]) -> Iterator[Entry]:
    """Yield at least one. `slots` are those of the inputs."""
    is_empty = True
    for entry in _yielded(source, slots) if source.function else _stored(source, slots):
        is_empty = False
        yield entry
    if is_empty:
        held = "it yields nothing" if source.function else "it holds no .npz file and no folder test_data_set_N"
        raise refusal(source.shown, held, slots)


def refusal(place: str, why: str, slots: Sequence[Slot], side: str = "input") -> failures.RefusedError:
    expected = f". The {side}s that were expected: {_few([slot.name for slot in slots])}" if slots else ""
    return failures.RefusedError(f"{place}: {why[:300]}{expected}")


def listed(folder: str) -> list[str]:
    """List a folder in natural order. Hidden files are left out, since macOS leaves one beside each that it copies."""

    def natural(name: str) -> Any:
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name.lower()))], name

    return sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural)


def users_function(file: UsersFile) -> Any:
    try:
        found = getattr(loading.load(file.path, list(file.search_path)), str(file.function), None)
    except Exception as error:
        raise failures.RefusedError(f"{file.shown} cannot be loaded: {said(error)}") from None
    if not callable(found):
        raise failures.RefusedError(f"{file.shown}: the file has no function of that name")
    return found


def said(error: Exception) -> str:
    """Describe an exception of the user's code."""
    failure = failures.observed(error)
    return f"{failure.chain[0].type}: {failure.chain[0].message}{failures.at_line(error)}"


def _yielded(source: UsersFile, slots: Sequence[Slot]) -> Iterator[Entry]:
    function = users_function(source)
    try:
        examples = function()
        if isinstance(examples, Mapping) or hasattr(examples, "shape"):
            raise refusal(source.shown, "it must yield examples, and returns a single one", slots)
        for number, example in enumerate(examples, 1):
            yield Entry(str(number), f"{source.shown}, input {number}", _giving(example))
    except Exception as error:
        raise refusal(source.shown, f"it raises {said(error)}", slots) from None


def _giving(example: Any) -> Callable[[str, Sequence[Slot]], Any]:
    return lambda side, slots: example if isinstance(example, (Mapping, tuple, list)) else (example,)


def _stored(source: UsersFile, slots: Sequence[Slot]) -> Iterator[Entry]:
    if not os.path.isdir(source.path):
        yield Entry(os.path.basename(source.path), source.shown, _archive(source.path))
        return
    folders = pieces.folders(source)
    if folders is not None:
        yield from _of_piece(source, _fitting(source, folders, slots))
        return
    names = listed(source.path)
    if any(map(_TENSOR_FILE.fullmatch, names)):
        yield Entry(os.path.basename(source.path), source.shown, _recorded(source.path))
        return
    archives = [name for name in names if name.lower().endswith(".npz")]
    recorded = list(filter(_DATA_SET.fullmatch, names))
    if archives and recorded:
        raise refusal(source.shown, "it holds both .npz files and a recording. Keep them in two folders", slots)
    for name in archives or recorded:
        reader = _archive if archives else _recorded
        yield Entry(name, f"{source.shown}/{name}", reader(os.path.join(source.path, name)))


def _fitting(source: UsersFile, folders: Sequence[str], slots: Sequence[Slot]) -> str:
    """Choose the piece of a program's recording. One that fits by name comes before one that fits by position."""
    if len(folders) == 1:
        return folders[0]
    found = [folder for folder in folders if _fits(next(_stored(_within(source, folder), slots), None), slots)]
    found = found or [folder for folder in folders if _fits(next(_of_piece(source, folder), None), slots)]
    if len(found) == 1:
        return found[0]
    why = "several of its pieces fit" if found else "none of its pieces fits"
    raise refusal(source.shown, f"{why}. Give one of its folders: {_few(found or folders)}", slots)


def _fits(entry: Entry | None, slots: Sequence[Slot]) -> bool:
    with tempfile.TemporaryDirectory() as folder, tensors.written_to(folder):
        try:
            return bool(entry and entry.saved(slots))
        except failures.RefusedError:
            return False


def _of_piece(source: UsersFile, folder: str) -> Iterator[Entry]:
    """A module's arguments go by position if none of their names is wanted, since an export renames them."""
    piece = _within(source, folder)
    for name in filter(_DATA_SET.fullmatch, listed(piece.path)):
        yield Entry(name, f"{piece.shown}/{name}", _unless_renamed(_recorded(os.path.join(piece.path, name))))


def _unless_renamed(reader: Callable[[str, Sequence[Slot]], Any]) -> Callable[[str, Sequence[Slot]], Any]:
    def read(side: str, slots: Sequence[Slot]) -> Any:
        found, wanted = reader(side, slots), {name for slot in slots for name in (slot.name, slot.other_name)}
        return list(found.values()) if isinstance(found, Mapping) and slots and not wanted & set(found) else found

    return read


def _within(source: UsersFile, folder: str) -> UsersFile:
    return replace(source, path=os.path.join(source.path, folder), shown=f"{source.shown}/{folder}")


def _archive(path: str) -> Callable[[str, Sequence[Slot]], Any]:
    def read(side: str, slots: Sequence[Slot]) -> Any:
        if side != "input":
            raise UnusableError("an .npz holds no outputs. Give it to --inputs")
        try:
            with zipfile.ZipFile(path) as archive:  # np.load would take a file that is no archive for a pickle
                return {
                    os.path.splitext(name)[0]: np.lib.format.read_array(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                }
        except Exception as error:
            raise UnusableError(f"it cannot be read as an .npz ({error})") from None

    return read


def _recorded(folder: str) -> Callable[[str, Sequence[Slot]], Any]:
    def read(side: str, slots: Sequence[Slot]) -> Any:
        try:
            from harness.workers.data import recordings
        except ModuleNotFoundError as error:
            raise UnusableError(f"reading a recording needs {error.name} in this environment") from None
        return recordings.read(folder, side, slots)

    return read


def _in_order(found: Any, slots: Sequence[Slot], side: str) -> list[Any]:
    if not isinstance(found, Mapping):
        if len(found) != len(slots):
            raise UnusableError(f"it holds {len(found)} {side}s")
        return list(found)
    for names in ([slot.name for slot in slots], [slot.other_name or slot.name for slot in slots]):
        needed = {name for name, slot in zip(names, slots) if not slot.is_optional}
        if needed <= set(found) <= set(names):
            return [found.get(name) for name in names]
    raise UnusableError(f"it holds {_few(list(map(str, found))) or 'no array'}")


def _fitted(slot: Slot, value: Any, side: str) -> SavedTensor:
    """Another dtype of the same kind will do, if the values are the same in the right one."""
    if value is None and slot.is_optional:
        return tensors.write_absent()
    if slot.is_sequence:
        return tensors.write_sequence(value)
    try:
        saved = tensors.write_torch(value, side, slot.name) if hasattr(value, "detach") else tensors.write(value)
    except ValueError as error:
        raise UnusableError(f"{slot.name} is no array ({error})") from None
    if slot.rank not in (None, len(saved.shape)):
        raise UnusableError(f"{slot.name} has the shape {list(saved.shape)}, and must have {slot.rank} axes")
    if slot.dtype in (None, saved.dtype):
        return saved
    if slot.dtype == "bfloat16" and saved.dtype in ("int16", "uint16"):  # its bits, as a saved probe holds them
        return replace(saved, dtype="bfloat16")
    kinds = [re.sub(r"^u|\d+$", "", dtype) for dtype in (str(slot.dtype), saved.dtype)]
    is_rounded = slot.may_round and saved.dtype == "float32" and slot.dtype in ("float16", "bfloat16")
    if kinds[0] == kinds[1] or is_rounded:
        array = tensors.read(Feed.of(saved, tensors.destination()))
        cast = array.astype(slot.dtype)
        if is_rounded or ((cast == array) | (array != array)).all():
            return tensors.write(cast)
    raise UnusableError(f"{slot.name} is {saved.dtype}, and must be {slot.dtype}")


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")
