"""Treat an eager run as a straight-line program, so that any few steps can be written as a model of their own."""

import collections
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.diagnose.reduction import Piece
from harness.facts import Feed
from harness.facts.explain import RecordedStep, RecordedValue, Recording
from harness.sources.export_call import tuple_source

FUNCTION = "reduced"  # the model function of the source that is written
# These hand Python a value, which a tracer then takes for a constant.
ESCAPES = (".__len__", ".__int__", ".__index__", ".__float__", ".__bool__", ".item", ".tolist", ".numpy", ".equal")
_LITERALS = ("torch.tensor", "torch.as_tensor")  # an exporter may treat these otherwise than a weight
Literal = Callable[[list[Feed]], list[str]]  # the source of one tensor in each example


class RecordedProgram:
    """The steps that one or two examples share."""

    def __init__(self, recordings: Sequence[tuple[Recording, Path]]) -> None:
        runs, self._folders = [recording.steps for recording, _ in recordings], [folder for _, folder in recordings]
        self._runs = list(itertools.takewhile(_aligned, zip(*runs, strict=False)))
        self.diverged = any(len(run) > len(self._runs) for run in runs)
        self._outputs = set(recordings[0][0].outputs)
        self._needs: dict[int, set[int]] = collections.defaultdict(set)
        self._makers: dict[str, int] = {}
        self._readers: dict[str, list[int]] = collections.defaultdict(list)
        self.steps: list[RecordedStep] = []
        for at in range(len(self._runs)):
            self.steps.append(self._linked(at))

    def replayable(self, *, prune: bool) -> list[int]:
        """Return the steps that can be tried. With `prune`, return only those that the outputs depend on."""
        live, found = set(self._outputs), []
        live |= {value.memory for step in self.steps for value in step.makes if value.name in self._outputs}
        for at, step in reversed(list(enumerate(self.steps))):
            results = {*(value.name for value in step.makes), *(value.memory for value in step.changes)}
            if not prune or self.diverged or not results or results & live:
                live.update(name for value in step.reads for name in (value.name, value.memory))
                found += [at] if results and step.parts else []
        return found[::-1]

    def frozen(self) -> list[int]:
        """Return the steps that give Python a value which differs between the examples."""
        differing = [at for at, (one, *rest) in enumerate(self._runs) if any(_differ(one, other) for other in rest)]
        escapes = [at for at in differing if self.steps[at].title in ESCAPES]
        if escapes or not self.diverged:
            return escapes
        return differing[-1:]

    def members(self, piece: Piece) -> list[int]:
        """Return the piece's steps, together with the steps that compute the numbers it uses."""
        return sorted({*piece, *(needed for at in piece for needed in self._needs[at])})

    def culprit(self, piece: Piece) -> RecordedStep:
        """Choose the step of a failing piece to show: a frozen value, else a write in place, else the first."""
        steps = [self.steps[at] for at in self.members(piece)]
        suspects = [step for step in steps if step.title in ESCAPES] + [step for step in steps if step.changes]
        return next(iter(suspects), self.steps[piece[0]])

    def outputs(self, piece: Piece) -> list[str]:
        """Return only the values that are used after the piece, so that the exporter may still fuse the rest."""
        members, touched = self.members(piece), dict[str, int]()
        for at in piece:
            step = self.steps[at]
            written = {value.memory for value in step.changes}
            aliases = [value for earlier in members if earlier <= at for value in self.steps[earlier].reads]
            changed = [alias for alias in aliases if alias.memory in written]
            touched |= {value.name: at for value in (*step.makes, *changed)}
        used = [
            name
            for name, since in touched.items()
            if name in self._outputs or any(at > since and at not in members for at in self._readers[name])
        ]
        last = self.steps[piece[-1]]
        return used or [value.name for value in (*last.makes, *last.changes)]

    def source(self, pieces: Sequence[Piece], literal: Literal) -> tuple[str, list[str]]:
        """Write the class of a model that runs the pieces side by side, and the source of each example."""
        model = _ModelText(literal)
        for piece in pieces:
            members, names = self.members(piece), dict[str, str]()
            written = {value.memory for at in members for value in self.steps[at].changes}
            for at in members:
                step = self.steps[at]
                for index, value in enumerate(step.reads):
                    if value.name not in names:
                        # A weight is changed where it lies. Anything else must not reach the caller changed.
                        copied = value.memory in written and (value.from_inputs or value.name in self._makers)
                        names[value.name] = model.supply(self._feeds(at, index), value.from_inputs, copied=copied)
                model.add(at, step, names)
            model.outputs += [names[name] for name in self.outputs(piece)]
        return model.text(), [
            tuple_source([texts[at] for texts in model.inputs.values()]) for at in range(len(self._folders))
        ]

    def _feeds(self, at: int, index: int) -> list[Feed]:
        tensors = [step.reads[index].tensor for step in self._runs[at]]
        return [Feed.of(t, folder) for t, folder in zip(tensors, self._folders, strict=True) if t]

    def _linked(self, at: int) -> RecordedStep:
        """Return the step, with each number that differs between the examples taken from the step that computed it."""
        step: RecordedStep = self._runs[at][0]
        parts: list[str] = []
        for value in step.reads:
            self._readers[value.name] += [at] if step.makes or step.changes or step.title in ESCAPES else []
            if self._is_literal(value):
                self._needs[at].add(self._makers[value.name])
        self._makers |= {value.name: at for value in step.makes}
        for spellings in zip(*(twin.parts for twin in self._runs[at]), strict=True):
            if len(set(spellings)) == 1:
                parts.append(spellings[0])
            elif origin := self._origin(at, spellings):
                self._needs[at].add(origin[0])
                parts += [f"$n{origin[0]}", origin[1]]
            else:
                return replace(step, parts=())
        return replace(step, parts=tuple(parts))

    def _is_literal(self, value: RecordedValue) -> bool:
        maker = self._makers.get(value.name)
        if maker is None or self.steps[maker].title not in _LITERALS or self.steps[maker].reads or self._needs[maker]:
            return False
        changed = any(other.memory == value.memory for step in self.steps[maker:] for other in step.changes)
        return bool(self.steps[maker].parts) and not changed

    def _origin(self, at: int, spellings: tuple[str, ...]) -> tuple[int, str] | None:
        found = [
            (earlier, access)
            for earlier, step in enumerate(self.steps[:at])
            for access in step.numbers
            if step.parts and tuple(twin.numbers.get(access) for twin in self._runs[earlier]) == spellings
        ]
        here = self._runs[at][0].site
        return max(found, key=lambda origin: (self.steps[origin[0]].site == here, origin[0]), default=None)


