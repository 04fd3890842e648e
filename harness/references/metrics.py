"""Turning the user's thresholds and own function into the rule for each output of one reference."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.environment import Environment
from harness.errors import UsageError, unknown
from harness.facts import Feed
from harness.facts.data import UsersFile
from harness.files import file_digest
from harness.judge.arrays import Array
from harness.judge.metrics import suits
from harness.judge.rule import Rule
from harness.models.catalogue import users_file
from harness.references.state import unknown_state
from harness.results.metrics import Metric, Minimum
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session


class NamedOutput(Struct, frozen=True):
    name: str
    in_file: str  # its name in the file that is judged
    examples: Sequence[Array]
    takes_any_ratio: bool  # a --min-snr without a name covers it


def with_metrics(session: Session, rule: Rule, outputs: Sequence[NamedOutput], environment: Environment) -> Rule:
    """`environment` is where the user's own function runs."""
    settings = session.settings
    if not (settings.minimums or settings.metric):
        return rule
    _names_met(session).update(name for output in outputs for name in (output.in_file, output.name))
    rules = [replace(rule.of(at), minimums=_minimums(settings.minimums, output)) for at, output in enumerate(outputs)]
    own = _OwnMetric(session, users_file(settings.metric), outputs, environment) if settings.metric else None
    return Rule.for_each(rules, own)


def unknown_outputs(session: Session) -> list[str]:
    """Return a problem for each threshold or --state that names what none of the run's models has."""
    met = _names_met(session)
    named = [minimum for minimum in session.settings.minimums if minimum.output and minimum.output not in met]
    problems = [f"--min-{one.metric}: {unknown('output', str(one.output), sorted(met))}" for one in named if met]
    return [*problems, *unknown_state(session)]


def _names_met(session: Session) -> set[str]:
    return session.once("output names", set)


def _minimums(asked: Sequence[Minimum], output: NamedOutput) -> tuple[Minimum, ...]:
    """A threshold that names the output takes the place of the same metric's general one."""
    found = {}
    for minimum in sorted(asked, key=lambda minimum: minimum.output is not None):
        is_named = minimum.output in (output.name, output.in_file)
        is_suited = suits(minimum.metric, output.examples, is_named=is_named)
        if is_named and not is_suited:
            first = output.examples[0]
            raise UsageError(f"{minimum.flag} means nothing for {first.dtype} of the shape {list(first.shape)}")
        is_general = minimum.output is None and (minimum.metric is not Metric.SNR or output.takes_any_ratio)
        if is_suited and (is_named or is_general):
            found[minimum.metric] = minimum
    return tuple(found.values())


class _OwnMetric:
    def __init__(
        self, session: Session, file: UsersFile, outputs: Sequence[NamedOutput], environment: Environment
    ) -> None:
        self._session, self._file = session, file
        self._names, self._in_file = [one.in_file for one in outputs], {one.name: one.in_file for one in outputs}
        self._role = Role(environment, call(workers.data.metric.warm, file), f"{file} {file_digest(Path(file.path))}")

    def __call__(self, expected: Sequence[Array], actual: Sequence[Array | None]) -> bool:
        asking = call(workers.data.metric.agrees, self._file, self._named(expected), self._named(actual), self._in_file)
        with tempfile.TemporaryDirectory(dir=self._session.store.scratch) as scratch:
            outcome = self._session.job(self._role, asking, Path(scratch))
        if outcome.value is None:
            raise UsageError(
                f"--metric {self._file.shown}: {outcome.detail.removeprefix(self._file.shown).strip(': ')}"
            )
        return outcome.value

    def _named(self, outputs: Sequence[Array | None]) -> Mapping[str, Feed]:
        names = [*self._names, *(f"output_{at}" for at in range(len(self._names), len(outputs)))]
        return {name: output.feed for name, output in zip(names, outputs, strict=False) if output}
