"""Draw and shrink with Hypothesis.

A run costs a hundred times what a draw does. So Hypothesis draws a batch without running anything, and only
its most novel draws are run. To shrink one of them, the batch is drawn again from its seed, up to that draw.
"""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers
from msgspec import Struct

from harness.files import digest
from harness.home import home
from harness.search.draws import Draw
from harness.search.families import Family, mistake
from harness.search.strategies import Strategy

BATCH = 60
TAKEN = 12  # of each batch
BARREN = 3  # batches in a row with nothing new, after which a strategy is taken to be exhausted

# Hypothesis mixes in the literals of every module that was imported from a checkout, and has no setting against that.
# A seed would then give other draws after any edit, and others again in an installed copy.
providers._get_local_constants = lambda: providers._local_constants


class _Failing(Exception):
    """Tells Hypothesis that a draw is one to shrink."""


class _Stop(BaseException):
    """Stops Hypothesis. Its cause, if any, is an exception that Hypothesis must not take for a failing draw."""


class Batch(Struct, frozen=True):
    family: Family
    strategy: Strategy
    seed: int
    non_finite: bool

    def draws(self) -> list[Draw]:
        found: dict[str, Draw] = {}
        self._generate(lambda draw: found.setdefault(draw.source, draw))
        return list(found.values())

    def shrink(
        self, start: Draw, fails: Callable[[Draw], bool], enough: Callable[[Draw], bool], *, narrow: bool
    ) -> Draw:
        """Return the simplest draw found that `fails`. Before each run, `enough(best)` may end the shrinking.

        With `narrow`, the draw keeps its operator and gains no trait, since either change could bring another fault.
        """
        best, verdicts, earlier = start, dict[str, bool](), list[Draw]()

        def visit(draw: Draw) -> None:
            nonlocal best
            if draw == start:
                verdicts[draw.source] = True
            elif not verdicts:
                earlier.append(draw)
            elif draw.source not in verdicts:
                alike = draw.operator == best.operator and draw.traits <= best.traits
                simpler = draw.size <= best.size and (alike or not narrow)
                if simpler and enough(best):
                    raise _Stop
                try:
                    verdict = simpler and fails(draw)
                except Exception as error:
                    raise _Stop from error
                verdicts[draw.source], best = verdict, draw if verdict else best
            if verdicts.get(draw.source):
                raise _Failing

        try:
            self._generate(visit)
            # Hypothesis takes the draws before `start` for passes, though none was run, and never offers them again.
            for draw in earlier:
                with contextlib.suppress(_Failing):
                    if draw.traits == best.traits and (draw.size, draw.label) < (best.size, best.label):
                        visit(draw)
        except _Stop as stop:
            if stop.__cause__:
                raise stop.__cause__ from None
        return best

    def _generate(self, visit: Callable[[Draw], object]) -> None:
        @hypothesis.seed(self.seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=BATCH,
            phases=(Phase.generate, Phase.shrink),
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @hypothesis.given(self.strategy.draws)
        def check(draw: object) -> None:
            if not isinstance(draw, Draw) or not draw.tensors:
                raise TypeError(f"{self.strategy.name} must return a call, layer or expression that has a tensor")
            visit(draw if self.non_finite else draw.finite())

        set_hypothesis_home_dir(home() / "hypothesis")  # or it leaves a folder wherever the command is run
        try:
            with contextlib.suppress(_Failing):
                check()
        except Exception as error:
            raise mistake(self.family.source.path, error) from error


class JudgedDraw(Struct, frozen=True):
    draw: Draw
    batch: Batch


def samples(family: Family, seed: int, *, non_finite: bool) -> Iterator[JudgedDraw]:
    """Yield a family's draws, from each strategy in turn and none twice. They depend only on the arguments."""
    streams = [_of_strategy(family, strategy, seed, non_finite) for strategy in family.strategies]
    return (sample for turn in itertools.zip_longest(*streams) for sample in turn if sample)


def _of_strategy(family: Family, strategy: Strategy, seed: int, non_finite: bool) -> Iterator[JudgedDraw]:
    taken, tried, barren = set[str](), collections.Counter[object](), 0

    def familiarity(draw: Draw) -> tuple[float, str]:
        features = _features(draw)
        return tried[draw.operator] + sum(tried[feature] for feature in features) / len(features), digest(seed, draw)

    for number in itertools.count():
        batch = Batch(family, strategy, int(digest(seed, family.name, strategy.name, number)[:16], 16), non_finite)
        fresh = [draw for draw in batch.draws() if draw.function not in taken]
        barren = 0 if fresh else barren + 1
        if barren == BARREN:
            return
        for _ in range(min(TAKEN, len(fresh))):
            fresh.remove(draw := min(fresh, key=familiarity))
            taken.add(draw.function)
            tried.update([draw.operator, *_features(draw)])
            yield JudgedDraw(draw, batch)


def _features(draw: Draw) -> list[object]:
    """Return what makes a draw novel: the call as a whole, and each pair of its arguments."""
    return [(draw.name, draw.options), *((draw.operator, pair) for pair in itertools.combinations(draw.options, 2))]
