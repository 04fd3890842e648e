"""What the inputs that ran have left unjudged. None of it may be part of a pass, unless the user waives it by name."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from harness.graphs.file import GraphFile
from harness.judge.finding import PASS, Finding, Kind, UntriedBranch
from harness.results.vocabulary import Stage
from harness.verify.verification import InputResult


class Gaps(Struct, frozen=True):
    finding: Finding
    notes: Sequence[str]  # on those that are waived


def gaps(graph: GraphFile, names: Sequence[str], results: Sequence[InputResult], waived: Collection[str]) -> Gaps:
    """`names` are those of the model's outputs, and `results` are of all the examples and probes."""
    found = each_gap(graph, names, results)
    notes = [f"{one.output} was not judged, and is waived" for one in found if one.output in waived]
    return Gaps(next((one for one in found if one.output not in waived), PASS), notes)


def each_gap(graph: GraphFile, names: Sequence[str], results: Sequence[InputResult]) -> list[Finding]:
    wiring, found = graph.wiring, list[Finding]()
    compared = {at for result in results for at in result.compared}
    if not compared:
        return [Finding(Kind.NOTHING_COMPARED, Stage.COMPARE, "empty, NaN or not the model's")]
    held = {at for result in results for at, one in enumerate(result.by_output) if one.kind is not Kind.NOT_IN_FILE}
    in_file = wiring.names if wiring else {}
    unfilled = [names[at] for at in sorted(held - compared) if at < len(names)]
    found += [Finding(Kind.OUTPUT_UNFILLED, Stage.COMPARE, output=in_file.get(name, name)) for name in unfilled]
    if wiring:
        found += [Finding(Kind.OUTPUT_UNPAIRED, Stage.COMPARE, output=name) for name in wiring.unpaired]
    if wiring and wiring.switch and not wiring.other_branch_judged:
        taken = {result.branch for result in results if result.compared}
        found += [
            UntriedBranch(Kind.BRANCH_UNTRIED, Stage.COMPARE, output=wiring.switch.input, branch=branch)
            for branch in (True, False)
            if branch not in taken
        ]
    return found
