"""The sentences of a comparison of two programs."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from harness.comparing.programs.before import Cause
from harness.comparing.programs.matching import Pair
from harness.comparing.programs.printing import Agreement, PrintedComparison
from harness.comparing.programs.program import RecordedCall
from harness.graphs.pairing import few
from harness.results.records import Cell
from harness.results.vocabulary import Status
from harness.results.wording import counted, listed

MOST_INPUTS = 3  # whose causes are told
_DATA_SET = re.compile(r"\binput test_data_set_\d+[,:] ")  # of a recording that the user never sees


class Words(Struct, frozen=True):
    first: str
    second: str

    def before(self, pair: Pair, causes: Sequence[Cause]) -> str:
        said = f"the programs first part before the graph, at {pair.second.shown} of {self.second}. "
        return said + (self._inputs(causes) or f"No input of it could be paired with one of {self.first}'s")

    def inside(self, pair: Pair, detail: str, causes: Sequence[Cause]) -> str:
        said = f"the programs first part in the graph, at {pair.second.shown} of {self.second}"
        if lone := pair.lone_inputs[1]:
            said += f", unless the fault is in {few(lone)}, which {self.first} does not feed"
        if causes:
            return f"{said}: {_plain(detail)}. {self._inputs(causes)}. The graph does no better without that"
        return f"{said}. On the same inputs, {_plain(detail)}"

    def of_graph(self, pair: Pair, mended: Cell) -> str:
        if mended.status is Status.PASS:
            return (
                f". With that put right, {pair.second.module} gives the outputs of {self.first}, so the graph is right"
            )
        if mended.status is Status.MISMATCH:
            return (
                f". {pair.second.module} is also wrong on the inputs of {self.first}, unless it is meant to take "
                f"others: {_plain(mended.detail)}"
            )
        return f". Whether {pair.second.module} is right on the inputs of {self.first} is open: {_plain(mended.detail)}"

    def untried(self, pair: Pair) -> str:
        return f". {pair.second.module} could not be run on the inputs of {self.first}, so it was not judged itself"

    def undecided(self, pair: Pair, detail: str, causes: Sequence[Cause]) -> str:
        return ". ".join(filter(None, (f"at {pair.second.shown}, {_plain(detail)}", self._inputs(causes))))

    def after(self, printed: PrintedComparison, pairs: Sequence[Pair], doubts: Sequence[str]) -> str:
        said = "the programs first part after the graph: their calls agree, and"
        if doubts:
            said = "the programs print other results, and where they part is open:"
        said += f" {self._lines(printed)}"
        if printed.offset:
            said += f". Each whole number that differs is off by {printed.offset:+}"
        for match in [match for pair in pairs for match in pair.outputs if match.changes_values][:1]:
            said += f". Mind that its output {match.theirs!r} is that of {self.first} {match.conversion}"
        return ". Also, ".join((said, *doubts))

    def printed_unjudged(self, printed: PrintedComparison) -> str:
        said = {
            Agreement.NOTHING: "they print no result, so the code after the graph was not compared",
            Agreement.PARTIAL: f"one prints more than the other: {self._lines(printed)}",
            Agreement.DIFFERENT: f"{self._lines(printed)}, which the graph's loss of precision may account for",
        }[printed.agreement]
        return f"{said}. Have both print the same result, or give --waive printed"

    def unpaired(self, program: str, calls: Sequence[RecordedCall]) -> str:
        more = f", nor have {len(calls) - 1:,} more" if len(calls) > 1 else ""
        return f"{calls[0].shown} of {program} has no partner{more}. See --module, or give --waive {calls[0].piece}"

    def unpaired_outputs(self, pair: Pair, own: Sequence[str], other: Sequence[str]) -> str:
        shapes = list(pair.second.outputs[other[0]].shape), list(pair.first.outputs[own[0]].shape)
        return (
            f"at {pair.second.shown}, the output {other[0]!r} of shape {shapes[0]} cannot be compared with "
            f"{self.first}'s {own[0]!r} of shape {shapes[1]}. Give --waive {other[0]} to do without"
        )

    def drifted(self, pair: Pair) -> str:
        return (
            f"{pair.second.module} is right on the inputs of {self.first}, but at {pair.second.shown} "
            f"{self.second} got outputs that are off by {pair.distance:.2g} of their size"
        )

    def pairing(self, pairs: Sequence[Pair]) -> Iterator[str]:
        groups: dict[tuple[str, str], list[Pair]] = {}
        for pair in pairs:
            groups.setdefault((pair.first.piece, pair.second.piece), []).append(pair)
        for group in groups.values():
            pair, noun = group[-1], "row" if group[0].first.whole or group[0].second.whole else "call"
            yield f"{counted(len(group), noun)} of {pair.second.module} with {pair.first.module}"
            inputs = [_both(one.theirs, one.ours) + ("" if one.is_same else " (which differs)") for one in pair.inputs]
            outputs = [f"{_both(one.theirs, one.ours)} {one.conversion}".strip() for one in pair.outputs]
            yield f"  inputs: {few(inputs) or 'none'}"
            yield f"  outputs: {few(outputs) or 'none'}"

    def not_compared(
        self, pairs: Sequence[Pair], warm_ups: Sequence[Sequence[RecordedCall]], printed: PrintedComparison | None
    ) -> Iterator[str]:
        parts = []
        for side, program in enumerate((self.first, self.second)):
            if warm_ups[side]:
                parts.append(f"{counted(len(warm_ups[side]), 'warm-up call')} of {program}")
            if lone := list(dict.fromkeys(name for pair in pairs for name in pair.lone_outputs[side])):
                parts.append(f"{few(lone)}, which only {program} gets")
        if printed is None:
            parts.append("what they print, which is waived")
        elif printed.agreement is Agreement.SAME:
            parts += [f"{counted(printed.timings, 'printed timing')}"] if printed.timings else []
            parts += [f"{counted(printed.lone_words, 'word')} that only one prints"] if printed.lone_words else []
            numbers, words = printed.compared
            yield f"of what they print, {counted(numbers, 'number')} and {counted(words, 'word')} were compared"
        yield f"not compared: {'; '.join([*parts, 'any files that they write'])}"

    def _inputs(self, causes: Sequence[Cause]) -> str:
        by_input: dict[str, list[Cause]] = {}
        for cause in sorted(causes, key=lambda cause: not cause.is_usual):
            by_input.setdefault(cause.input, []).append(cause)
        sentences = [
            f"Its input {name!r} differs from {self.first}'s{'' if its[0].is_usual else ' in no usual way'}: "
            + "; ".join(cause.step.said for cause in its)
            for name, its in by_input.items()
            if its[0].is_usual or not any(cause.is_usual for cause in causes)
        ][:MOST_INPUTS]
        if others := list(by_input)[len(sentences) :]:
            sentences.append(f"It also differs in {listed(others) if len(others) <= MOST_INPUTS else few(others)}")
        return ". ".join(sentences)

    def _lines(self, printed: PrintedComparison) -> str:
        own, other = (repr(line) if line else "no more" for line in printed.lines)
        return f"{self.second} prints {other} where {self.first} prints {own}"


def _plain(detail: str) -> str:
    return _DATA_SET.sub("", detail)


def _both(theirs: str, ours: str) -> str:
    return theirs if theirs == ours else f"{theirs} = {ours}"
