"""A program is several calls of torch that share their values. It can be written out, and made smaller."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from harness.search.tensors import Tensor


class Step(Struct, frozen=True, kw_only=True):
    """One call of a program."""

    operator: str
    result: str  # the variable that holds it
    template: str  # the expression, with {0}, {1} and so on for the operands
    operands: tuple[str, ...]
    like: Tensor  # an input that could stand in for the result
    then: str = ""  # a statement that writes into {result} afterwards


class Program(Struct, frozen=True, kw_only=True):
    tensors: tuple[tuple[str, Tensor], ...]  # the inputs and the constants
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(step.operator for step in self.steps)

    @property
    def calls(self) -> frozenset[tuple[str, ...]]:
        """Return each call as it is written, with its operands' dtypes in place of their names."""
        tensors = {**dict(self.tensors), **{step.result: step.like for step in self.steps}}
        return frozenset(
            (step.template, step.then, *(tensors[name].dtype for name in step.operands)) for step in self.steps
        )

    @property
    def statements(self) -> list[str]:
        constants = {name for name, tensor in self.tensors if tensor.constant}
        lines = []
        for step in self.steps:
            operands = [f"self.{name}" if name in constants else name for name in step.operands]
            lines.append(f"{step.result} = {step.template.format(*operands)}")
            if step.then:
                lines.append(step.then.format(*operands, result=step.result))
        return lines

    def trimmed(self) -> "Program":
        """Drop whatever no output depends on."""
        used, steps = set(self.outputs), list[Step]()
        for step in reversed(self.steps):
            if step.result in used:
                used.update(step.operands)
                steps.insert(0, step)
        return replace(self, tensors=tuple(pair for pair in self.tensors if pair[0] in used), steps=tuple(steps))

    def smaller(self) -> list["Program"]:
        """Return the programs that lack some of these calls, with the shortest first."""
        trimmed = dict.fromkeys(program.trimmed() for program in self._cuts())
        valid = [program for program in trimmed if program.steps and program.has_input and program != self]
        return sorted(valid, key=lambda program: len(program.steps))

    @property
    def has_input(self) -> bool:
        return any(not tensor.constant for _, tensor in self.tensors)

    def _cuts(self) -> Iterator["Program"]:
        tensors = {**dict(self.tensors), **{step.result: step.like for step in self.steps}}
        for step in self.steps:
            others = tuple(other for other in self.steps if other is not step)
            outputs = tuple(name for name in self.outputs if name != step.result)
            yield replace(self, outputs=(step.result,))
            yield Program(tensors=(*self.tensors, (step.result, step.like)), steps=others, outputs=outputs)
            for name in step.operands:
                if (tensors[name].shape, tensors[name].dtype) == (step.like.shape, step.like.dtype):
                    yield replace(self, steps=others)._renamed(step.result, name)

    def _renamed(self, old: str, new: str) -> "Program":
        def swapped(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        steps = tuple(replace(step, operands=swapped(step.operands)) for step in self.steps)
        results = {step.result for step in steps}
        outputs = tuple(name for name in dict.fromkeys(swapped(self.outputs)) if name in results)
        return replace(self, steps=steps, outputs=outputs)
