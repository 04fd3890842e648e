"""Seeing a script's outermost calls of torch modules, and putting files in their place."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import sys
from typing import Any, Callable, Iterator, Mapping, Sequence

import torch

from harness.facts.draws import PairedNoise
from harness.facts.programs import Joinable, PassedOver, Piece, StandIn
from harness.workers.draws import in_eager
from harness.workers.model import functions, pytree
from harness.workers.model.examples import Examples, output_names
from harness.workers.model.subject import generator_states
from harness.workers.process import failures
from harness.workers.process.failures import CannotCarryError
from harness.workers.programs import joining, naming
from harness.workers.programs.forms import ModuleCall, value_of
from harness.workers.programs.holding import Held
from harness.workers.programs.log import Log, Value
from harness.workers.programs.standing_in import Runtime, StandingIn

NO_WEIGHTS = "it has no weights"
_HOOKED = ("__call__", "__getattribute__")


class _Seen:
    """All that is known of one piece."""

    def __init__(self, number: int, name: str, form: str, held: Held) -> None:
        self.number, self.name, self.form, self.held = number, name, form, held
        self.is_training = any(module.training for module in held.module.modules())
        self.is_autocast = bool(getattr(torch, "is_autocast_cpu_enabled", bool)())
        self.draws = self.calls_a_model = False
        self.output_keys: Sequence[Sequence[Any]] = ()
        self.stand_in: StandIn | None = None
        self.standing_in: StandingIn | None = None


class Modules:
    def __init__(self, log: Log) -> None:
        self._log, self._watching, self._names = log, log.watching, naming.Names()
        self._seen: dict[tuple[str, str], _Seen] = {}
        self._runtime = Runtime(log)
        self._current: _Seen | None = None
        self.uncarried: dict[str, PassedOver] = {}
        self._originals = {name: vars(torch.nn.Module).get(name) for name in _HOOKED}
        plain_call = torch.nn.Module.__call__

        def call(module: Any, *arguments: Any, **keywords: Any) -> Any:
            return self._called(module, functools.partial(plain_call, module), arguments, keywords)

        def attribute(module: Any, name: str) -> Any:
            """Some scripts call `model.forward` themselves."""
            found = object.__getattribute__(module, name)
            if name != "forward" or not (log.is_listening and failures.is_users(sys._getframe(1).f_code.co_filename)):
                return found
            return functools.wraps(found)(lambda *given, **keywords: self._called(module, found, given, keywords))

        torch.nn.Module.__call__, torch.nn.Module.__getattribute__ = call, attribute

    def unhook(self) -> None:
        for name, original in self._originals.items():
            if original is None:
                delattr(torch.nn.Module, name)
            else:
                setattr(torch.nn.Module, name, original)

    def pieces(self) -> dict[int, Piece]:
        return {seen.number: self._piece(seen) for seen in self._seen.values()}

    def joinable(self, pieces: Mapping[int, Piece]) -> list[Joinable]:
        found: list[Joinable] = []
        for first, later in itertools.combinations(self._seen.values(), 2):
            is_free = not any({one.first, one.later} & {first.number, later.number} for one in found)
            if self._watching.holds and first.name == later.name and first.name not in self.uncarried and is_free:
                two = pieces[first.number], pieces[later.number]
                zeros = joining.zeros_for(*two, later.held)
                if zeros:
                    joint = joining.Joint(*two, (first.held, later.held), zeros)
                    functions.held_models[len(pieces) + len(found)] = joint.build
                    found.append(Joinable(first.number, later.number, zeros))
        return found

    def hold(self) -> None:
        """Let the jobs of this process find each piece under its number, and warm the exporters for them."""
        for seen in self._seen.values():
            functions.held_models[seen.number] = seen.held.build
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        for seen in self._seen.values():
            seen.held.make_runnable()
        for module in ("model.eager", "noise.measuring", "inputs.deriving"):
            importlib.import_module(f"harness.workers.{module}")
        for exporter in self._watching.exporters:
            with contextlib.suppress(Exception):  # each export will meet it again
                importlib.import_module("harness.workers.exporters.exporting").warm(exporter)

    def openable(self) -> list[str]:
        return [seen.name for seen in self._seen.values() if seen.calls_a_model or not _has_weights(seen.held.module)]

    def loose_weights(self) -> list[str]:
        inside = {id(weight) for seen in self._seen.values() for weight in seen.held.module.parameters()}
        named = (pair for name, root in self._names.roots.items() for pair in root.named_parameters(name))
        return [name for name, weight in named if id(weight) not in inside]

    def _called(self, module: Any, run: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
        if self._current and module is not self._current.held.module and not self._current.calls_a_model:
            self._current.calls_a_model = _is_a_model(module)
        if not self._log.is_listening or _is_being_exported():
            return run(*arguments, **keywords)
        with self._log.inside_a_piece():
            call = self._taken(module, arguments, keywords)
            if call:
                return self._made(self._seen_for(module, call), call, run, arguments, keywords)
        return run(*arguments, **keywords)

    def _taken(self, module: Any, arguments: Any, keywords: dict[str, Any]) -> ModuleCall | None:
        """Return the call, unless the module is passed over for those that it calls."""
        watching = self._watching
        if not (watching.named or _is_a_model(module)):
            self._log.pass_over(type(module).__name__, NO_WEIGHTS)
            return None
        name = self._names.of(module)
        if watching.named and not any(naming.is_named(wanted, name, module) for wanted in watching.named):
            self._log.pass_over(name, "--module does not name it")
            return None
        if name in watching.opened:
            return None
        try:
            call = ModuleCall.of(module, arguments, keywords)
            for leaf in call.leaves:
                value_of(leaf)
        except CannotCarryError as error:
            self._log.pass_over(name, str(error))
            return None
        return call

    def _seen_for(self, module: Any, call: ModuleCall) -> _Seen:
        name = self._names.of(module)
        if (name, call.form) not in self._seen:
            number = self._log.new_piece(naming.file_stem(name) + ("_with_past" if call.has_past else ""))
            held = Held(module, keeps_examples=self._watching.holds)
            seen = self._seen[name, call.form] = _Seen(number, name, call.form, held)
            for stand_in in self._watching.stand_ins:
                if (stand_in.piece.module, stand_in.piece.form) == (name, call.form):
                    seen.stand_in, seen.standing_in = stand_in, StandingIn(stand_in, module, self._runtime)
        return self._seen[name, call.form]

    def _made(self, seen: _Seen, call: ModuleCall, run: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        log = self._log
        seen.held.consider(call, log.count, is_wanted=log.count in self._watching.wanted_examples)
        end = log.begin(seen.number, list(map(value_of, call.leaves)))
        noise = seen.stand_in.noise.of_call(log.count) if seen.stand_in and seen.stand_in.noise else None
        if not self._watching.socket or (seen.stand_in and seen.stand_in.piece.name in self._watching.in_pytorch):
            with self._in_pytorch(seen, noise):
                result = run(*arguments, **keywords)
        elif seen.standing_in:
            steered = log.expected(seen.number) if self._watching.steers else ()
            result = seen.standing_in.result(call, noise, steered)
        else:
            raise log.stopped(f"it calls {seen.name} in a form that no file stands for")
        end(self._outputs(seen, result))
        return result

    @contextlib.contextmanager
    def _in_pytorch(self, seen: _Seen, noise: PairedNoise | None) -> Iterator[None]:
        """A file takes nothing from torch's generator, so with shared noise its module must not either."""
        before, generator, self._current = generator_states(), torch.get_rng_state(), seen
        try:
            with in_eager.drawing(noise.eager) if noise else contextlib.nullcontext():
                yield
        finally:
            self._current = None
        seen.draws |= generator_states() != before
        if self._watching.shares_noise:
            torch.set_rng_state(generator)

    def _outputs(self, seen: _Seen, result: Any) -> list[Value]:
        try:
            leaves = pytree.output_leaves(result)
            values = [value_of(leaf.value) for leaf in leaves]
            if not values:
                raise CannotCarryError("it returns no tensor")
        except CannotCarryError as error:
            self.uncarried.setdefault(seen.name, PassedOver(seen.name, str(error)))
            return []
        seen.output_keys = max(seen.output_keys, [leaf.keys for leaf in leaves], key=len)
        return values

    def _piece(self, seen: _Seen) -> Piece:
        module, kept = seen.held.module, seen.held.examples
        leaves: list[tuple[str, bool]] = []
        try:
            examples = Examples(module, [one.example for one in kept])
            leaves = [(name, keys in examples.inputs) for keys, name, _ in examples.named_leaves()]
        except (CannotCarryError, functions.WrongModelError) as error:
            self.uncarried.setdefault(seen.name, PassedOver(seen.name, str(error)))
        taken = {*(name for name, is_input in leaves if is_input), *module.state_dict()}
        return Piece(
            name=self._log.names[seen.number],
            module=seen.name,
            kind=type(module).__name__,
            form=seen.form,
            inputs=[name for name, _ in leaves],
            outputs=output_names(seen.output_keys, taken),
            calls=self._log.counts[seen.number],
            constants=[at for at, (_, is_input) in enumerate(leaves) if not is_input],
            examples=[one.number for one in kept],
            is_training=seen.is_training,
            is_autocast=seen.is_autocast,
            draws=seen.draws,
        )


def _is_a_model(module: Any) -> bool:
    """A library's module without weights, such as a transform of images, is part of the code around the graph."""
    home = getattr(getattr(getattr(type(module), "forward", None), "__code__", None), "co_filename", "")
    return failures.is_users(home) or _has_weights(module) or any(map(_is_a_model, module.children()))


def _has_weights(module: Any) -> bool:
    """Quantised weights are neither parameters nor buffers."""
    return any(True for _ in itertools.chain(module.parameters(), module.buffers())) or bool(module.state_dict())


def _is_being_exported() -> bool:
    """A script may export its model as well as run it."""
    with contextlib.suppress(AttributeError):
        if torch.compiler.is_compiling():
            return True
    return torch._C._get_tracing_state() is not None or bool(torch.onnx.is_in_onnx_export())
