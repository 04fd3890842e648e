"""What the page says first of a user's own models."""

import itertools

from msgspec import Struct

from harness.judge.advice import safe_ways
from harness.judge.conclusion import Conclusion, conclusions
from harness.results.records import Results


class ModelVerdict(Struct, frozen=True):
    case: str  # its key in Results.cases
    conclusions: list[Conclusion]
    call: str  # that passed everywhere, as the newest release spells it


def verdicts(results: Results) -> list[ModelVerdict]:
    """Return one for each model that is in no catalogue, those that failed first."""
    own = {key for key, record in results.cases.items() if record.catalogue is None}
    cells = sorted((cell for cell in results.cells if cell.case_key in own), key=lambda cell: cell.case_key)
    found = []
    for key, group in itertools.groupby(cells, lambda cell: cell.case_key):
        its = list(group)
        ways = [] if its[0].onnx else safe_ways(its)
        found.append(ModelVerdict(key, conclusions(its), ways[0].cells[-1].call if ways else ""))
    return sorted(found, key=lambda verdict: all(one.outcome != "failed" for one in verdict.conclusions))
