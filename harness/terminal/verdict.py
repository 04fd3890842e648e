"""What `check`, `audit` and `compare` say: what failed, a line for each other model, the result, and the next step."""

import collections
from collections.abc import Sequence

from rich.console import Console

from harness.judge.advice import safe_ways
from harness.judge.conclusion import places
from harness.judge.summary import (
    Model,
    Standing,
    is_waiver,
    model_line,
    models,
    notes_of,
    result_line,
    standing_of,
)
from harness.report.page import PAGE
from harness.results.records import Results
from harness.results.wording import counted, few, shortened
from harness.terminal.code import FOLDER
from harness.terminal.console import line
from harness.terminal.details import print_details
from harness.terminal.failures import LONGEST_TEXT, print_failures
from harness.terminal.next_step import next_step
from harness.terminal.view import View

MOST_NOTES = 6


def print_verdict(out: Console, results: Results, view: View) -> None:
    found = models(results.cells)
    print_models(out, results, found, view)
    _print_calls(out, [model for model in found if not model.standing.blocks], view)
    standing = standing_of(results)
    is_plain = all(model.standing is Standing.PASSED and not _is_limited(model) for model in found)
    style = "red" if standing.blocks else "green" if is_plain else "yellow"
    print_ending(out, results, view, result_line(results), next_step(results, found, view), style)


def print_models(out: Console, results: Results, found: Sequence[Model], view: View) -> None:
    if view.verbose:
        for model in found:
            print_details(out, model.cells, results.cases.get(model.cells[0].case_key))
    print_failures(out, [model for model in found if model.standing.blocks], view)
    others = [model for model in found if not model.standing.blocks]
    for model in others:
        is_plain = model.standing is Standing.PASSED and not _is_limited(model)
        line(out, f"{model.standing.value} {model.name}: {model_line(model)}", "green" if is_plain else "yellow")
    print_notes(out, others, is_named=len(found) > 1)


def print_notes(out: Console, passed: Sequence[Model], *, is_named: bool) -> None:
    """Say each note once. A model's lone waiver is on its own line already."""
    about: dict[str, list[str]] = collections.defaultdict(list)
    for model in passed:
        notes = notes_of(model.passes)
        has_more_waivers = sum(map(is_waiver, notes)) > 1
        for note in notes:
            if has_more_waivers or not is_waiver(note):
                about[note].append(model.name)
    for note, names in list(about.items())[:MOST_NOTES]:
        subject = f" on {few(names, 3)}" if is_named else ""
        line(out, f"Note{subject}: {shortened(note, LONGEST_TEXT).rstrip('.')}.", "yellow")
    if len(about) > MOST_NOTES:
        line(out, f"--verbose prints {counted(len(about) - MOST_NOTES, 'more note')}.")


def print_ending(out: Console, results: Results, view: View, result: str, step: str, style: str) -> None:
    for text in results.stale:
        line(out, f"Warning: {text}.", "yellow")
    if view.report:
        line(out, f"Report: {view.report / PAGE}")
    line(out, result, f"bold {style}")
    if step:
        line(out, f"Next: {step}", "bold")


def _is_limited(model: Model) -> bool:
    return any(cell.assumptions for cell in model.passes) or bool(model.waivers)


def _print_calls(out: Console, passed: Sequence[Model], view: View) -> None:
    newest = [way.cells[-1] for model in passed for way in safe_ways(model.cells)[:1]]
    files = [(cell, file) for cell in newest if (file := view.file_of(cell, cell.call))]
    if len(files) == 1:
        line(out, f"The export call for {places([files[0][0]], brief=True)} is in {files[0][1]}.")
    elif files and view.report:
        line(out, f"The export calls that passed are in {view.report / FOLDER}.")
