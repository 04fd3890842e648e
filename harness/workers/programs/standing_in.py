"""Answering a module's call from its file.

The script expects the module's own kind of result, such as a dataclass that holds a cache. So the module is run once to
learn that form, in a way that leaves no trace, and every tensor in it is then replaced by the file's.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import random
import sys
from typing import Any, Iterator, Sequence

import numpy as np
import torch

from harness.facts import Feed
from harness.facts.draws import STARTS, PairedNoise
from harness.facts.programs import Sketch, StandIn
from harness.workers.model import caches, pytree
from harness.workers.model.attributes import Attributes
from harness.workers.process import failures, tensors
from harness.workers.programs import serving
from harness.workers.programs.forms import ModuleCall, copied
from harness.workers.programs.joining import filled
from harness.workers.programs.log import Log


class Runtime:
    """The script's end of the connection to the worker that runs the graphs."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._connection: Any = None

    def run(self, stand_in: StandIn, values: Sequence[Any], noise: PairedNoise | None, count: int) -> list[Any]:
        """Return `count` outputs, or end the script."""
        folder, name = self._log.tensors, stand_in.file
        with tensors.written_to(folder):
            feeds = {
                wanted: Feed.of(tensors.write_torch(_in_dtype(values[place], dtype)), folder)
                for wanted, place, dtype in stand_in.inputs
            }
            if noise:
                feeds[STARTS] = Feed.of(tensors.write(np.array(noise.starts, np.int64)), folder)
        try:
            self._connection = self._connection or serving.connected(self._log.watching.socket)
            run = serving.asked(self._connection, stand_in.graph, feeds, folder)
        except (EOFError, OSError):
            raise self._log.stopped(f"the runtime ended at call {self._log.count + 1}", name) from None
        if run.failure or len(run.outputs) != count:
            said = run.failure.chain[-1].message if run.failure else f"it gives {len(run.outputs)} outputs, not {count}"
            raise self._log.stopped(f"call {self._log.count + 1} fails: {said}", name)
        outputs = [Feed.of(output, folder) for output in run.outputs]
        found = list(map(tensors.read_torch, outputs))
        for path in {feed.path for feed in (*feeds.values(), *outputs)}:
            os.remove(path)
        return found


class StandingIn:
    def __init__(self, stand_in: StandIn, module: Any, runtime: Runtime) -> None:
        self._stand_in, self._module, self._runtime = stand_in, module, runtime
        self._form: Any = None
        self._same_caches: list[tuple[int, int]] = []  # the nodes of the result that are nodes of the arguments

    def result(self, call: ModuleCall, noise: PairedNoise | None, steered: Sequence[Sketch]) -> Any:
        """At the places of each sketch in `steered`, the result gets that sketch's values."""
        if self._form is None:
            self._learn_form(call)
        leaves = pytree.output_leaves(self._form)
        state = [functools.reduce(getattr, name.split(".")[1:], self._module) for name in self._stand_in.state]
        state = list(map(torch.as_tensor, state))
        zeros = [filled(one, dict(zip(self._stand_in.piece.inputs, call.leaves))) for one in self._stand_in.zeros]
        outputs = self._runtime.run(self._stand_in, [*call.leaves, *zeros, *state], noise, len(leaves) + len(state))
        for name, value in zip(self._stand_in.state, outputs[len(leaves) :]):
            *path, last = name.split(".")[1:]
            setattr(functools.reduce(getattr, path, self._module), last, value)
        for output, sketch in zip(outputs, steered):
            if sketch.places and tuple(output.shape) == tuple(sketch.shape):
                output.view(-1)[list(sketch.places)] = torch.tensor(sketch.values, dtype=torch.float64).to(output.dtype)
        by_keys = {leaf.keys: output for leaf, output in zip(leaves, outputs)}
        result = pytree.rebuilt(self._form, lambda keys, leaf: _like(leaf, by_keys.get(keys)))
        given, returned = list(pytree.nodes(call.example)), list(pytree.nodes(result))
        for given_at, returned_at in self._same_caches:  # a script may go on with the cache that it passed
            vars(given[given_at]).update(vars(returned[returned_at]))
        return result

    def _learn_form(self, call: ModuleCall) -> None:
        example = call.copied()
        places = {id(node): (at, node) for at, node in enumerate(pytree.nodes(example)) if caches.is_cache(node)}
        with _leaving_no_trace(self._module):
            result = self._module(**example) if isinstance(example, dict) else self._module(*example)
        self._same_caches = [
            (places[id(node)][0], at) for at, node in enumerate(pytree.nodes(result)) if id(node) in places
        ]
        self._form = result if pytree.holds(result, pytree.is_output_only) else copied(result)


@contextlib.contextmanager
def _leaving_no_trace(module: Any) -> Iterator[None]:
    """Whatever a module does besides returning, its file does not do, and the script must be seen to miss it."""
    attributes, generators = Attributes(module), (random.getstate(), np.random.get_state(), torch.get_rng_state())
    users = [vars(one) for one in list(sys.modules.values()) if failures.is_users(vars(one).get("__file__") or "")]
    hooks = [
        hook for one in module.modules() for hook in (*one._forward_hooks.values(), *one._forward_pre_hooks.values())
    ]
    reached = [*users, *(value for scope in users for name, value in scope.items() if not name.startswith("__"))]
    reached += [value for hook in hooks for value in _reached_by(hook)]
    containers = [(one, copy.copy(one)) for one in reached if isinstance(one, (list, dict, set))]
    try:
        yield
    finally:
        for container, before in containers:
            if isinstance(container, list):
                container[:] = before
                continue
            for key in set(container) - set(before):
                container.pop(key) if isinstance(container, dict) else container.remove(key)
            container.update(before)
        attributes.restore()
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        torch.set_rng_state(generators[2])


def _reached_by(hook: Any) -> Iterator[Any]:
    """Yield where a hook may leave what it sees: its closure, its bound arguments, and the attributes of its object."""
    held = [getattr(hook, "__self__", hook), *getattr(hook, "args", ()), *(getattr(hook, "__defaults__", None) or ())]
    for cell in getattr(hook, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            held.append(cell.cell_contents)
    for value in held:
        yield value
        if hasattr(value, "__dict__") and isinstance(vars(value), dict):
            yield vars(value)
            yield from vars(value).values()


def _in_dtype(value: Any, dtype: str | None) -> Any:
    """A Python number takes the dtype that the exporter chose, and a float16 file takes float16."""
    tensor = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))
    return tensor.to(getattr(torch, dtype)) if dtype else tensor


def _like(original: Any, output: Any) -> Any:
    if output is None:
        return original
    if not isinstance(original, torch.Tensor):
        return type(original)(output.item())
    return (
        torch.view_as_complex(output)
        if original.is_complex() and not output.is_complex()
        else output.to(original.dtype)
    )
