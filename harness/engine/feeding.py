"""Matching an example's values to a graph's inputs."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from harness.errors import HarnessError
from harness.facts import Graph, GraphInput, Input, Tensor
from harness.files import write_atomically
from harness.judge.arrays import Array
from harness.judge.finding import Finding
from harness.results.vocabulary import Stage, Status


class Feed(Struct, frozen=True):
    """A tensor as workers.tensors.read takes it."""

    dtype: str
    shape: tuple[int, ...]
    path: str

    @classmethod
    def of(cls, tensor: Tensor | Array, path: Path) -> "Feed":
        return cls(tensor.dtype, tensor.shape, str(path))

    @property
    def identity(self) -> tuple[str, tuple[int, ...], str]:
        """What it holds, wherever it lies."""
        return self.dtype, self.shape, Path(self.path).name


def positions(graph: Graph, inputs: Sequence[Input]) -> list[int]:
    """For each graph input, its place among the model's. Exporters drop some, and dynamo_export renames all."""
    places = {each.name: index for index, each in enumerate(inputs)}
    tensors = [index for index, each in enumerate(inputs) if each.kind == "tensor"]
    names = [each.name for each in graph.inputs]
    if all(name in places for name in names):
        return [places[name] for name in names]
    if len(names) in (len(inputs), len(tensors)):
        return list(range(len(names)))
    stems = [name if name in places else re.sub(r"^l_(.*)_$|\.\d+$", r"\1", name) for name in names]
    if all(stem in places for stem in stems):
        return [places[stem] for stem in stems]
    raise HarnessError(f"the harness cannot match the graph's inputs {names} to the model's {list(places)}")


def feed(wanted: GraphInput, each: Input, tensor: Tensor, folder: Path, scratch: Path) -> Feed:
    path = folder / tensor.digest
    if each.kind != "tensor" and wanted.dtype not in (None, "bfloat16", tensor.dtype):
        # A Python number has no dtype, so it takes the one that the exporter chose.
        content = np.fromfile(path, tensor.dtype).astype(wanted.dtype).tobytes()
        path = scratch / hashlib.sha256(content).hexdigest()
        write_atomically(path, content)
        return Feed(str(wanted.dtype), (), str(path))
    return Feed.of(tensor if wanted.dtype == tensor.dtype else Array.of(tensor, folder), path)


def misfit(wanted: GraphInput, given: Feed, example: int) -> Finding | None:
    """Why the graph does not take this input. TVM would compile for any shape, and hide a frozen axis."""
    shape = given.shape if wanted.shape is None else wanted.shape
    if wanted.dtype not in (None, given.dtype) or len(shape) != len(given.shape):
        detail = (
            f"the graph takes {wanted.name} as {len(shape)}-d {wanted.dtype}, not {len(given.shape)}-d {given.dtype}"
        )
        return Finding(Status.RUNTIME_ERROR, Stage.RUN, detail, "the exporter changed an input's type")
    for axis, (fixed, size) in enumerate(zip(shape, given.shape, strict=True)):
        if fixed not in (None, size):
            detail = f"the exporter froze axis {axis} of {wanted.name} at {fixed}, and example {example} has {size}"
            return Finding(Status.RUNTIME_ERROR, Stage.RUN, detail, "the exporter froze a dynamic axis")
    return None