class _ModelText:
    def __init__(self, literal: Literal) -> None:
        self._literal, self._counts = literal, collections.Counter[str]()
        self._setup: list[str] = []
        self._body: list[str] = []
        self.inputs: dict[str, list[str]] = {}
        self.outputs: list[str] = []

    def supply(self, feeds: list[Feed], from_inputs: bool, *, copied: bool) -> str:
        if from_inputs or len({feed.identity for feed in feeds}) > 1:
            name = self._fresh("x")
            self.inputs[name] = self._literal(feeds)
        else:
            name = f"self.{self._fresh('w')}"
            self._setup.append(f'self.register_buffer("{name[5:]}", {self._literal(feeds[:1])[0]})')
        if not copied:
            return name
        copy = self._fresh("y")
        self._body.append(f"{copy} = {name}.clone()")
        return copy

    def add(self, at: int, step: RecordedStep, names: dict[str, str]) -> None:
        if "$module" in step.parts:
            names["$module"] = f"self.{self._fresh('part')}"
            self._setup.append(f"{names['$module']} = whole.get_submodule({step.site.module!r})")
        call = "".join(names.get(part, part) for part in step.parts)
        if not step.makes and not step.numbers:
            self._body.append(call)
            return
        result = names[f"$n{at}"] = self._fresh("y" if step.makes else "n")
        self._body.append(f"{result} = {call}")
        names |= {value.name: result + value.access for value in step.makes}

    def text(self) -> str:
        whole = ["whole = whole_model()"] if any("whole." in line for line in self._setup) else []
        lines = ["def __init__(self):", *(f"    {line}" for line in ("super().__init__()", *whole, *self._setup)), ""]
        lines = lines if self._setup else []
        lines.append(f"def forward({', '.join(['self', *self.inputs])}):")
        lines += [f"    {line}" for line in (*self._body, f"return {', '.join(self.outputs)}")]
        return "class Reduced(torch.nn.Module):\n" + "".join(f"    {line}".rstrip() + "\n" for line in lines)

    def _fresh(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem]}"


def model_function(model: str, examples: Sequence[str]) -> str:
    lines = "".join(f"        {item},\n" for item in ("Reduced()", *examples))
    return f"{model}\n\ndef {FUNCTION}():\n    return (\n{lines}    )\n"


def _aligned(steps: tuple[RecordedStep, ...]) -> bool:
    forms = {(step.title, step.site, len(step.parts), *(v.name for v in (*step.reads, *step.makes))) for step in steps}
    return len(forms) == 1


def _differ(one: RecordedStep, other: RecordedStep) -> bool:
    unseen = one.title == ".numpy" and one.reads != other.reads
    return unseen or one.numbers != other.numbers
