"""The jobs that run a model in plain PyTorch: its answers, and how much rounding moves them."""

from __future__ import annotations

import contextlib
import itertools
import random
import time
from typing import Any, Callable

import numpy as np
import torch

from harness.workers import Json, failures, functions, gradients, jobs, nests, processes, tensors
from harness.workers.examples import Examples

MOST_REPEATS = 12  # a coin gives one face that often once in 4,000 tries


class _Subject:
    """A model function, each run of which starts from an untouched model and untouched inputs."""

    def __init__(self, case: Json) -> None:
        self._case = case
        self.model, examples = functions.build(case)
        self.examples = Examples(self.model, examples)

    def run(self, inputs: Callable[[], list[Any]], prepare: Any = None, seed: int = 0, seconds: int = 0) -> Json:
        """How one run ended, as jobs.attempt tells it. `prepare(model, values)` may change both first."""

        def work() -> Json:
            model, values = self.model, inputs()
            if not processes.CAN_FORK:
                model = functions.build(self._case)[0]
                values = [value.clone() if isinstance(value, torch.Tensor) else value for value in values]
            dtype = torch.get_default_dtype()
            try:
                return self._forward(model, prepare(model, values) if prepare else values, seed)
            finally:
                torch.set_default_dtype(dtype)

        return jobs.isolated(work, seconds) if processes.CAN_FORK else jobs.attempt(work)

    def _forward(self, model: Any, values: list[Any], seed: int) -> Json:
        training = self._case.get("gradients", False)
        if training:
            gradients.train_without_dropout(model)
            leaves, values = gradients.tracked(values)
        functions.seed(functions.SEED + seed)
        before = _generator_states()
        try:
            # Not under no_grad, where attention layers take a fast path that answers otherwise for padding.
            output = self.examples.call(model, values)
            found = nests.output_leaves(output)
            labels = [f"output {number}" for number in range(1, len(found) + 1)]
            if training:
                inputs = dict(zip(self.examples.inputs.values(), leaves))
                named = gradients.of([value for _, value in found], model, inputs)
                found, labels = [*found, *named.items()], [*labels, *named]
        except Exception as error:
            return {"failure": failures.observed(error)}
        return {
            "outputs": [tensors.write_torch(value, f"the output {access}") for access, value in found],
            "accesses": [access for access, _ in found],
            "labels": labels,
            "plain": nests.is_plain(output),
            "non_finite": [_non_finite(value) for _, value in found],
            "drew": _generator_states() != before,
        }


def observe(case: Json) -> Json:
    """Each example's inputs and outputs, and the outputs of repeats where they differ."""
    try:
        subject = _Subject(case)
    except Exception as error:
        return {"failure": failures.observed(error)}
    examples, notes, started = [], [], time.monotonic()
    for index in range(len(subject.examples)):
        values = subject.examples.values(index)
        inputs = _written(subject, values)
        run = jobs.value_of(subject.run(values.copy))
        if "failure" in run:
            return dict(run, failed_example=index + 1)
        examples.append(dict(run, inputs=inputs, values=values))
    if not examples[0]["outputs"]:
        error_text = f"{case['function']}'s model returns no tensor, so there is nothing to compare"
        return {"failure": failures.observed(functions.WrongModelError(error_text))}
    if len(examples) == 1 and case.get("scales", True):
        notes += _add_scaled(subject, examples, seconds=int(30 + 20 * (time.monotonic() - started)))
    layout = dict(subject.examples.layout(), outputs=examples[0]["accesses"], plain_outputs=examples[0]["plain"])
    layout["stock"] = type(subject.model).__module__.startswith("torch.")
    # A second build also shows weights that the seeds do not settle.
    del subject
    try:
        subject = _Subject(case)
    except Exception as error:
        return {"failure": failures.observed(error)}
    for example in examples:
        example["repeat"] = _differing_repeat(subject, example.pop("values"), example)
    return {"layout": layout, "examples": examples, "notes": notes}


