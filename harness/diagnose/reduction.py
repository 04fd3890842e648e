"""Find the few steps of a long sequence at which an error enters. Steps are nodes or torch calls.

Each step is first tried alone, on the inputs that it had in a correct run. Many steps share one model, which is
halved if it fails as a whole. Then each run of steps between those found is tried together. A run that fails is cut
to its shortest failing start, and that to its shortest failing end. Only a failure like the original one counts.
"""

import bisect
import itertools
from collections.abc import Callable, Sequence

from harness.judge.finding import MISFITS, PASS, WRONG_OUTPUTS, Finding, Kind
from harness.judge.messages import signature
from harness.results.vocabulary import Stage, Status

Piece = tuple[int, ...]  # steps that are tried together, on the inputs that they had in a correct run
# Tries pieces side by side in one model. It gives a finding for each, or one for all where it cannot tell them apart.
Probe = Callable[[Sequence[Piece]], list[Finding] | Finding]

MOST_PROBES = 120
MOST_THINNED = 12  # from a piece up to this long, leaving out each inner step is tried too


def fails_alike(target: Finding, found: Finding) -> bool:
    if (found.status, found.stage is Stage.EXPORT) != (target.status, target.stage is Stage.EXPORT):
        return False
    if target.status is Status.MISMATCH:
        return found.kind is target.kind or (found.kind in WRONG_OUTPUTS and target.kind in WRONG_OUTPUTS)
    # An exporter stops at its first missing operator, and a runtime's messages vary with the node.
    if target.status in (Status.UNSUPPORTED, Status.INVALID_GRAPH) or found.kind is Kind.NO_TRANSLATION:
        return True
    return (found.kind in MISFITS and found.kind is target.kind) or (
        found.kind not in MISFITS and signature(found.said) == signature(target.said)
    )


class Reduction:
    def __init__(self, probe: Probe, target: Finding) -> None:
        self._probe, self._target, self._left = probe, target, MOST_PROBES
        self.found: dict[Piece, Finding] = {}

    @property
    def cut_short(self) -> bool:
        return self._left < 0

    def try_alone(self, steps: Sequence[int]) -> None:
        """Try each step by itself, so that an error that only flows through a step does not count."""
        self.found |= self._failing([(step,) for step in steps])

    def try_together(self, steps: Sequence[int]) -> None:
        """Try the runs between the steps found so far, which may hold a fusion or a write through a view."""
        known = {step for piece in self.found for step in piece}
        runs = [tuple(run) for found, run in itertools.groupby(steps, known.__contains__) if not found]
        waiting = list(self._failing([run for run in runs if len(run) > 1]).items())
        while waiting:
            run, finding = waiting.pop(0)
            piece, finding = self._shortest(run, finding)
            self.found[piece] = finding
            rest = run[run.index(piece[-1]) + 1 :]
            waiting += self._failing([rest] if len(rest) > 1 else []).items()

    def _failing(self, pieces: Sequence[Piece]) -> dict[Piece, Finding]:
        self._left -= bool(pieces)
        found = self._probe(pieces) if pieces and not self.cut_short else PASS
        if isinstance(found, Finding):
            if found.status in (Status.PASS, Status.INCONCLUSIVE):
                return {}
            if len(pieces) > 1:
                half = len(pieces) // 2
                return self._failing(pieces[:half]) | self._failing(pieces[half:])
            found = [found]
        return {piece: result for piece, result in zip(pieces, found, strict=True) if fails_alike(self._target, result)}

    def _shortest(self, run: Piece, finding: Finding) -> tuple[Piece, Finding]:
        seen = {run: finding}

        def fails(piece: Piece) -> bool:
            if piece not in seen:
                seen.update(self._failing([piece]))
            return piece in seen

        piece = run[: bisect.bisect_left(range(len(run)), True, lo=2, key=lambda end: fails(run[:end]))]
        # What fails together is mostly short, so its start is looked for from the end.
        length = 2
        while length < len(piece) and not fails(piece[-length:]):
            length *= 2
        lengths = range(min(length, len(piece)))
        piece = piece[-bisect.bisect_left(lengths, True, lo=length // 2 + 1, key=lambda n: fails(piece[-n:])) :]
        if len(piece) <= MOST_THINNED:
            for step in piece[1:-1]:
                if fails(thinner := tuple(other for other in piece if other != step)):
                    piece = thinner
        return piece, seen[piece]
