"""Where two programs first part: before the graph, in it, or after it.

The paired calls are judged in groups, by piece and by whether their inputs are the same. The earliest call of a group
that fails is where the programs part. If none fails, what they print decides.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from harness.comparing.comparisons import Comparison
from harness.comparing.programs import wording
from harness.comparing.programs.before import causes_of, mending
from harness.comparing.programs.judging import of_pairs
from harness.comparing.programs.matching import NEAR, Pair, matched
from harness.comparing.programs.pairing import is_blank, paired_calls
from harness.comparing.programs.printing import Agreement, Printed, PrintedComparison, compare_printed
from harness.comparing.programs.program import Following, Program, RecordedCall, printed_again
from harness.comparing.run import cell_for, comparison_key
from harness.comparing.sides import Compared
from harness.engine.judgement import Judgement, cell_of
from harness.errors import UsageError, unknown
from harness.graphs.opening import open_file
from harness.judge.closeness import program_tolerance
from harness.judge.finding import PASS, Finding, Kind
from harness.programs.printed import Rounding
from harness.programs.recording import left_out
from harness.results.records import RECORDED, Cell, CellKey
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed
from harness.runner.session import Session

PRINTED = "printed"  # the name under which --waive takes what the programs print
OWN_ARITHMETIC = 1e-4  # of a printed number, which each script works out in its own way
AMPLIFIED = 4  # times what the outputs differ by, for a number that is worked out from them


class _Judged(NamedTuple):
    pairs: Sequence[Pair]
    comparison: Comparison
    cell: Cell

    @property
    def first_wrong(self) -> Pair:
        near = program_tolerance(self.comparison.precision)
        worst = max(self.pairs, key=lambda pair: pair.distance)
        return next((pair for pair in self.pairs if pair.distance > max(near, min(worst.distance, 1) / 100)), worst)


class TwoPrograms:
    """The second is judged against the first."""

    def __init__(
        self, session: Session, first: Program, second: Program, following: Following, told: Mapping[str, str]
    ) -> None:
        self._session, self._first, self._second, self._following = session, first, second, following
        for names, program in ((told.keys(), second), (told.values(), first)):
            known = sorted({name for piece in program.index.pieces for name in (*piece.inputs, *piece.outputs)})
            for name in set(names) - set(known):
                raise UsageError(f"--bind: {unknown(f'input or output of {program.shown}', name, known)}")
        self._pairing = paired_calls(first.calls, second.calls, session.store.scratch)
        self._pairs = matched(self._pairing.pairs, told)
        self._told, self._words = told, wording.Words(first.shown, second.shown)

    def cells(self) -> Iterator[Cell]:
        groups: dict[object, list[Pair]] = {}
        for pair in self._pairs:
            if pair.outputs:
                outputs = frozenset(match.theirs for match in pair.outputs)
                groups.setdefault((pair.second.piece, pair.has_same_inputs, outputs), []).append(pair)
        compared = [(pairs, self._comparison(pairs)) for pairs in groups.values()]
        has_file = any(map(self._file, {pair.second.piece: pair for pair in self._pairs}.values()))
        for runtime in self._session.settings.runtimes if has_file else (RECORDED,):
            key = comparison_key(self._first.shown, self._second.shown, runtime)
            judged = [_Judged(pairs, comparison, self._judged(comparison, key)) for pairs, comparison in compared]
            cell = self._verdict(judged, key)
            yield replace(cell, onnx=key.case, data=None, binding=tuple(self._words.pairing(self._pairs)))

    def _verdict(self, judged: Sequence[_Judged], key: CellKey) -> Cell:
        failed = [one for one in judged if one.cell.status.failed or one.cell.status is Status.HARNESS_ERROR]
        if broken := [
            one for one in failed if one.cell.status is not Status.MISMATCH and one.cell.stage is not Stage.COMPARE
        ]:
            return broken[0].cell
        wrong = [(one.first_wrong, one) for one in failed]
        first_wrong, group = min(wrong, key=lambda entry: self._pairs.index(entry[0]), default=(None, None))
        for pair in self._pairs[: self._pairs.index(first_wrong) if first_wrong else None]:
            if not (pair.outputs or pair.has_same_inputs) and self._printed.agreement is Agreement.DIFFERENT:
                return self._at_call(pair, None, key)
        if first_wrong and group:
            return self._at_call(first_wrong, group.cell, key)
        if doubted := [one for one in judged if one.cell.status is not Status.PASS]:
            pair, cell = doubted[0].pairs[0], doubted[0].cell
            return replace(cell, detail=self._words.undecided(pair, cell.detail, causes_of(pair)))
        return self._after(judged, key)

    def _at_call(self, pair: Pair, failed: Cell | None, key: CellKey) -> Cell:
        """`failed` is the verdict on its outputs, if they could be compared."""
        causes, file, found = causes_of(pair), self._file(pair), None
        if file and pair.distance:
            found = mending(self._session, pair, causes, open_file(self._session, file.path, file.shown), self._told)
        if failed and (not found.faults if found else pair.has_same_inputs):
            return replace(failed, detail=self._words.inside(pair, failed.detail, causes))
        if found is None:
            return _cell(key, Kind.PROGRAM_DIFFERS, self._words.before(pair, causes) + self._words.untried(pair))
        mended = self._judged(of_pairs(self._session, [found.pair], file, self._first.shown), key)
        said = self._words.before(pair, found.faults or causes)
        return _cell(key, Kind.PROGRAM_DIFFERS, said + self._words.of_graph(pair, mended))

    def _after(self, judged: Sequence[_Judged], key: CellKey) -> Cell:
        """The paired calls that could be judged all agree."""
        is_waived, doubts = PRINTED in self._session.settings.waived, list(self._doubts(judged))
        printed = PrintedComparison(Agreement.NOTHING) if is_waived else self._printed
        is_lossy = any(pair.outputs and pair.distance > NEAR for pair in self._pairs)
        if printed.agreement is Agreement.DIFFERENT and not is_lossy:
            return _cell(key, Kind.PROGRAM_DIFFERS, self._words.after(printed, self._pairs, doubts))
        if printed.agreement is not Agreement.SAME and not is_waived:
            doubts.append(self._words.printed_unjudged(printed))
        notes = [note for one in judged for note in one.cell.warnings]
        notes += self._words.not_compared(self._pairs, self._warm_ups(), None if is_waived else printed)
        if doubts:
            return replace(_cell(key, Kind.PROGRAM_UNPROVEN, ". Also, ".join(doubts)), warnings=tuple(notes))
        cell = next((one.cell for one in judged if one.cell.detail), cell_of(key, None, Judgement(PASS)))
        return replace(cell, warnings=tuple(dict.fromkeys(notes)))

    def _doubts(self, judged: Sequence[_Judged]) -> Iterator[str]:
        """Yield what keeps the calls from being called the same."""
        waived, warm_ups = set(self._session.settings.waived), self._warm_ups()
        if not judged:
            yield "no output of one program could be paired with one of the other's"
        for program, left, excused in zip((self._first, self._second), self._pairing.left, warm_ups, strict=True):
            if lone := [made for made in left if made not in excused and made.piece not in waived]:
                yield self._words.unpaired(program.shown, lone)
            lost = tuple(one for one in program.index.passed_over if one.is_unseen)
            if unseen := list(left_out(replace(program.index, passed_over=lost))):
                yield f"the recording of {program.shown} leaves out {listed(unseen)}"
        for pair in self._pairs:
            own, other = ([name for name in names if name not in waived] for names in pair.lone_outputs)
            if own and other and judged:
                yield self._words.unpaired_outputs(pair, own, other)
                break
        for one in judged:
            is_exact = not (
                one.comparison.graph.host
                or one.cell.losses
                or self._session.settings.rtol
                or self._session.settings.atol
            )
            if is_exact and one.first_wrong.distance > program_tolerance(one.comparison.precision):
                yield self._words.drifted(one.first_wrong)

    def _warm_ups(self) -> list[list[RecordedCall]]:
        """Return each program's unpaired calls that are blank, or come before all the paired calls of their piece."""
        found = []
        for side, left in enumerate(self._pairing.left):
            firsts: dict[str, int] = {}
            for made in (pair[side] for pair in self._pairing.pairs):
                if not is_blank(made):
                    firsts[made.piece] = min(made.number, firsts.get(made.piece, made.number))
            is_printed = self._printed.agreement is Agreement.SAME if left else False
            early = [made for made in left if is_printed and made.number < firsts.get(made.piece, 0)]
            found.append([made for made in left if made in early or (made.piece in firsts and is_blank(made))])
        return found

    @functools.cached_property
    def _printed(self) -> PrintedComparison:
        matches = [match for pair in self._pairs for match in pair.outputs if match.distance < 1]
        rounding = Rounding(
            OWN_ARITHMETIC + AMPLIFIED * max((match.distance for match in matches), default=0),
            AMPLIFIED * max((match.gap for match in matches), default=0),
        )
        programs = self._first, self._second
        first, second = (Printed(one.index.printed, one.index.captions, one.index.reads_clock) for one in programs)
        found = compare_printed(first, second, rounding)
        if found.agreement is Agreement.SAME and not found.timings:
            return found
        first, second = (
            replace(printed, again=printed_again(self._session, program, self._following))
            if printed.reads_clock
            else printed
            for printed, program in zip((first, second), programs, strict=True)
        )
        return compare_printed(first, second, rounding)

    def _comparison(self, pairs: Sequence[Pair]) -> Comparison:
        return of_pairs(self._session, pairs, self._file(pairs[0]), self._first.shown)

    def _judged(self, comparison: Comparison, key: CellKey) -> Cell:
        its_key = key._replace(runtime=RECORDED) if comparison.graph.host else key
        return replace(cell_for(self._session, comparison, its_key, self._first.shown), runtime=key.runtime)

    def _file(self, pair: Pair) -> Compared | None:
        """Return the second call's graph, if it is still there and can be run on what was recorded."""
        path = self._second.graphs.get(pair.second.piece)
        if path is None or not path.is_file():
            return None
        try:
            graph = open_file(self._session, path, pair.second.module).facts
        except UsageError:  # such as a file in ONNX Runtime's own format
            return None
        is_whole = {wanted.name for wanted in graph.inputs} == pair.second.inputs.keys()
        return (
            Compared(path, pair.second.module)
            if is_whole and tuple(graph.outputs) == tuple(pair.second.outputs)
            else None
        )


def _cell(key: CellKey, kind: Kind, said: str) -> Cell:
    return cell_of(key, None, Judgement(Finding(kind, Stage.COMPARE, said)))
