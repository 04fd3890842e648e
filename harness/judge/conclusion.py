"""The sentences that sum up the cells of one model. The terminal and the page show the same ones."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from packaging.version import Version

from harness.judge.advice import Way, is_clean, safe_ways
from harness.results.records import GIVEN_FILE, NO_TORCH, RECORDED, WHOLE_PROGRAM, Cell
from harness.results.vocabulary import ExportType
from harness.results.wording import counted, listed


class Conclusion(Struct, frozen=True):
    outcome: Literal["passed", "assumed", "failed", "none"]
    text: str


def conclusions(cells: Sequence[Cell]) -> list[Conclusion]:
    if cells[0].torch == NO_TORCH:
        return [_of_comparison(cells)]
    if cells[0].case == WHOLE_PROGRAM:
        return [_of_program(cells)]
    return _of_given_files(cells) if cells[0].onnx else [_of_exports(cells)]


def _of_comparison(cells: Sequence[Cell]) -> Conclusion:
    failed = [cell for cell in cells if not is_clean(cell)]
    against = f"against {cells[0].file}" + ("" if cells[0].runtime == RECORDED else f", {places(failed or cells)}")
    if failed:
        return Conclusion("failed", f"{cells[0].onnx} did not pass {against}.")
    return Conclusion("passed", f"{cells[0].onnx} passed {against}.")


def _of_program(cells: Sequence[Cell]) -> Conclusion:
    if failed := [cell for cell in cells if not is_clean(cell)]:
        return Conclusion("failed", f"{cells[0].file} was not shown to do its job on the files ({scope(failed)}).")
    return Conclusion("passed", f"{cells[0].file} does its job on the files ({scope(cells)}).")


def _of_exports(cells: Sequence[Cell]) -> Conclusion:
    if not any(cell.export_type is ExportType.ONNX and cell.status.counts for cell in cells):
        return Conclusion("none", "No advice: that needs a result for export type ONNX.")
    if ways := safe_ways(cells):
        text = f"Passed everywhere ({scope(cells)}): {named_ways(ways)}."
        return Conclusion("assumed" if ways[0].has_assumptions else "passed", text)
    return Conclusion("failed", f"Nothing passed everywhere ({scope(cells)}).")


def _of_given_files(cells: Sequence[Cell]) -> list[Conclusion]:
    """Where a script changed the file after its export, the one that it left is the one that counts."""
    found = []
    for is_file, group in itertools.groupby(
        sorted(cells, key=lambda cell: cell.exporter == GIVEN_FILE), lambda cell: cell.exporter == GIVEN_FILE
    ):
        its = list(group)
        name = its[0].onnx if is_file else f"{its[0].onnx}, as it was exported,"
        if failed := [cell for cell in its if not is_clean(cell)]:
            found.append(Conclusion("failed", f"{name} did not pass: {places(failed)}."))
        elif lines := assumed_lines(its):
            text = f"{name} passed ({scope(its)}) with {counted_assumptions(its)}"
            text += f", if your inputs keep to what is assumed at {lines}."
            found.append(Conclusion("assumed", text))
        else:
            found.append(Conclusion("passed", f"{name} passed everywhere ({scope(its)})."))
    return found


def assumed_lines(cells: Iterable[Cell]) -> str:
    return listed(list(dict.fromkeys(one.source for cell in cells for one in cell.assumptions)))


def setting(cell: Cell) -> str:
    export_type = "" if cell.export_type is ExportType.ONNX else f" {cell.export_type}"
    return cell.exporter + export_type + (f" opset {cell.opset_requested}" if cell.opset_requested else "")


def releases_of(cells: Iterable[Cell]) -> list[str]:
    return sorted({cell.torch for cell in cells}, key=Version)


def runtimes_of(cells: Iterable[Cell]) -> list[str]:
    return sorted({cell.runtime for cell in cells})


def scope(cells: Sequence[Cell]) -> str:
    return f"torch {listed(releases_of(cells))}, in {listed(runtimes_of(cells))}"


def named_ways(ways: Sequence[Way]) -> str:
    names = [setting(way.cells[0]) for way in ways]
    counts = [f" (with {counted_assumptions(way.cells)})" if way.has_assumptions else "" for way in ways]
    return listed([name + count for name, count in zip(names, counts, strict=True)])


def counted_assumptions(cells: Iterable[Cell]) -> str:
    return counted(len({one.source for cell in cells for one in cell.assumptions}), "assumption")


def places(cells: Sequence[Cell], *, brief: bool = False) -> str:
    """Name exactly these cells: releases share a phrase only where they have the same runtimes."""
    if cells[0].torch == NO_TORCH:
        return f"in {listed(runtimes_of(cells))}"
    by_release: dict[tuple[str, str], list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        by_release[cell.exporter if brief else setting(cell), cell.torch].append(cell)
    phrases: dict[tuple[str, str], list[Cell]] = collections.defaultdict(list)
    for (name, _), its in by_release.items():
        phrases[name, "" if brief else f" in {listed(runtimes_of(its))}"] += its
    return "; ".join(f"{name} on {listed(releases_of(its))}{where}" for (name, where), its in phrases.items())
