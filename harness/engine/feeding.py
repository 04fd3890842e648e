"""Matching an example's values to a graph's inputs."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from harness.facts import Feed, Graph, GraphInput, Input
from harness.files import write_atomically
from harness.judge.arrays import Array
from harness.judge.finding import Finding, Kind
from harness.results.vocabulary import Stage


class Binding(Struct, frozen=True):
    """How a model's inputs map onto a graph's."""

    positions: Sequence[int]  # for each input of the graph, its place among the model's
    examples: Sequence[dict[str, Feed] | Finding]  # the feeds of each, or why it does not fit the graph
    absent: Sequence[str]  # the model's inputs that the graph does not have
    unread: Sequence[int]  # the places of those, and of the inputs that it has and never reads


def bind(
    graph: Graph, inputs: Sequence[Input] | None, examples: Sequence[Sequence[Feed]], scratch: Path
) -> Binding | Finding:
    """Without `inputs`, each example is already in the graph's order."""
    inputs = [Input(wanted.name, "", "tensor") for wanted in graph.inputs] if inputs is None else inputs
    places = positions(graph, inputs)
    if places is None:
        names = [str([each.name for each in side]) for side in (graph.inputs, inputs)]
        return Finding(Kind.INPUTS_UNMATCHED, Stage.RUN, got=names[0], wanted=names[1])
    pairs, bound = list(zip(graph.inputs, places, strict=True)), list[dict[str, Feed] | Finding]()
    for example in examples:
        feeds = {wanted.name: _converted(wanted, inputs[at], example[at], scratch) for wanted, at in pairs}
        bound.append(next(filter(None, (_misfit(wanted, feeds[wanted.name]) for wanted, _ in pairs)), feeds))
    read = {at for wanted, at in pairs if wanted.is_read}
    absent = [given.name for at, given in enumerate(inputs) if at not in places]
    return Binding(places, bound, absent, [at for at in range(len(inputs)) if at not in read])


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


def _converted(wanted: GraphInput, given: Input, feed: Feed, scratch: Path) -> Feed:
    if given.kind != "tensor" and wanted.dtype not in (None, "bfloat16", feed.dtype):
        # A Python number has no dtype, so it takes the one that the exporter chose.
        content = np.fromfile(feed.path, feed.dtype).astype(wanted.dtype).tobytes()
        path = scratch / hashlib.sha256(content).hexdigest()
        write_atomically(path, content)
        return Feed(str(wanted.dtype), (), str(path))
    return feed if wanted.dtype == feed.dtype else Array.fed(feed).feed


def _misfit(wanted: GraphInput, given: Feed) -> Finding | None:
    """Say why the graph does not take this input. TVM would compile for any shape, and hide a frozen axis."""
    shape, about = given.shape if wanted.shape is None else wanted.shape, (wanted.name,)
    if wanted.dtype not in (None, given.dtype) or len(shape) != len(given.shape):
        taken, fed = f"{len(shape)}-d {wanted.dtype}", f"{len(given.shape)}-d {given.dtype}"
        return Finding(Kind.INPUT_TYPE, Stage.RUN, inputs=about, got=taken, wanted=fed)
    for axis, (fixed, size) in enumerate(zip(shape, given.shape, strict=True)):
        if fixed not in (None, size):
            return Finding(Kind.FROZEN_AXIS, Stage.RUN, inputs=about, axis=axis, got=str(fixed), wanted=str(size))
    return None
