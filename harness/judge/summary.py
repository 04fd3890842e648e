"""One line for each model, and one for the whole run. The terminal, the API and a CI job's summary all use these."""

import collections
import enum
from collections.abc import Iterable, Sequence

from msgspec import Struct

from harness.judge.advice import is_clean
from harness.judge.conclusion import counted_assumptions, places, runtimes_of
from harness.judge.gate import blocks, is_accepted
from harness.judge.notes import NO_INPUTS
from harness.results.errors import errors
from harness.results.records import NO_TORCH, RECORDED, Cell, Results
from harness.results.vocabulary import Mode, Status
from harness.results.wording import EXPORTER_WARNS, counted, few, is_all_fixed, listed, shortened

MOST_ASSUMPTIONS = 2  # that are quoted on a model's line
LONGEST_REASON = 240  # characters
MODES = {
    Mode.IGNORED: "the exporter ignored the export type",
    Mode.NEEDLESS_ATEN: "ATen nodes were left, though export type ONNX needs none",
    Mode.LEAKED: "the graph holds nodes outside standard ONNX",
}


class Standing(enum.Enum):
    """How a model or a run came out, the gravest first. The first makes the exit status 2, and the next two 1."""

    ERROR = "ERROR"
    FAILED = "FAIL"
    UNJUDGED = "UNJUDGED"
    ACCEPTED = "accepted"
    PASSED = "pass"
    SKIPPED = "skipped"

    @property
    def blocks(self) -> bool:
        return self in (Standing.ERROR, Standing.FAILED, Standing.UNJUDGED)


class Model(Struct, frozen=True):
    """The cells of one case."""

    cells: Sequence[Cell]

    @property
    def name(self) -> str:
        first = self.cells[0]
        if first.torch == NO_TORCH:
            return f"{first.onnx} against {first.file}"
        return first.case_key if first.onnx in first.case else f"{first.onnx} against {first.case_key}"

    @property
    def standing(self) -> Standing:
        blocking = [cell for cell in self.cells if blocks(cell) and cell.status is not Status.HARNESS_ERROR]
        if any(cell.status is not Status.INCONCLUSIVE for cell in blocking):
            return Standing.FAILED
        if any(cell.status is Status.HARNESS_ERROR for cell in self.cells):
            return Standing.ERROR
        if blocking:
            return Standing.UNJUDGED
        if any(map(is_accepted, self.cells)):
            return Standing.ACCEPTED
        return Standing.PASSED if self.passes else Standing.SKIPPED

    @property
    def passes(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.works]

    @property
    def waivers(self) -> set[str]:
        details = [cell.detail for cell in self.cells if is_clean(cell)]
        return set(filter(is_waiver, [*details, *notes_of(self.passes)]))


def models(cells: Iterable[Cell]) -> list[Model]:
    """Group the cells by their case, with the gravest first."""
    by_case: dict[str, list[Cell]] = collections.defaultdict(list)
    for cell in cells:
        by_case[cell.case_key].append(cell)
    return sorted(map(Model, by_case.values()), key=lambda model: list(Standing).index(model.standing))


def model_line(model: Model) -> str:
    """Say how the model came out, without its name or its standing. It names all that a pass rests on."""
    if model.standing is Standing.SKIPPED:
        return "; ".join(dict.fromkeys(cell.detail for cell in model.cells))
    if model.standing is Standing.PASSED:
        return pass_line(model.passes)
    against = [cell for cell in model.cells if blocks(cell)] or list(filter(is_accepted, model.cells))
    worst = min(against, key=lambda cell: cell.status.rank)
    alike = [cell for cell in against if (cell.status, cell.cause) == (worst.status, worst.cause)]
    reason = worst.known.reason if worst.known and not blocks(worst) else worst.surprise or why_not_clean(worst)
    parts = [f"{failure_name(alike)}: {shortened(reason, LONGEST_REASON).rstrip('.')}"]
    parts += dict.fromkeys(cell.unjudged for cell in against if cell.unjudged)
    if others := len(against) - len(alike):
        parts.append(f"{counted(others, 'other cell')} did not pass either")
    if model.passes and not model.standing.blocks:
        parts.append(f"passed: {pass_line(model.passes)}")
    return "; ".join(parts)


def failure_name(cells: Sequence[Cell]) -> str:
    """Name cells of one status, as in "mismatch (dynamo on 2.5.1 in ort)"."""
    first = cells[0]
    if first.status is not Status.PASS:
        name = str(first.status)
    else:
        name = "unexpected pass" if is_clean(first) else "not as asked"
    return name if runtimes_of(cells) == [RECORDED] else f"{name} ({places(cells)})"


def why_not_clean(cell: Cell) -> str:
    return ". ".join(filter(None, (cell.detail, MODES.get(cell.mode or Mode.HONOURED))))


def with_unjudged(text: str, cell: Cell) -> str:
    return f"{text}; {cell.unjudged}" if cell.unjudged else text


def pass_line(cells: Sequence[Cell]) -> str:
    """Say where these cells passed and on what, and then all that limits the pass."""
    where = "" if runtimes_of(cells) == [RECORDED] else places(cells)
    differences = sorted((cell.detail for cell in cells if cell.detail), key=is_waiver, reverse=True)
    parts = [", ".join(filter(None, (where, _evidence(cells)))), *differences[:1], *_limits(cells)]
    waivers = list(filter(is_waiver, notes_of(cells)))
    parts += waivers[:1]
    if len(waivers) > 1:
        parts[-1] += f", with {len(waivers) - 1} more"
    if notes := len(notes_of(cells)) - len(waivers):
        parts.append(counted(notes, "note"))
    return "; ".join(filter(None, parts))


