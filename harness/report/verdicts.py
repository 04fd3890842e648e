"""What the page says first of a user's own models. Its lines are those of the terminal."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct

from harness.judge.advice import is_clean, safe_ways
from harness.judge.conclusion import Conclusion, conclusions
from harness.judge.gate import blocks, is_accepted
from harness.judge.summary import (
    Model,
    Standing,
    failure_name,
    model_line,
    models,
    result_line,
    standing_of,
    why_not_clean,
)
from harness.results.quoting import shareable
from harness.results.records import Cell, Results


class Objection(Struct, frozen=True, kw_only=True):
    """One way in which some cells of a model are not a plain pass."""

    name: str  # as in "mismatch (dynamo on 2.5.1 in ort)"
    lead: int  # the number of the cell to open
    detail: str
    accepted: str  # the user's reason, if an entry accepts it
    surprise: str
    unjudged: str


class ModelVerdict(Struct, frozen=True, kw_only=True):
    case: str  # its key in Results.cases
    standing: Standing
    assumes: bool  # its pass rests on an assumption
    line: str
    conclusions: list[Conclusion]
    objections: list[Objection]  # those that stop a gate first
    call: str  # that passed everywhere, as the newest release spells it


class Verdict(Struct, frozen=True, kw_only=True):
    standing: Standing
    line: str
    note: str  # names are between backticks
    stale: tuple[str, ...]
    models: list[ModelVerdict]  # those whose files were written, and then the gravest first


def verdict(results: Results, written: Sequence[Cell] | None = None) -> Verdict | None:
    """Return the verdict on the models that are in no catalogue, if there are any.

    After `export`, `written` has the cells of the files that it wrote, and those decide, as they do its exit status.
    """
    own = {key for key, record in results.cases.items() if record.catalogue is None}
    numbers = {id(cell): number for number, cell in enumerate(results.cells) if cell.case_key in own}
    if not numbers:
        return None
    cells = [results.cells[number] for number in numbers.values()]
    run = Results(cells=cells, problems=results.problems)
    distinct = {cell.key: shareable(cell, ()) for cell in written or ()}  # pieces of a script may share a file
    shipped = {model.cells[0].case_key: model for model in models(distinct.values())}
    judged = [_of_model(model, shipped.get(model.cells[0].case_key, model), numbers) for model in models(cells)]
    judged.sort(key=lambda model: model.case not in shipped)

    standing, line, note = standing_of(run), result_line(run), ""
    if written:
        standing, line = Standing.PASSED, "PASS. What was written passed in every runtime."
        if any(model.objections for model in judged):
            note = "The exports that did not pass are listed too. They were not written."
    elif written is None:
        # results.json does not say which command wrote it, so `harness report` cannot tell.
        if any(model.standing is Standing.FAILED and model.call for model in judged):
            note = "This counts every export, as `check` does. `export` needs only one that passes."
    elif not standing.blocks:  # as when no smaller file passed
        standing, line = Standing.FAILED, "FAIL. Nothing was written. The command's output says why."
    return Verdict(standing=standing, line=line, note=note, stale=results.stale, models=judged)


def _of_model(model: Model, deciding: Model, numbers: Mapping[int, int]) -> ModelVerdict:
    """`deciding` is the model with only the cells that decide its standing."""
    ways = [] if model.cells[0].onnx else safe_ways(model.cells)
    return ModelVerdict(
        case=model.cells[0].case_key,
        standing=deciding.standing,
        assumes=any(cell.assumptions for cell in deciding.passes),
        line=model_line(deciding),
        conclusions=conclusions(deciding.cells),
        objections=_objections(model, numbers),
        call=ways[0].cells[-1].call if ways else "",
    )


def _objections(model: Model, numbers: Mapping[int, int]) -> list[Objection]:
    alike: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in sorted(model.cells, key=lambda cell: (not blocks(cell), cell.status.rank)):
        if cell.surprise or not is_clean(cell):
            alike[cell.status, why_not_clean(cell), cell.known, cell.surprise, cell.unjudged].append(cell)
    found = []
    for cells in alike.values():
        lead = max(cells, key=lambda cell: (bool(cell.workarounds), bool(cell.blame)))
        found.append(
            Objection(
                name=failure_name(cells),
                lead=numbers[id(lead)],
                detail=why_not_clean(lead),
                accepted=lead.known.reason if lead.known and is_accepted(lead) else "",
                surprise=lead.surprise,
                unjudged=lead.unjudged,
            )
        )
    return found
