"""Moving a failing probe toward its example, and finding the decision that it turns.

First every part of the recipe that the failure does not need is dropped. Then each size moves to the failing one
nearest to the example's, and each change of values to a milder one, on fewer elements. Every step tries several
candidates in one job, and keeps the first that fails with the same status.
"""

import collections
import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from msgspec import Struct

from harness.facts.probes import Change, Decision, Recipe
from harness.inputs.probes.prober import JudgedProbe, ProbeRun
from harness.references.reference import UnjudgedError
from harness.results.vocabulary import Status

T = TypeVar("T")
WAYS = 6  # candidates in one step
MOST_STEPS = 8  # for one part of a recipe
MOST_PARTS = 3  # that are moved
MORE_EVIDENCE = 12  # further probes that are judged, to tell a harmless decision from the cause
_MILDER = (2, 10, 100, 1e4)


class Shrunk(Struct, frozen=True):
    failing: JudgedProbe
    decision: Decision | None
    others: Sequence[JudgedProbe]  # every probe that was judged on the way


def shrink(run: ProbeRun) -> Shrunk:
    assert run.failing is not None
    shrinker = _Shrinker(run, run.failing)
    decision = None
    with contextlib.suppress(UnjudgedError):  # the failure stands, however far it has been shrunk
        is_slow = run.failing.finding.status in (Status.TIMEOUT, Status.HARNESS_ERROR)  # each try could take as long
        is_smallest = run.failing.recipe.step or run.prober.broadcast_group(run.failing.recipe)
        if run.failing.finding.status.failed and not (is_slow or is_smallest):
            shrinker.drop_parts()
            for at in range(min(len(shrinker.recipe.resizes), MOST_PARTS)):
                shrinker.move_size(at)
            for at in range(min(len(shrinker.recipe.changes), MOST_PARTS)):
                shrinker.soften(at)
            decision = shrinker.decision()
    return Shrunk(shrinker.failing, decision, shrinker.seen)


class _Shrinker:
    def __init__(self, run: ProbeRun, failing: JudgedProbe) -> None:
        self._run, self.failing, self.seen = run, failing, list(run.tried)

    @property
    def recipe(self) -> Recipe:
        return self.failing.recipe

    def drop_parts(self) -> None:
        while len(self.recipe.resizes) + len(self.recipe.changes) > 1:
            example, resizes, changes = self.recipe.example, self.recipe.resizes, self.recipe.changes
            alone = [*(Recipe(example, (one,)) for one in resizes), *(Recipe(example, (), (one,)) for one in changes)]
            fewer = [Recipe(example, _without(resizes, at), changes) for at in range(len(resizes))]
            fewer += [Recipe(example, resizes, _without(changes, at)) for at in range(len(changes))]
            if not self._improved(list(dict.fromkeys([*alone, *fewer]))[: 2 * WAYS]):
                return

    def move_size(self, at: int) -> None:
        axis = self.recipe.resizes[at].axes[0]
        right = self._run.prober.reference.eager.examples[self.recipe.example].inputs[axis.input].shape[axis.axis]
        own, direction = right, 1 if self.recipe.resizes[at].size > right else -1

        def sized(sizes: Sequence[int]) -> list[Recipe]:
            resizes = self.recipe.resizes
            return [replace(self.recipe, resizes=_with(resizes, at, replace(resizes[at], size=size))) for size in sizes]

        for _ in range(MOST_STEPS):
            between = range(right + direction, self.recipe.resizes[at].size, direction)
            recipes = sized([between[place] for place in _spaced(len(between))])
            tried = self._tried(recipes)
            self._keep(tried)
            passed = [one.recipe.resizes[at].size for one in tried if one.finding.status is Status.PASS]
            nearer = [size for size in passed if (self.recipe.resizes[at].size - size) * direction > 0]
            if not nearer and self.recipe not in recipes:
                break
            right = nearer[-1] if nearer else right
        # These show whether the failure goes on from here, or comes and goes.
        beyond = [self.recipe.resizes[at].size + direction * step for step in (1, 2)] + [own - direction]
        self._tried(sized([size for size in beyond if size > 0]), to_the_end=True)

    def soften(self, at: int) -> None:
        def changed(changes: Sequence[Change]) -> list[Recipe]:
            return [replace(self.recipe, changes=_with(self.recipe.changes, at, change)) for change in changes]

        change = self.recipe.changes[at]
        if change.kind == "scale" and change.amount > 0:
            milder = [factor for factor in _MILDER if factor < max(change.amount, 1 / change.amount)]
            self._improved(changed([replace(change, amount=f if change.amount > 1 else 1 / f) for f in milder]))
        size = math.prod(self.failing.made.probe.example.inputs[change.input].shape)
        # A mask that is padded in one element only is no longer what people feed.
        for _ in range(MOST_STEPS // 2 if change.kind not in ("pad", "pad left", "unmask") else 0):
            change = self.recipe.changes[at]
            start, stop = change.span or (0, size)
            cuts = sorted({start + (stop - start) * part // WAYS for part in range(WAYS + 1)})
            spans = list(itertools.pairwise(cuts))
            if len(spans) < 2 or not self._improved(changed([replace(change, span=span) for span in spans])):
                return

    def decision(self) -> Decision | None:
        """Return the first decision that the failing probe turns, and that goes with failure more than with a pass."""
        turned = self.failing.made.probe.turned
        keys = {decision.key for decision in turned}
        related = [made for made in self._run.untried if not keys.isdisjoint(one.key for one in made.probe.turned)]
        run = self._run
        self.seen += run.prober.tried(run.graph, run.runtime, run.checks, related[:MORE_EVIDENCE], to_the_end=True)
        passes = collections.Counter(decision.key for decision in run.prober.derived.turned_by_examples)
        failures = collections.Counter[str]()
        for one in self.seen:
            counter = passes if one.finding.status is Status.PASS else failures if one.finding.status.failed else None
            if counter is not None:
                counter.update(decision.key for decision in one.made.probe.turned)
        passed = len(run.prober.reference.eager.examples) + sum(one.finding.status is Status.PASS for one in self.seen)
        suspects = [one for one in turned if failures[one.key] > 2 * passes[one.key] or passes[one.key] * 3 < passed]
        return min(suspects, key=lambda decision: passes[decision.key], default=None)

    def _tried(self, recipes: Sequence[Recipe], *, to_the_end: bool = False) -> list[JudgedProbe]:
        run = self._run
        made = [one for one in run.prober.made(recipes) if not one.turns(run.avoided)]
        to_the_end |= run.chosen is not None  # since a wrong answer may be that of another output
        tried = run.prober.tried(run.graph, run.runtime, run.checks, made, to_the_end=to_the_end)
        self.seen += tried
        return tried

    def _keep(self, tried: Sequence[JudgedProbe]) -> bool:
        alike = [one for one in tried if one.finding.status is self.failing.finding.status]
        self.failing = alike[0] if alike else self.failing
        return bool(alike)

    def _improved(self, recipes: Sequence[Recipe]) -> bool:
        return self._keep(self._tried(recipes))


def _spaced(count: int) -> list[int]:
    """Return a few places of `range(count)`, with both ends, since a bound that was aimed at lies at the far one."""
    return sorted({(count - 1) * part // (WAYS - 1) for part in range(WAYS)}) if count else []


def _without(items: Sequence[T], at: int) -> tuple[T, ...]:
    return (*items[:at], *items[at + 1 :])


def _with(items: Sequence[T], at: int, item: T) -> tuple[T, ...]:
    return (*items[:at], item, *items[at + 1 :])
