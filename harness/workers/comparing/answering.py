"""The jobs that stream the right answers of a comparison: those of a graph, or those in a recording."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Callable, Iterator, Mapping, Sequence

from harness.facts import Example, Feed, SavedTensor
from harness.facts.comparing import Asked, Drawing
from harness.facts.data import Pace, Slot, UsersFile
from harness.facts.graphs import RANDOM_PREFIXES
from harness.workers.comparing.drawing import drawn
from harness.workers.data import streaming
from harness.workers.data.entries import Entry, entries
from harness.workers.inputs.fitting import Accepted, InputsRejectedError
from harness.workers.onnx import graphs
from harness.workers.onnx.running import flat
from harness.workers.process import failures, tensors
from harness.workers.runtimes import ort


def warm() -> None:
    """Warming this module up imports onnx and ONNX Runtime once."""


def of_graph(asked: Asked, shown: str, source: UsersFile | Drawing, pace: Pace) -> bool:
    model = graphs.load(asked.graph.path)
    slots, places = _input_slots(model.graph, asked.other_names), [value.name for value in model.graph.output]
    is_random = any(node.op_type.startswith(RANDOM_PREFIXES) for node in graphs.reachable(model))
    try:
        runner = ort.load(asked.graph.path, {})
    except Exception as error:
        raise failures.RefusedError(
            f"{shown} is the reference, and ONNX Runtime cannot load it: {_said(error)}"
        ) from None

    def run(feeds: Mapping[str, Any]) -> Accepted:
        try:
            results = runner(dict(feeds))
        except Exception as error:
            raise InputsRejectedError(_said(error)) from None
        wanted = [results[places.index(name)] for name in asked.outputs]
        return Accepted(dict(feeds), list(flat(wanted)), _flat_names(asked.outputs, wanted))

    def answered(inputs: Sequence[SavedTensor], ran: Accepted) -> Example:
        outputs = tuple(map(tensors.write, ran.outputs))
        again = tuple(map(tensors.write, run(ran.feeds).outputs)) if is_random else outputs
        return replace(_example(inputs, outputs, ran.scopes), repeat=None if again == outputs else again)

    def of_entry(entry: Entry) -> Example:
        inputs = entry.saved(slots)
        feeds = {slot.name: tensors.read(Feed.of(tensor, tensors.destination())) for slot, tensor in zip(slots, inputs)}
        try:
            return answered(inputs, run(feeds))
        except InputsRejectedError as error:
            raise failures.RefusedError(f"{entry.place}: {shown} rejects it: {error}") from None

    def of_draw(ran: Accepted) -> Example:
        example = answered([tensors.write(ran.feeds[slot.name]) for slot in slots], ran)
        return replace(example, derived=ran.is_enlarged)

    questions: Iterator[tuple[str, Callable[[], Example]]]
    if isinstance(source, UsersFile):
        questions = ((entry.name, functools.partial(of_entry, entry)) for entry in entries(source, slots))
    else:
        draws = enumerate(drawn(model.graph, run, source, asked.graph.path, shown), 1)
        questions = ((str(number), functools.partial(of_draw, ran)) for number, ran in draws)
    return streaming.stream(questions, pace)


def of_recording(source: UsersFile, asked: Asked | None, pace: Pace) -> bool:
    """`asked` is the graph that will be judged, which says what the recording's files hold."""
    if asked is None:
        inputs, outputs = _slots_of_recording(source)
    else:
        graph = graphs.load(asked.graph.path).graph
        inputs = _input_slots(graph, asked.other_names)
        outputs = [_slot(value, asked.other_names) for value in graph.output if value.name in asked.outputs]
    found = entries(source, inputs)
    return streaming.stream(
        ((entry.name, functools.partial(_recorded, entry, inputs, outputs)) for entry in found), pace
    )


def whole_recording(source: UsersFile, like: UsersFile) -> Sequence[Example]:
    """Read a recording that is to be judged against another."""
    inputs, outputs = _slots_of_recording(like)
    return [_recorded(entry, inputs, outputs) for entry in entries(source, inputs)]


def _recorded(entry: Entry, inputs: Sequence[Slot], outputs: Sequence[Slot]) -> Example:
    values = entry.values(outputs, "output")
    names = _flat_names([slot.name for slot in outputs], values)
    return _example(entry.saved(inputs), tuple(map(tensors.write, flat(values))), names)


def _example(inputs: Sequence[SavedTensor], outputs: Sequence[SavedTensor], names: Sequence[str]) -> Example:
    return Example(inputs, outputs, accesses=names, labels=[f"output {name!r}" for name in names], is_probe=True)


def _slots_of_recording(source: UsersFile) -> tuple[list[Slot], list[Slot]]:
    first = next(entries(source, ()))
    return first.slots("input"), first.slots("output")


def _input_slots(graph: Any, other_names: Mapping[str, str]) -> list[Slot]:
    return [_slot(value, other_names) for value in graphs.fed_values(graph)]


def _slot(value: Any, other_names: Mapping[str, str]) -> Slot:
    is_optional = value.type.HasField("optional_type")
    kind = value.type.optional_type.elem_type if is_optional else value.type
    return Slot(
        value.name,
        other_names.get(value.name, ""),
        graphs.dtype_name(kind.tensor_type.elem_type),
        len(kind.tensor_type.shape.dim) if kind.tensor_type.HasField("shape") else None,
        kind.HasField("sequence_type"),
        is_optional,
        may_round=True,
    )


def _flat_names(names: Sequence[str], values: Sequence[Any]) -> list[str]:
    found = []
    for name, value in zip(names, values):
        members = [f"{name}.{at}" for at, _ in enumerate(flat([value]))]
        found += members if isinstance(value, (list, dict)) else [name] * len(members)
    return found


def _said(error: Exception) -> str:
    return failures.observed(error).chain[-1].message
