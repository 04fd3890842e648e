"""The references of a comparison: a graph, and a recording."""

from collections.abc import Sequence
from pathlib import Path

from harness.environments.environment import Environment
from harness.errors import BrokenEnvironmentError
from harness.facts import Feed, File
from harness.facts.data import Answered
from harness.facts.noise import Noise, Spread
from harness.graphs.feeding import saved
from harness.graphs.file import GraphFile
from harness.judge.arrays import arrays
from harness.judge.closeness import plain_spread
from harness.judge.outcome import End, Outcome
from harness.references.file import Measure
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session


def reference_role(session: Session) -> Role | BrokenEnvironmentError:
    environment = session.constant("ort")
    return (
        Role(environment, call(workers.comparing.answering.warm))
        if isinstance(environment, Environment)
        else environment
    )


def rounding_of(session: Session, graph: GraphFile, outputs: Sequence[str]) -> Measure:
    """Measure by shaking the nodes of a graph: the reference itself, or the one that a recording is held against."""
    names = [wanted.name for wanted in graph.facts.inputs]

    def measure(examples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None) -> Outcome[Sequence[Spread]]:
        feeds = [dict(zip(names, example, strict=True)) for example in examples]
        measuring = call(workers.comparing.noise.measure, File(str(graph.path)), outputs, feeds, noise)
        return session.job(reference_role(session), measuring, scratch)

    return measure


def assumed_rounding(session: Session, recorded: Sequence[Answered], folder: Path) -> Measure:
    """Between two recordings there is no graph to shake, so each answer is given the spread of a few nodes."""
    answers = {tuple(one.call.inputs): one.call.outputs for one in recorded}

    def measure(examples: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None) -> Outcome[Sequence[Spread]]:
        into, found = scratch or session.store.scratch, []
        for feeds in examples:
            outputs = arrays(answers[tuple(feed.identity for feed in feeds)], folder)
            found.append(
                Spread([saved(plain_spread(output), into).identity for output in outputs], leaves_choices=False)
            )
        return Outcome(end=End.DONE, value=found, folder=into)

    return measure
