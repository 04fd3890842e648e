"""What a pass rests on: all that the graph froze, and that no input was seen to turn."""

from collections.abc import Iterator

from harness.inputs.probes import wording
from harness.inputs.probes.prober import ProbeRun, withholds_a_pass
from harness.results.probes import Assumption
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers

MOST_COUNTERS = 3


def assumptions(run: ProbeRun) -> tuple[Assumption, ...]:
    """Return one for each line."""
    found: dict[str, Assumption] = {}
    for assumption in (*_of_decisions(run), *_of_guards(run), *_of_state(run), *_of_equal_axes(run)):
        found.setdefault(assumption.source, assumption)
    return tuple(found.values())


def _of_decisions(run: ProbeRun) -> Iterator[Assumption]:
    derived, inputs = run.prober.derived, run.prober.reference.inputs
    for draw in derived.draws:
        text = "this draws a random number in Python, and the graph holds what one draw led to"
        yield Assumption(text=text, source=draw.source, code=draw.code)
    passed = [one.made.probe for one in run.tried if one.finding.status is Status.PASS]
    turned = {decision.key for probe in passed for decision in probe.turned}
    turned.update(decision.key for decision in derived.turned_by_examples)
    for decision in sorted(derived.decisions, key=lambda decision: decision.turns_at is None):
        if decision.key not in turned:
            yield Assumption(text=wording.assumption(decision, inputs), source=decision.source, code=decision.code)


def _of_guards(run: ProbeRun) -> Iterator[Assumption]:
    """Dynamo may run code that neither eager nor the tracer does."""
    for guard in run.graph.guards or ():
        if guard.source not in run.prober.derived.accounted:
            text = f"dynamo froze the outcome of `{guard.expression}` here, and no probe was aimed at that"
            yield Assumption(text=text, source=guard.source, code=guard.code)


def _of_state(run: ProbeRun) -> Iterator[Assumption]:
    reference = run.prober.reference
    model, feeds = reference.model, reference.examples.feeds
    for counter in reference.eager.reuse.counters[:MOST_COUNTERS]:
        site = model.job(call(workers.fixes.places.of_state, model.function, feeds, counter)).value
        text = (
            f"{counter} changes on every call, and the graph holds the first call's. No later answer was seen to differ"
        )
        yield Assumption(text=text, source=(site and site.source) or counter, code=site.code if site else "")


def _of_equal_axes(run: ProbeRun) -> Iterator[Assumption]:
    inputs = run.prober.reference.inputs
    of_flags = {one.probe.recipe for one in run.prober.derived.broadcasts if one.is_of_flags}
    for one in run.broadcasts or ():
        if withholds_a_pass(one.finding) and not (one.recipe in of_flags and one.finding.status.failed):
            group = run.prober.broadcast_group(one.recipe)
            yield Assumption(
                text=wording.refused_broadcast(one.recipe.resizes[0], one.finding.status, inputs),
                source=wording.axes_name(group, inputs),
                code=wording.equality(group, inputs),
            )
