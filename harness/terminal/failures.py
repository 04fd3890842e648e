"""The models that did not pass: each kind of failure once, with what mends it."""

import collections
import textwrap
from collections.abc import Hashable, Sequence

from rich.console import Console

from harness.judge.advice import is_clean, safe_ways
from harness.judge.conclusion import places
from harness.judge.gate import blocks, is_accepted
from harness.judge.summary import Model, failure_name, model_line, notes_of, pass_line, why_not_clean
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import counted, few, shortened
from harness.results.workaround import Workaround
from harness.terminal.console import line
from harness.terminal.details import OLDEST_ORT, oldest_ort_lines
from harness.terminal.next_step import can_be_mended
from harness.terminal.view import View

MOST_IN_FULL = 6  # groups of models. The others get a line each
MOST_KINDS = 4  # of failure, in one model
MOST_FIXES = 3
MOST_NOTES = 3
MOST_NAMES = 12
LONGEST_TEXT = 600  # characters


def print_failures(out: Console, failed: Sequence[Model], view: View) -> None:
    alike: dict[Hashable, list[Model]] = collections.defaultdict(list)
    for model in failed:
        alike[_likeness(model)].append(model)
    for number, (first, *others) in enumerate(alike.values()):
        heading = f"{first.standing.value} {first.name}"
        if number < MOST_IN_FULL:
            line(out, heading, "bold red")
            _print_model(out, first, view)
            for text in [] if view.verbose else oldest_ort_lines(first.cells):
                line(out, f"  {OLDEST_ORT} {text}")
        else:
            line(out, f"{heading}: {model_line(first)}", "red")
        if others:
            has_code = any(view.file_of(cell, fix.call) for cell in first.cells for fix in cell.workarounds)
            code = " The code of each lies in the same folder." if has_code and number < MOST_IN_FULL else ""
            line(out, f"  The same goes for {few([model.name for model in others], MOST_NAMES)}.{code}", "red")
        if number < MOST_IN_FULL or number == len(alike) - 1:
            line(out)


def print_causes(out: Console, cells: Sequence[Cell]) -> None:
    """Say once each way in which these cells did not pass. The harness's own errors are printed last, as errors."""
    kinds: dict[Hashable, list[Cell]] = collections.defaultdict(list)
    for cell in sorted(cells, key=lambda cell: (not blocks(cell), cell.status.rank)):
        if (cell.surprise or not is_clean(cell)) and cell.status is not Status.HARNESS_ERROR:
            kinds[_kind(cell)].append(cell)
    for group in list(kinds.values())[:MOST_KINDS]:
        first = group[0]
        varies = ", for example" if len({cell.detail for cell in group}) > 1 else ""
        accepted = f", accepted ({shortened(first.known.reason, 200)})" if first.known and is_accepted(first) else ""
        line(out, f"  {failure_name(group)}{accepted}{varies}:", "dim")
        for text in filter(None, (why_not_clean(first), first.surprise, first.unjudged)):
            if text == first.surprise or text not in first.surprise:
                line(out, f"    {shortened(text, LONGEST_TEXT)}")
    if len(kinds) > MOST_KINDS:
        line(out, f"  --verbose prints {counted(len(kinds) - MOST_KINDS, 'other kind')} of failure.")


def _kind(cell: Cell) -> Hashable:
    failed = cell.probes.failed if cell.probes else None
    where = (failed.source or failed.description) if failed else None, cell.difference and cell.difference.output
    return cell.status, cell.cause or cell.detail, cell.mode, where, cell.known, cell.surprise, cell.unjudged


def _likeness(model: Model) -> Hashable:
    """Two models fail alike if all that is said of one holds for the other. "Wrong values" says too little for that."""
    return tuple(
        (
            cell.key._replace(file="", case=""),
            (cell.status, cell.detail, cell.mode, cell.known, cell.surprise, cell.suggestion, cell.assumptions),
            cell.binding,
            (tuple(fix.summary for fix in cell.workarounds), tuple(notes_of([cell]))),
        )
        for cell in model.cells
    )


def _print_model(out: Console, model: Model, view: View) -> None:
    failing = list(filter(blocks, model.cells))
    print_causes(out, model.cells)
    if guessed := [text for cell in failing for text in cell.binding if " by name" not in text]:
        line(out, f"  Paired: {shortened('; '.join(dict.fromkeys(guessed)), LONGEST_TEXT)}.")
    notes = notes_of(failing)
    for note in notes[:MOST_NOTES]:
        line(out, f"  Note: {shortened(note, LONGEST_TEXT).rstrip('.')}.", "yellow")
    if len(notes) > MOST_NOTES:
        line(out, f"  --verbose prints {counted(len(notes) - MOST_NOTES, 'more note')}.")
    saved = [cell.probes.failed.file for cell in failing if cell.probes and cell.probes.failed]
    saved += [one.file for cell in failing if cell.data for one in cell.data.worst[:1]]
    if view.report and any(saved):
        line(out, f"  A failing input is saved as {view.report / next(filter(None, saved))}.")
    _print_fixes(out, failing, view)
    if passes := [cell for cell in model.passes if not cell.surprise]:
        line(out, f"  Passed: {pass_line(passes)}.", "green")
        for way in safe_ways(model.cells)[:1]:
            if file := view.file_of(way.cells[-1], way.cells[-1].call):
                line(out, f"    The export call for {places(way.cells[-1:], brief=True)} is in {file}.")


def _print_fixes(out: Console, failing: Sequence[Cell], view: View) -> None:
    about: dict[Workaround, list[Cell]] = collections.defaultdict(list)
    for cell in failing:
        for fix in cell.workarounds:
            about[fix].append(cell)
    for fix, group in list(about.items())[:MOST_FIXES]:
        scope = "" if len(group) == len(failing) else f" for {places(group)}"
        lines = list(dict.fromkeys(one.source for one in fix.assumptions))
        assumed = f", if your inputs keep to what is assumed at {few(lines, 3)}" if lines else ""
        line(out, f"  A fix{scope} that was run and passed{assumed}: {shortened(fix.summary, LONGEST_TEXT)}.", "green")
        _print_code(out, group[0], fix, view)
    if len(about) > MOST_FIXES:
        line(out, f"  --verbose prints {len(about) - MOST_FIXES} more.")
    if view.searched and (unmended := [cell for cell in failing if can_be_mended(cell) and not cell.workarounds]):
        scope = "" if len(unmended) == len(failing) else f" for {places(unmended)}"
        line(out, f"  The search for a fix found nothing{scope}.")
    for cure in list(dict.fromkeys(cell.suggestion for cell in failing if cell.suggestion))[:1]:
        line(out, f"  The usual cure, which was not run: {shortened(cure, LONGEST_TEXT)}.")


def _print_code(out: Console, cell: Cell, fix: Workaround, view: View) -> None:
    if file := view.file_of(cell, fix.call):
        line(out, f"    Its code is in {file}.", "cyan")
    elif view.quotes_code and not (cell.onnx or view.verbose):
        line(out, "\n" + textwrap.indent(fix.call, " " * 6) + "\n", "cyan")
    elif not (cell.onnx or view.verbose):
        line(out, "    --verbose prints its code.")
    if fix.command:
        line(out, f"    {'Run' if cell.onnx else 'After that code, run'}: {fix.command}", "cyan")
