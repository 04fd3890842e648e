"""What the probes of one cell come to: its finding, what they covered, and what a pass rests on."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.probes import Axis
from harness.inputs.probes import saving, wording
from harness.inputs.probes.prober import AnsweredProbe, JudgedProbe, Prober, ProbeRun
from harness.inputs.probes.shrinking import Shrunk
from harness.judge.finding import UNDECIDABLE, Finding
from harness.judge.messages import root_cause
from harness.results.probes import Assumption, FailedProbe, Probes
from harness.results.vocabulary import Status


class ProbeFailure(Struct, frozen=True):
    prober: Prober
    made: AnsweredProbe
    finding: Finding


def coverage(run: ProbeRun) -> Probes:
    prober, passed = run.prober, _passed(run.tried)
    inputs, examples = prober.given.layout.inputs, [*prober.given.examples, *(one.made.probe.example for one in passed)]
    shapes = {given.name: [example.inputs[at].shape for example in examples] for at, given in enumerate(inputs)}
    unjudged = sum(one.finding.kind in UNDECIDABLE for one in run.tried)
    kinds = {wording.kind_of_value(change) for one in passed for change in one.recipe.changes}
    return Probes(
        examples=len(prober.given.examples),
        ran=len(run.tried) - unjudged,
        sizes={
            name: tuple(tuple(sorted(set(axis))) for axis in zip(*its, strict=True)) for name, its in shapes.items()
        },
        fixed={
            name: tuple(axis for axis in range(len(its[0])) if Axis(at, axis) not in prober.axes)
            for at, (name, its) in enumerate(shapes.items())
        },
        values=tuple(sorted(kinds)),
        unjudged=unjudged,
        steps=sum(bool(one.recipe.step) for one in passed),
        notes=(*run.notes, *_notes(prober)),
    )


def assumptions(run: ProbeRun) -> tuple[Assumption, ...]:
    """Return one for each line with a decision that neither an example nor a passing probe turned."""
    derived, inputs = run.prober.derived, run.prober.given.layout.inputs
    turned = {decision.key for one in _passed(run.tried) for decision in one.made.probe.turned}
    turned.update(decision.key for decision in derived.turned_by_examples)
    lines = {decision.source: decision for decision in derived.decisions if decision.key not in turned}
    return tuple(
        Assumption(text=wording.assumption(decision, inputs), source=source, code=decision.code)
        for source, decision in lines.items()
    )


def failure(prober: Prober, shrunk: Shrunk) -> ProbeFailure:
    """Describe the probe, and save it where the command writes files."""
    made, decision, layout = shrunk.failing.made, shrunk.decision, prober.given.layout
    settings, feeds = prober.subject.session.settings, prober.oracle.feeds[made.index]
    record = FailedProbe(description=wording.verdict(shrunk, layout.inputs, prober.given.examples, feeds))
    if decision:
        record = replace(record, source=decision.source, code=decision.code)
    if settings.writes:
        file = saving.save(settings.out, prober.subject.case.name, layout, feeds)
        record = replace(record, file=file, example=saving.example_source(settings.out / file, layout, feeds))
    finding, number = shrunk.failing.finding, len(prober.given.examples)  # it counts as one more example
    difference = finding.difference and replace(finding.difference, example=number + 1)
    return ProbeFailure(
        prober, made, replace(finding, example=number, difference=difference, on_probe=True, probe=record)
    )


def _passed(tried: Sequence[JudgedProbe]) -> list[JudgedProbe]:
    return [one for one in tried if one.finding.status is Status.PASS]


def _notes(prober: Prober) -> list[str]:
    lost = {**dict.fromkeys(prober.derived.hung, "it did not return"), **prober.deaths}
    inputs = prober.given.layout.inputs
    notes = [f"PyTorch itself fails on {wording.recipe_name(recipe, inputs)}: {how}" for recipe, how in lost.items()]
    if prober.derived.unwatched:
        why = root_cause(prober.derived.unwatched)
        notes.append(f"no probe was aimed and no assumption is known, since the model fails while it is watched: {why}")
    if prober.derived.cut_short:
        notes.append("making probes took half of --timeout, so the rest were left out")
    return [*prober.bounds.notes, *notes]
