"""Finding which of eager's draws each random node of a graph stands for.

Draws are independent, so a graph is right if it gives eager's answer under any pairing of one node to one draw. The
first guess is their order, less the draws that do not matter, which exporters drop.

A wrong guess must not end as a mismatch. So if it fails, all draws and nodes get one and the same noise, under which
the pairing makes no difference. A graph that fails then is wrong. For one that passes, each draw in turn gets other
noise, and its node is the one that must get it too.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.draws.copies import NoisyCopy
from harness.facts.draws import CATEGORICAL, Draw, SharedNoise
from harness.judge.finding import Finding, Kind
from harness.judge.messages import root_cause
from harness.references.eager import EagerReference
from harness.references.reference import Batch, needed
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.verify.verification import Verification
from harness.verify.verify import verify

MOST_GUESSES = 12  # at which draws the graph has a node for


class Pairing(Struct, frozen=True):
    draws: tuple[int, ...]  # the number of each node's
    count: int  # of all of eager's draws
    mirrored: bool = False

    def noise(self, seed: int = 0) -> SharedNoise:
        """Return eager's side. A draw that has no node is left to torch."""
        usual = SharedNoise(seed, mirrored=self.mirrored)
        if len(self.draws) == self.count:
            return usual
        starts = tuple(usual.start(draw) if draw in self.draws else None for draw in range(self.count))
        return dataclasses.replace(usual, starts=starts)

    def starts(self, seed: int = 0) -> list[int]:
        """Return the graph's side."""
        return [SharedNoise(seed).start(draw) or 0 for draw in self.draws]


class PairingSearch(Struct, frozen=True):
    """Its methods may raise UnjudgedError."""

    reference: EagerReference
    copy: NoisyCopy
    runtime: str
    draws: Sequence[Draw]  # torch's

    def best(self) -> Pairing | None:
        """Return None where no pairing can be trusted, or the copy does not run."""
        guesses = list(itertools.islice(self._guesses(), MOST_GUESSES + 1))
        guesses.sort(key=self._unlike)
        tried: dict[Pairing, Verification] = {}
        for guess in guesses[:MOST_GUESSES]:
            tried[guess] = self._tried(guess.noise(), guess.starts())
            if tried[guess].finding.status is Status.PASS:
                return guess
        if not guesses or len(guesses) > MOST_GUESSES:
            return None
        best = max(guesses, key=lambda guess: _merit(tried[guess]))
        if not tried[best].finding.status.failed:
            return best
        if not _is_wrong(tried[best]):
            return None
        for guess in guesses:
            if len(guess.draws) > 1 and not _is_wrong(self._with_one_noise(guess)):
                return self._reordered(guess)
        return best

    def merges_draws(self) -> bool:
        """Say whether a graph with too few nodes is right where all of eager's draws give the same numbers."""
        alike = SharedNoise(starts=(0,) * len(self.draws))
        return self._tried(alike, [0] * len(self.copy.nodes.shared)).finding.status is Status.PASS

    def _guesses(self) -> Iterator[Pairing]:
        nodes, numbers = self.copy.nodes.shared, range(len(self.draws))
        mattering = [number for number in numbers if self.draws[number].matters]
        sure = mattering if len(mattering) <= len(nodes) else []
        rest = [number for number in numbers if number not in sure] if sure == mattering else mattering
        has_exponential = any(draw.operator == "exponential" for draw in self.draws)
        subsets = itertools.combinations(rest, len(nodes) - len(sure))
        # Any draw that does not matter serves as well as another.
        for chosen in itertools.islice(subsets, MOST_GUESSES // 2 if sure == mattering else MOST_GUESSES**2):
            if (draws := self._in_order(sorted([*sure, *chosen]))) is not None:
                for mirrored in dict.fromkeys((False, has_exponential)):
                    yield Pairing(draws, len(self.draws), mirrored)

    def _unlike(self, guess: Pairing) -> int:
        pairs = zip(self.copy.nodes.shared, guess.draws, strict=True)
        return sum(node.kind != self.draws[number].kind for node, number in pairs)

    def _in_order(self, numbers: Sequence[int]) -> tuple[int, ...] | None:
        """A categorical draw can be made of other noise in too many ways, so it only pairs with a Multinomial node."""
        wanted = [node.kind == CATEGORICAL for node in self.copy.nodes.shared]
        given = [self.draws[number].kind == CATEGORICAL for number in numbers]
        if sorted(wanted) != sorted(given):
            return None
        queues = {kind: itertools.compress(numbers, [one == kind for one in given]) for kind in (False, True)}
        return tuple(next(queues[kind]) for kind in wanted)

    def _reordered(self, guess: Pairing) -> Pairing | None:
        """If some draw has no node that follows it, every order is as wrong as the guess."""
        found: dict[int, int] = {}
        for draw in sorted(guess.draws):
            free = (node for node in range(len(guess.draws)) if node not in found)
            node = next((node for node in free if not _is_wrong(self._with_one_noise(guess, draw, node))), None)
            if node is None:
                return guess
            found[node] = draw
        pairing = replace(guess, draws=tuple(found[node] for node in sorted(found)))
        return None if self._tried(pairing.noise(), pairing.starts()).finding.status.failed else pairing

    def _with_one_noise(self, guess: Pairing, but_draw: int | None = None, but_node: int | None = None) -> Verification:
        other = SharedNoise().start(1) or 0
        starts = [other * (draw == but_draw) if draw in guess.draws else None for draw in range(guess.count)]
        noise = SharedNoise(starts=tuple(starts), mirrored=guess.mirrored)
        return self._tried(noise, [other * (node == but_node) for node in range(len(guess.draws))])

    def _tried(self, noise: SharedNoise, starts: Sequence[int]) -> Verification:
        reference, model = self.reference, self.reference.model
        feeds = reference.examples.feeds
        answering = call(
            workers.draws.eager_jobs.answer, model.function, reference.layout.outputs, feeds, [noise] * len(feeds)
        )
        outcome = model.job(answering)
        if failure := next((one.failure for one in needed(outcome) if one.failure), None):
            return Verification(Finding(Kind.UNSPECIFIED, Stage.EAGER, root_cause(failure)))
        batch = Batch.of(reference.drawing(noise), needed(outcome), outcome.folder)
        return verify(model.session, self.copy.given(starts), batch, self.runtime, (), ends_at_mismatch=True)


def _is_wrong(verified: Verification) -> bool:
    return verified.finding.status is Status.MISMATCH


def _merit(verified: Verification) -> tuple[int, int]:
    return verified.finding.status.rank, sum(len(result.compared) for result in verified.results)