def noise(case: Json, examples: list[list[Json]]) -> Json:
    """Each example's outputs in float64, and with the last bit of inputs and weights flipped."""
    subject = _Subject(case)
    witnesses = []
    for example in examples:
        values = subject.examples.read(example)
        runs = [_optional(subject.run(values.copy, prepare)) for prepare in (_widen, _nudge)]
        witnesses.append([run["outputs"] for run in runs if run])
    return {"witnesses": witnesses}


def _optional(reply: Json) -> Json | None:
    """The run of something that the user did not ask for, and that the model need not allow."""
    return reply["value"] if reply["end"] == "done" and "failure" not in reply["value"] else None


def _written(subject: _Subject, values: list[Any]) -> list[Json]:
    return [
        tensors.write_torch(value, f"the input {name}") for name, value in zip(subject.examples.inputs.values(), values)
    ]


def _add_scaled(subject: _Subject, examples: list[Json], seconds: int) -> list[str]:
    """A second example with other floats shows a value that was baked in at trace time."""
    generator = np.random.RandomState(functions.SEED)

    def scaled(value: Any) -> Any:
        if not (_is_float(value) or (isinstance(value, torch.Tensor) and "complex" in str(value.dtype))):
            return value
        factors = torch.from_numpy(np.asarray(generator.uniform(0.5, 1.5, tuple(value.shape))))
        wide = value.detach().double() if _is_float(value) else value.detach()
        return (wide * factors.to(value.device)).to(value.dtype)

    values = [scaled(value) for value in examples[0]["values"]]
    inputs = _written(subject, values)
    if inputs == examples[0]["inputs"]:
        return []
    run = _optional(subject.run(values.copy, seconds=seconds))
    if run is None:
        return ["only one example ran: eager rejects it with its floats scaled. Give a second one"]
    if sum(run["non_finite"]) > sum(examples[0]["non_finite"]):
        return ["only one example ran: with its floats scaled, eager gives NaN or infinity. Give a second one"]
    examples.append(dict(run, inputs=inputs, values=values, scaled=True))
    return []


def _differing_repeat(subject: _Subject, values: list[Any], first: Json) -> list[Json] | None:
    """The outputs, each from a repeat that changed it if one did. None if none did."""
    outputs = list(first["outputs"])
    for seed in range(1, 1 + (MOST_REPEATS if first["drew"] else 1)):
        again: list[Json] = jobs.value_of(subject.run(values.copy, seed=seed)).get("outputs", [])
        if len(again) != len(outputs):
            return again
        outputs = [new if old == kept else kept for old, kept, new in zip(first["outputs"], outputs, again)]
        if all(old != kept for old, kept in zip(first["outputs"], outputs)):
            break
    return None if outputs == first["outputs"] else outputs


def _widen(model: Any, values: list[Any]) -> list[Any]:
    torch.set_default_dtype(torch.float64)
    model.double()
    return [value.double() if _is_float(value) else value for value in values]


def _nudge(model: Any, values: list[Any]) -> list[Any]:
    for weight in itertools.chain(model.parameters(), model.buffers()):
        with contextlib.suppress(RuntimeError, TypeError):  # not every tensor has a numpy view
            weight.data = _nudged(weight.data)
    return [_nudged(value) for value in values]


def _nudged(value: Any) -> Any:
    """Equal values stay equal and round ones stay as they are, so no tie is broken and no step crossed."""
    if not isinstance(value, torch.Tensor) or value.dtype not in (torch.float32, torch.float64):
        return value
    array = value.detach().cpu().numpy().copy()
    bits = array.reshape(-1).view(f"u{array.itemsize}")
    bits ^= (bits & 0xFF) != 0
    return torch.from_numpy(array).to(value.device)


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def _non_finite(value: Any) -> int:
    return value.numel() - int(torch.isfinite(value.double()).sum()) if _is_float(value) else 0


def _generator_states() -> tuple[Any, ...]:
    numpy_state: Any = np.random.get_state()
    return torch.get_rng_state().numpy().tobytes(), numpy_state[1].tobytes(), numpy_state[2], random.getstate()
