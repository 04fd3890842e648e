"""The one thing to do after a verdict. It only names commands and flags that fit what was run."""

import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from harness.fixes.search import needs_workaround
from harness.flags import EXPORTERS
from harness.inputs.feedback.recurrence import USUAL_GROWING_STEPS
from harness.judge.advice import is_clean, safe_ways
from harness.judge.conclusion import runtimes_of, setting
from harness.judge.gate import NEEDS_REASON, blocks
from harness.judge.summary import Model, Standing
from harness.results.errors import errors
from harness.results.records import Cell, Results
from harness.results.rerun import rerun_in, rerun_parts
from harness.results.wording import few
from harness.settings import USUAL_PROBES
from harness.terminal.view import View


def next_step(results: Results, found: Sequence[Model], view: View) -> str:
    """`found` are the models that were shown, the gravest first. Return nothing where nothing is left to do."""
    if errors(results):
        return "mend the cause of the error, and run this again."
    if not found:
        return ""
    if found[0].standing.blocks:
        step = _after_failure(results, found[0], view)
        return step if sum(model.standing.blocks for model in found) == 1 else f"for {found[0].name}, {step}"
    if results.stale:
        return "remove the stale entry, or correct its `where`."
    return about_assumptions([cell for model in found for cell in _advised(model)]) or _after_pass(results, found[0])


def about_assumptions(cells: Sequence[Cell]) -> str:
    sources = list(dict.fromkeys(one.source for cell in cells for one in cell.assumptions if not one.accepted))
    return f"make sure that your inputs keep to what is assumed at {few(sources, 3)}." if sources else ""


def can_be_mended(cell: Cell) -> bool:
    """Say whether a search for a fix takes this cell up."""
    return needs_workaround(cell) and cell.exporter in EXPORTERS


def _advised(model: Model) -> Sequence[Cell]:
    """Return the passes of the way to export that is advised, or all of them if the user's own files were judged."""
    ways = [] if any(cell.onnx for cell in model.cells) else safe_ways(model.cells)
    return ways[0].cells if ways else model.passes


def _after_pass(results: Results, model: Model) -> str:
    ways, record = safe_ways(model.cells), results.cases.get(model.cells[0].case_key)
    if not ways or record is None or record.command or record.catalogue or ways[0].exporter not in EXPORTERS:
        return ""
    cell = ways[0].cells[-1]
    case, settings, extras = rerun_parts(
        cell, replace(record, probe_flags=_for_shipping(record.probe_flags)), results.environments
    )
    words = [shlex.split(case)[-1], "--out", f"{cell.function}.onnx", *shlex.split(settings)[:2]]
    words += ["--exporter", cell.exporter, *(["--opset", str(cell.opset_requested)] if cell.opset_requested else [])]
    words += [] if runtimes_of(model.cells) == ["ort"] else ["--runtime", ",".join(runtimes_of(model.cells))]
    return f"to get a file that passed, run: harness export {shlex.join(words)} {extras}".rstrip()


def _for_shipping(flags: tuple[str, ...]) -> tuple[str, ...]:
    """Drop what only spares work. A bound, a metric or a waiver says what the user needs, and stays."""
    if flags[:1] == ("--probes",) and int(flags[1]) < USUAL_PROBES:
        flags = flags[2:]
    short_streams = {f"--steps={steps}" for steps in range(USUAL_GROWING_STEPS)}
    return tuple(flag for flag in flags if flag not in short_streams)


def _after_failure(results: Results, model: Model, view: View) -> str:
    failing = sorted(filter(blocks, model.cells), key=lambda cell: cell.status.rank)
    first, record = failing[0], results.cases.get(failing[0].case_key)
    is_of_function = record is not None and not record.command
    if all(cell.surprise and is_clean(cell) for cell in failing):
        return "bring the `[[known]]` entry named above in line with what happens now."
    if all(cell.surprise.endswith(NEEDS_REASON) for cell in failing):
        return "write the `reason` of the `[[known]]` entry named above, or delete the entry."
    if is_of_function and (ways := safe_ways(model.cells)):
        cell = ways[0].cells[-1]
        opset = f" --opset {cell.opset_requested}" if cell.opset_requested else ""
        limit = ", under its assumptions" if ways[0].has_assumptions else ""
        export_type = " --export-type ONNX" if len({cell.export_type for cell in model.cells}) > 1 else ""
        flags = f"--exporter {cell.exporter}{opset}{export_type}"
        return f"export with {setting(cell)}, which passed everywhere{limit}, and check just that with {flags}."
    if mended := next((cell for cell in failing if cell.workarounds), None):
        fix = mended.workarounds[0]
        file = view.file_of(mended, fix.call)
        commands = [shlex.join(["python", str(file)])] if file else []
        if commands or mended.onnx:
            return f"to apply the fix, run: {' && '.join(filter(None, [*commands, fix.command]))}"
        return "apply the fix above."
    if any(cell.suggestion for cell in failing):
        return "change the model as the usual cure above says, and run this again."
    if model.standing is Standing.UNJUDGED:
        return "supply what is named above, so that it can be judged."
    if not view.searched and is_of_function and any(map(can_be_mended, failing)):
        return "run this again without --no-workarounds, to search for a fix."
    if first.status.failed and (again := rerun_in(results, first)).startswith("harness check "):
        return f"to find who is at fault and where, run: harness explain {again.removeprefix('harness check ')}"
    more = "" if view.verbose else " --verbose prints all that is known of it."
    return f"mend the failure above, and run this again.{more}"
