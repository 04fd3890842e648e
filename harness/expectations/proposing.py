"""Write the `[[known]]` entries that would accept just the failures and assumptions that some cells show."""

import collections
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import tomli
import tomlkit

from harness.errors import UsageError
from harness.expectations.rules import UNEXPLAINED
from harness.files import write_atomically
from harness.judge.gate import blocks
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Status

_OUTPUT = re.compile(r"(?<=, )output (\d+|'.*?'):")
_Keys = tuple[tuple[str, str], ...]


def proposed(cells: Iterable[Cell]) -> str:
    """Return TOML for the cells of one file. An entry accepts nothing until someone has written its reason.

    It names no torch release, so that an upgrade which mends the fault is an unexpected pass.
    """
    return "\n".join(_entries(cells))


def _entries(cells: Iterable[Cell]) -> list[str]:
    about: dict[_Keys, list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        if blocks(cell) and cell.status.counts and not cell.surprise:
            about[tuple(_outcome(cell))].append(cell)
        for assumption in cell.assumptions:
            if not assumption.accepted:
                about[(("assumption", assumption.code or assumption.source),)].append(cell)
    return [_entry(keys, its) for keys, its in about.items()]


def _outcome(cell: Cell) -> Iterator[tuple[str, str]]:
    if cell.status is not Status.PASS:
        yield from (("status", str(cell.status)), ("cause", cell.cause))
        probe = cell.probes.failed if cell.probes else None
        if probe and (cited := f"`{probe.code}`" if probe.source else probe.description) in cell.detail:
            yield "detail", cited
        elif output := _OUTPUT.search(cell.detail):  # or the entry would accept a fault in any other output too
            yield "detail", output[0]
    elif cell.other_opset:
        yield from (("status", str(cell.status)), ("detail", cell.detail))
    if cell.mode not in (None, Mode.HONOURED):
        yield "mode", str(cell.mode)


def _entry(keys: _Keys, cells: Sequence[Cell]) -> str:
    lines = [f"{key} = {tomlkit.string(text).as_string()}" for key, text in (*keys, ("reason", UNEXPLAINED))]
    runtimes: dict[tuple[str, str, ExportType, int | None], dict[str, None]] = collections.defaultdict(dict)
    for cell in cells:
        runtimes[cell.case, cell.exporter, cell.export_type, cell.opset_requested][cell.runtime] = None
    selectors = []
    for (case, exporter, export_type, opset), names in runtimes.items():
        where = tomlkit.inline_table()
        where.update(case=[case], exporter=[exporter], runtime=list(names))
        if export_type is not ExportType.ONNX:
            where["export_type"] = [str(export_type)]
        if opset:
            where["opset"] = [opset]
        selectors.append(f"    {where.as_string()},")
    return "\n".join(["[[known]]", *lines, "where = [", *selectors, "]\n"])


def add_proposed(files: Mapping[str, Path], cells: Sequence[Cell]) -> list[Path]:
    """Append to the TOML file of each `file` the entries that it lacks, and return those that changed."""
    changed = []
    for file, path in files.items():
        before = path.read_bytes().decode() if path.exists() else ""
        entries = _entries(cell for cell in cells if cell.file == file)
        if new := [entry for entry in entries if entry not in before.replace("\r\n", "\n")]:
            added = ("\n" * (2 - before.endswith("\n")) if before else "") + "\n".join(new)
            text = before + (added.replace("\n", "\r\n") if "\r\n" in before else added)
            try:
                tomli.loads(text.removeprefix("\ufeff"))
            except tomli.TOMLDecodeError as error:
                raise UsageError(f"{path} is unchanged, since it cannot take a [[known]] table: {error}") from error
            write_atomically(path.resolve(), text.encode())
            changed.append(path)
    return changed
