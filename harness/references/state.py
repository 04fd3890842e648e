"""Finding the inputs and outputs that --state names."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts import Carried, Example, SavedTensor
from harness.flags import StatePair
from harness.runner.session import Session


class Names(Struct, frozen=True):
    """Those of the reference's inputs and outputs."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    in_file: Mapping[str, str] = {}  # what the file that is judged calls them

    def of(self, pair: Carried) -> str:
        return f"{self.inputs[pair.input]}={self.outputs[pair.output]}"

    def place(self, name: str, among: Sequence[str]) -> int | None:
        """The reference's own name comes first."""
        for spellings in (list(among), [self.in_file.get(own) for own in among]):
            if name in spellings:
                return spellings.index(name)
        return None


class _Met(Struct):
    """What the models of one run have, and which pairs of --state some model has."""

    inputs: set[str] = set()
    outputs: set[str] = set()
    pairs: set[StatePair] = set()


def told_pairs(session: Session, names: Names) -> list[Carried]:
    """One setting may serve several models, so a pair that this one lacks is left for `unknown_state`."""
    met, found = session.once("state names", _Met), []
    for known, own in ((met.inputs, names.inputs), (met.outputs, names.outputs)):
        known.update(own, (names.in_file.get(name, name) for name in own))
    for pair in session.settings.state:
        at, output = names.place(pair.input, names.inputs), names.place(pair.output, names.outputs)
        if at is not None and output is not None:
            met.pairs.add(pair)
            found.append(Carried(output, at))
    return found


def unknown_state(session: Session) -> list[str]:
    """Return a problem for each pair of --state that none of the run's models has."""
    met, problems = session.once("state names", _Met), []
    for pair in session.settings.state:
        if pair in met.pairs or not met.outputs:
            continue
        if pair.input not in met.inputs:
            problems.append(f"--state {pair}: {unknown('input', pair.input, sorted(met.inputs))}")
        elif pair.output not in met.outputs:
            problems.append(f"--state {pair}: {unknown('output', pair.output, sorted(met.outputs))}")
        else:
            problems.append(f"--state {pair}: no model has both that input and that output")
    return problems


def refuse_misfits(pairs: Sequence[Carried], names: Names, calls: Sequence[Example]) -> None:
    for pair in pairs:
        for call in calls:
            taken, given = call.inputs[pair.input], call.outputs[pair.output]
            if grown_axes(taken, given) not in ([], *([axis] for axis in range(len(taken.shape)))):
                raise UsageError(
                    f"--state {names.of(pair)}: the output is {given.dtype} {list(given.shape)}, and cannot be fed to "
                    f"an input that is {taken.dtype} {list(taken.shape)}. State keeps its dtype, and its shape but for "
                    "one axis that may grow"
                )


def grown_axes(taken: SavedTensor, given: SavedTensor) -> list[int] | None:
    """Return None if the output has another dtype or rank than the input, or is shorter."""
    if taken.dtype != given.dtype or len(taken.shape) != len(given.shape):
        return None
    sizes = list(zip(taken.shape, given.shape, strict=True))
    return None if any(new < old for old, new in sizes) else [at for at, (old, new) in enumerate(sizes) if new > old]
