"""Matching an example's values to a graph's inputs."""

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.facts import STRING, Constant, Feed, Input
from harness.facts.draws import STARTS
from harness.facts.graphs import Graph, GraphInput
from harness.files import write_atomically
from harness.graphs.file import GraphFile, Supplied, Wiring
from harness.judge.arrays import Array
from harness.judge.finding import Finding, FrozenAxis, Kind, UnmatchedInputs, WrongInputType
from harness.results.vocabulary import Stage

NARROWINGS = (("float32", "float16"), ("float32", "bfloat16"), ("int64", "int32"))


class Binding(Struct, frozen=True):
    """How a model's inputs map onto a graph's."""

    positions: Sequence[int | Constant | Supplied]  # for each input of the graph, its place among the model's
    examples: Sequence[dict[str, Feed] | Finding]  # the feeds of each, or why it does not fit the graph
    absent: Sequence[str]  # the model's inputs that the graph does not have
    unread: Sequence[int]  # the places of those, and of the inputs that it has and never reads
    branches: Sequence[bool | None]  # that each example takes through a merged file


def bind(
    file: GraphFile, inputs: Sequence[Input] | None, examples: Sequence[Sequence[Feed]], scratch: Path
) -> Binding | Finding:
    """Without `inputs`, each example is already in the graph's order."""
    graph, converts = file.facts, bool(file.wiring and file.wiring.converts)
    if file.noise_starts:
        graph = dataclasses.replace(graph, inputs=graph.inputs[:-1])
    inputs = [Input(wanted.name, "", "tensor") for wanted in graph.inputs] if inputs is None else inputs
    places = file.wiring.inputs if file.wiring else positions(graph, inputs)
    if places is None:
        of_graph, of_model = (tuple(one.name for one in side) for side in (graph.inputs, inputs))
        return UnmatchedInputs(Kind.INPUTS_UNMATCHED, Stage.RUN, of_graph=of_graph, of_model=of_model)

    def fed(wanted: GraphInput, place: int | Constant | Supplied, example: Sequence[Feed], branch: bool | None) -> Feed:
        if place is Supplied.SWITCH:
            return saved(np.full([1 for _ in wanted.shape or ()], branch), scratch)
        if place is Supplied.STAND_IN:
            return in_dtype(np.zeros([size or 0 for size in wanted.shape or ()]), str(wanted.dtype), scratch)
        if isinstance(place, Constant):
            value = place.literal == "True" if place.literal in ("True", "False") else float(place.literal)
            return saved(np.array(value, wanted.dtype), scratch)
        return _converted(wanted, inputs[place], example[place], scratch, converts=converts)

    pairs, bound = list(zip(graph.inputs, places, strict=True)), list[dict[str, Feed] | Finding]()
    branches = [_branch(graph, file.wiring, example) for example in examples]
    for example, branch in zip(examples, branches, strict=True):
        feeds = {wanted.name: fed(wanted, place, example, branch) for wanted, place in pairs}
        if file.noise_starts:
            feeds[STARTS] = file.noise_starts[len(bound) % len(file.noise_starts)]
        bound.append(next(filter(None, (_misfit(wanted, feeds[wanted.name]) for wanted, _ in pairs)), feeds))
    read = {at for wanted, at in pairs if wanted.is_read}
    absent = [given.name for at, given in enumerate(inputs) if at not in places]
    return Binding(places, bound, absent, [at for at in range(len(inputs)) if at not in read], branches)


def _branch(graph: Graph, wiring: Wiring | None, example: Sequence[Feed]) -> bool | None:
    """A merged decoder takes its first branch if all that only this one reads, which is the cache, holds something.

    Where each branch has a model of its own, it takes that model's, which may read what an encoder left in the cache.
    """
    if wiring is None or wiring.switch is None:
        return None
    places = {wanted.name: place for wanted, place in zip(graph.inputs, wiring.inputs, strict=True)}
    if any(places[name] is Supplied.STAND_IN for name in wiring.switch.if_false.own_inputs):
        return True
    cache = [places[name] for name in wiring.switch.if_true.own_inputs]
    is_own = wiring.other_branch_judged
    return all(isinstance(place, int) and (is_own or 0 not in example[place].shape) for place in cache)


def loaded(feed: Feed) -> NDArray[Any]:
    """bfloat16, which numpy lacks, comes as the integers that hold its bits."""
    if feed.dtype == STRING:
        return Array.fed(feed).whole()
    return np.fromfile(feed.path, "int16" if feed.dtype == "bfloat16" else feed.dtype).reshape(feed.shape)


def saved(array: NDArray[Any], scratch: Path, dtype: str | None = None) -> Feed:
    content = array.tobytes()
    path = scratch / hashlib.sha256(content).hexdigest()
    if not path.exists():
        write_atomically(path, content)
    return Feed(dtype or array.dtype.name, array.shape, str(path))


def in_dtype(array: NDArray[Any], dtype: str, scratch: Path) -> Feed:
    """Save the nearest values that the dtype has."""
    with np.errstate(over="ignore"):
        if dtype != "bfloat16":
            return saved(array.astype(dtype), scratch)
        bits = array.astype(np.float32).view(np.uint32)
        nearest = np.where(np.isnan(array), 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
    return saved(nearest.astype(np.uint16), scratch, dtype)


def positions(graph: Graph, inputs: Sequence[Input]) -> list[int] | None:
    """Give each graph input its place among the model's. Exporters drop some, and dynamo_export renames all."""
    places = {given.name: index for index, given in enumerate(inputs)}
    tensors = [index for index, given in enumerate(inputs) if given.kind == "tensor"]
    names = [wanted.name for wanted in graph.inputs]
    if all(name in places for name in names):
        return [places[name] for name in names]
    if len(names) in (len(inputs), len(tensors)):
        return list(range(len(names)))
    stems = [name if name in places else re.sub(r"^l_(.*)_$|\.\d+$", r"\1", name) for name in names]
    return [places[stem] for stem in stems] if all(stem in places for stem in stems) else None


def _converted(wanted: GraphInput, given: Input, feed: Feed, scratch: Path, *, converts: bool) -> Feed:
    # A Python number has no dtype, so it takes the one that the exporter chose.
    is_number = given.kind != "tensor" and wanted.dtype not in (None, "bfloat16", feed.dtype)
    if is_number or (converts and (feed.dtype, wanted.dtype) in NARROWINGS):
        return in_dtype(loaded(feed), str(wanted.dtype), scratch)
    if converts and feed.dtype in ("float16", "bfloat16") and wanted.dtype == "float32":
        return in_dtype(Array.fed(feed).whole(), "float32", scratch)
    return feed if wanted.dtype == feed.dtype else Array.fed(feed).feed


def _misfit(wanted: GraphInput, given: Feed) -> Finding | None:
    """Say why the graph does not take this input. TVM would compile for any shape, and hide a frozen axis."""
    shape = given.shape if wanted.shape is None else wanted.shape
    if wanted.dtype not in (None, given.dtype) or len(shape) != len(given.shape):
        taken, fed = f"{len(shape)}-d {wanted.dtype}", f"{len(given.shape)}-d {given.dtype}"
        return WrongInputType(Kind.INPUT_TYPE, Stage.RUN, input=wanted.name, taken=taken, given=fed)
    for axis, (fixed, size) in enumerate(zip(shape, given.shape, strict=True)):
        if fixed not in (None, size):
            return FrozenAxis(Kind.FROZEN_AXIS, Stage.RUN, input=wanted.name, axis=axis, fixed=fixed, given=size)
    return None
