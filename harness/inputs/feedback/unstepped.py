"""Pointing out the outputs that look like state, and that nothing feeds back."""

import re
import shlex
from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Carried
from harness.graphs.feeding import positions
from harness.graphs.file import GraphFile, reader_role
from harness.inputs.feedback.evidence import StreamEvidence
from harness.inputs.feedback.recurrence import Recurrence
from harness.judge.arrays import Array
from harness.judge.finding import Finding, Kind
from harness.references.reference import Batch
from harness.references.state import Names, grown_axes
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers
from harness.verify.verification import InputResult

_STATE = re.compile(r"state|hidden|cache|mem|past|prev|carry|context|buf|hist|(?<![a-z])(h|c|hx|cx|zi)(?![a-z])")
_AFFIXES = re.compile(r"past_key_values|present|past|prev|next|new|(?<![a-z])(in|out)(put)?(?![a-z])|[\W_]")


class Unstepped(Struct, frozen=True):
    """The streams that were not run, as a kind of input that only leaves a note."""

    recurrence: Recurrence

    def follows(self, finding: Finding) -> bool:
        """A model that keeps other state in its attributes is shipped through a fix, which needs the flag too."""
        return finding.status is Status.PASS or finding.kind is Kind.LOSS_UNJUDGED or bool(finding.attributes)

    def tried(self, graph: GraphFile, runtime: str, so_far: Sequence[InputResult]) -> StreamEvidence:
        names, carried = self.recurrence.names, self.recurrence.carried
        pairs = _likely_pairs(names, self.recurrence.examples, carried)
        if pairs and (any(_is_named(names, pair) for pair in pairs) or self._may_recur(graph, pairs)):
            flags = shlex.join(word for pair in pairs for word in ("--state", names.of(pair)))
            looks = (
                "an output looks like state, but was" if len(pairs) == 1 else "some outputs look like state, but were"
            )
            note = f"{looks} not fed back, so drift was not measured. If you run it as a stream, add {flags}"
            return StreamEvidence(notes=[note])
        if self.recurrence.session.settings.steps and not carried:
            return StreamEvidence(
                notes=["--steps did nothing, as no output is known to feed the next call: give --state"]
            )
        return StreamEvidence()

    def _may_recur(self, graph: GraphFile, pairs: Sequence[Carried]) -> bool:
        """Nothing can drift unless one of these outputs is computed from one of these inputs. In doubt, it may."""
        session, names, wiring = self.recurrence.session, self.recurrence.names, graph.wiring
        if graph.host or (wiring and wiring.switch):
            return True
        behind = session.job(reader_role(session), call(workers.onnx.flow.inputs_behind, graph.file)).value
        inputs = wiring.inputs if wiring else positions(graph.facts, self.recurrence.examples.reference.inputs or ())
        if behind is None or inputs is None or len(behind) != len(names.outputs):
            return True
        places = wiring.outputs if wiring and wiring.outputs else range(len(behind))
        fed, renewed = [pair.input for pair in pairs], [places[pair.output] for pair in pairs]
        return any(place is None or any(inputs[at] in fed for at in behind[place]) for place in renewed)


def _is_named(names: Names, pair: Carried) -> bool:
    return any(_STATE.search(name.lower()) for name in (names.inputs[pair.input], names.outputs[pair.output]))


def _likely_pairs(names: Names, batch: Batch, known: Sequence[Carried]) -> list[Carried]:
    """Find the outputs that could be fed to an input on every call, and that change as state does.

    The first input is taken for the signal and the first output for what becomes of it, unless a name says otherwise.
    Among several of one shape, those with like names pair first, and then the last with the last.
    """
    inputs = [at for at in range(len(names.inputs)) if all(at != pair.input for pair in known)]
    outputs = [at for at in range(len(names.outputs)) if all(at != pair.output for pair in known)]
    if len(names.inputs) < 2 or any(len(call.outputs) != len(names.outputs) for call in batch.calls):
        return []

    def is_likely(pair: Carried) -> bool:
        name = names.inputs[pair.input].lower()
        if "mask" in name or not _is_updated(batch, pair, is_named=bool(_STATE.search(name))):
            return False
        is_of_signal = pair.output == 0 and all(grown_axes(one.inputs[0], one.outputs[0]) == [] for one in batch.calls)
        return bool(_STATE.search(name)) or not (pair.input == 0 or is_of_signal)

    def has_other_name(pair: Carried) -> bool:
        own, theirs = (
            _AFFIXES.sub("", name.lower()) for name in (names.inputs[pair.input], names.outputs[pair.output])
        )
        return not own or theirs not in (own, f"{own}n", own.rstrip("0") + "n")

    candidates = [Carried(output, at) for at in reversed(inputs) for output in reversed(outputs)]
    found: list[Carried] = []
    for pair in sorted(filter(is_likely, candidates), key=has_other_name):
        if all(pair.input != other.input and pair.output != other.output for other in found):
            found.append(pair)
    return sorted(found, key=lambda pair: pair.input)


def _is_updated(batch: Batch, pair: Carried, *, is_named: bool) -> bool:
    """Say whether the output renews the input: as floats that change, a count that rises, or a longer cache."""
    taken = [call.inputs[pair.input] for call in batch.calls]
    given = [call.outputs[pair.output] for call in batch.calls]
    grown = list(map(grown_axes, taken, given))
    axes = grown[0]
    if axes is None or len(axes) > 1 or taken == given or any(its != axes for its in grown):
        return False
    if axes:
        added = [new.shape[axes[0]] - old.shape[axes[0]] for old, new in zip(taken, given, strict=True)]
        is_of_signal = all(more in (1, *call.inputs[0].shape) for more, call in zip(added, batch.calls, strict=True))
        return is_of_signal and len({old.shape[axes[0]] for old in taken}) > 1
    old, new = Array.fed(batch.feeds[0][pair.input]), batch.answers[0].outputs[pair.output]
    return (
        old.is_float or is_named or all((one < two).all() for one, two in zip(old.blocks(), new.blocks(), strict=True))
    )