def _evidence(cells: Sequence[Cell]) -> str:
    counts = {
        "input": [cell.data.count for cell in cells if cell.data],
        "probe": [cell.probes.ran for cell in cells if cell.probes],
        "streamed step": [cell.drift.steps for cell in cells if cell.drift],
    }
    found = [
        counted(max(its), noun) if min(its) == max(its) else f"{min(its):,} to {counted(max(its), noun)}"
        for noun, its in counts.items()
        if any(its)
    ]
    if found:
        return f"with {listed(found)}"
    return "with no probe" if any(cell.operators and cell.torch != NO_TORCH for cell in cells) else ""


def _limits(cells: Sequence[Cell]) -> list[str]:
    # Such as an output that a given file lacks, or the precision to which it is held.
    found = list(dict.fromkeys(text for cell in cells for text in cell.binding if text.startswith("the file ")))
    probed = [cell.probes for cell in cells if cell.probes]
    if any(map(is_all_fixed, probed)):
        found.append("every axis is fixed")
    if missed := max((cell.data.count - cell.data.met - cell.data.unjudged for cell in cells if cell.data), default=0):
        found.append(f"{counted(missed, 'input')} missed the metrics")
    if inputs := max((cell.data.unjudged for cell in cells if cell.data), default=0):
        found.append(f"{counted(inputs, 'input')} could not be judged")
    if unjudged := max((probes.unjudged for probes in probed), default=0):
        found.append(f"{counted(unjudged, 'probe')} could not be judged")
    if any(growth.unjudged for cell in cells if cell.drift for growth in cell.drift.growth):
        found.append("its drift could not be judged")
    if any(cell.assumptions for cell in cells):
        found.append(_assumed(cells))
    return found


def _assumed(cells: Sequence[Cell]) -> str:
    """Quote what these passes assume. Where only some of the exporters do, name those."""
    every = [one for cell in cells for one in cell.assumptions]
    quoted = [
        f"`{shortened(one.code, 60)}` ({one.source}{', accepted' if one.accepted else ''})"
        for one in sorted({one.source: one for one in every}.values(), key=lambda one: bool(one.accepted))
    ]
    exporters = sorted({cell.exporter for cell in cells if cell.assumptions})
    whose = "" if len(exporters) == len({cell.exporter for cell in cells}) else f" of {listed(exporters)}'s"
    return f"{counted_assumptions(cells)}{whose}, at {few(quoted, MOST_ASSUMPTIONS)}"


def notes_of(cells: Iterable[Cell]) -> list[str]:
    """Return the harness's own notes, and those warnings of the exporter that nothing has answered.

    A failure says more than a warning does. A warning that a graph may not hold for other inputs is answered by the
    probes and the assumptions.
    """
    own, unanswered = [], []
    for cell in cells:
        own += [NO_INPUTS] if _is_compared_without_inputs(cell) else []
        own += [text for text in cell.warnings if not text.startswith(EXPORTER_WARNS)]
        if cell.status is Status.PASS:
            own += cell.probes.notes if cell.probes else ()
            unanswered += [] if cell.probes else [text for text in cell.warnings if text.startswith(EXPORTER_WARNS)]
    return list(dict.fromkeys([*own, *unanswered]))


def _is_compared_without_inputs(cell: Cell) -> bool:
    """The cell of a model has that note already. In a comparison, each input of the file is paired."""
    has_inputs = any(text.startswith("inputs ") for text in cell.binding)
    return cell.torch == NO_TORCH and bool(cell.data and cell.binding) and not has_inputs


def is_waiver(note: str) -> bool:
    return "waived" in note


def standing_of(results: Results) -> Standing:
    """Return the standing of the whole run, which agrees with the exit status of `check`, `audit` and `compare`."""
    found = models(results.cells)
    return Standing.ERROR if errors(results) or not found else found[0].standing


def result_line(results: Results) -> str:
    """Sum the run up, as in "FAIL. Of 50 models, 2 failed (a.py:x and a.py:y) and 48 passed"."""
    found, standing = models(results.cells), standing_of(results)
    by_standing = {one: [model for model in found if model.standing is one] for one in Standing}
    verbs = {
        Standing.FAILED: "failed",
        Standing.UNJUDGED: "could not be judged",
        Standing.ERROR: "met an error",
        Standing.ACCEPTED: "failed in a way that is accepted",
        Standing.PASSED: "passed",
        Standing.SKIPPED: "had nothing judged",
    }
    parts = []
    for one, verb in verbs.items():
        if its := by_standing[one]:
            names = f" ({few([model.name for model in its], 3)})" if one.blocks and len(found) > 1 else ""
            parts.append(f"{len(its) if len(found) > 1 else its[0].name} {verb}{names}")
    text = f"Of {len(found):,} checked, {listed(parts)}" if len(found) > 1 else "".join(parts) or "Nothing was checked"
    passes = [cell for model in found if not model.standing.blocks for cell in model.passes]
    if any(cell.assumptions for cell in passes):
        text += f". What passed rests on {counted_assumptions(passes)}"
    if waivers := sum(len(model.waivers) for model in found):
        text += f". It took {counted(waivers, 'waiver')}"
    if cut_short := sum(bool(cell.unjudged) for cell in results.cells):
        text += f". An accepted failure kept {counted(cut_short, 'cell')} from being judged in full"
    if standing is Standing.ACCEPTED:
        return f"ACCEPTED, which is no pass. {text}."
    if standing is Standing.ERROR:
        return f"NO VERDICT, because of {counted(max(1, len(errors(results))), 'error')}. {text}."
    return f"{'FAIL' if standing.blocks else 'PASS'}. {text}."
