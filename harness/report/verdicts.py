"""What the page says first of a user's own models. Its lines are those of the terminal."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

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
    line: str
    conclusions: list[Conclusion]
    objections: list[Objection]  # those that stop a gate first
    call: str  # that passed everywhere, as the newest release spells it


class Verdict(Struct, frozen=True, kw_only=True):
    standing: Standing
    line: str
    stale: tuple[str, ...]
    models: list[ModelVerdict]  # the gravest first


def verdict(results: Results) -> Verdict | None:
    """Return the verdict on the models that are in no catalogue, if there are any."""
    own = {key for key, record in results.cases.items() if record.catalogue is None}
    numbers = {id(cell): number for number, cell in enumerate(results.cells) if cell.case_key in own}
    if not numbers:
        return None
    cells = [results.cells[number] for number in numbers.values()]
    run = Results(cells=cells, problems=results.problems)
    return Verdict(
        standing=standing_of(run),
        line=result_line(run),
        stale=results.stale,
        models=[_of_model(model, numbers) for model in models(cells)],
    )


def _of_model(model: Model, numbers: Mapping[int, int]) -> ModelVerdict:
    ways = [] if model.cells[0].onnx else safe_ways(model.cells)
    return ModelVerdict(
        case=model.cells[0].case_key,
        standing=model.standing,
        line=model_line(model),
        conclusions=conclusions(model.cells),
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
