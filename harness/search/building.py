"""Build a program call by call inside a strategy.

The builder knows the shape and dtype of each value, and whether it is surely positive. That keeps a program valid and
its values finite without running torch.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import DrawFn
from msgspec import Struct
from msgspec.structs import replace

from harness.search.draws import Draw, of_program
from harness.search.programs import Program, Step
from harness.search.tensors import PLAIN_DTYPE, Tensor

T = TypeVar("T")
Shape = tuple[int, ...]
BATCH = 7  # no other axis has this size, so an input's axis that has it can be made dynamic
ONCE_IN = 5  # how rarely a detail is varied
_WIDTHS = ("bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64")
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


class Value(Struct, frozen=True):
    name: str
    shape: Shape
    dtype: str
    positive: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype


class Builder:
    def __init__(self, draw: DrawFn) -> None:
        self.draw = draw
        self.results: list[Value] = []
        self.inputs: list[Value] = []
        self._tensors: dict[str, Tensor] = {}
        self._steps: list[Step] = []
        self._varied: dict[str, object] = {}

    def pick(self, *choices: T) -> T:
        return self.draw(st.sampled_from(choices))

    def rarely(self) -> bool:
        return self.draw(st.sampled_from(range(ONCE_IN))) == ONCE_IN - 1

    def vary(self, detail: str, usual: T, *others: T) -> T:
        """Mostly return what a rewrite expects here. Otherwise return something else, and put that in the label."""
        if not self.rarely():
            return usual
        chosen = self.pick(*others)
        if chosen != usual:
            self._varied[detail] = chosen
        return chosen

    def input(self, shape: Sequence[int], dtype: str = PLAIN_DTYPE, **fields: Any) -> Value:
        self.inputs.append(self._tensor("x", Tensor(shape=tuple(shape), dtype=dtype, **fields)))
        return self.inputs[-1]

    def constant(self, shape: Sequence[int], dtype: str = PLAIN_DTYPE, **fields: Any) -> Value:
        return self._tensor("c", Tensor(shape=tuple(shape), dtype=dtype, constant=True, **fields))

    def call(
        self,
        operator: str,
        template: str,
        *operands: Value,
        shape: Sequence[int] | None = None,
        dtype: str | None = None,
        positive: bool = False,
        then: str = "",
    ) -> Value:
        """Add a call. Unless they are given, its shape and dtype are those of an elementwise operator."""
        shape = broadcast(*(operand.shape for operand in operands)) if shape is None else tuple(shape)
        result = Value(f"t{len(self._steps) + 1}", shape, dtype or _promoted(operands), positive)
        like = Tensor(shape=shape, dtype=result.dtype, low=1 if positive else -3, seed=len(self._steps))
        names = tuple(operand.name for operand in operands)
        self._steps.append(
            Step(operator=operator, result=result.name, template=template, operands=names, like=like, then=then)
        )
        self.results.append(result)
        return result

    def arithmetic(self, operator: str, left: Value, right: Value | float, *, swapped: bool = False) -> Value:
        """Add, subtract, multiply or divide. With `swapped`, the right operand is written first."""
        operands = (left, right) if isinstance(right, Value) else (left,)
        sides = ["{0}", "{1}" if isinstance(right, Value) else repr(right)]
        positive = left.positive and operator != "sub" and (right.positive if isinstance(right, Value) else right > 0)
        to_float = (operator == "div" or isinstance(right, float)) and not any(operand.is_float for operand in operands)
        template = f" {_SIGNS[operator]} ".join(reversed(sides) if swapped else sides)
        return self.call(operator, template, *operands, dtype=PLAIN_DTYPE if to_float else None, positive=positive)

    def reduce(self, operator: str, x: Value, axes: Sequence[int], *, keepdim: bool) -> Value:
        hypothesis.assume(all(-x.rank <= axis < x.rank for axis in axes))
        reduced = {axis % x.rank for axis in axes}
        hypothesis.assume(len(reduced) == len(axes))
        shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape) if keepdim or axis not in reduced]
        template = f"{{0}}.{operator}({axes[0] if len(axes) == 1 else tuple(axes)}, keepdim={keepdim})"
        dtype = {"argmax": "int64", "sum": x.dtype if x.is_float else "int64"}.get(operator)
        return self.call(operator, template, x, shape=shape, dtype=dtype, positive=x.positive and operator != "argmax")

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        shape = [x.shape[axis] for axis in order]
        return self.call("permute", f"{{0}}.permute({tuple(order)})", x, shape=shape, positive=x.positive)

    def transposed(self, x: Value) -> Value:
        """Swap the last two axes, where there are two."""
        return self.permute(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if x.rank > 1 else x

    def cast(self, x: Value, dtype: str) -> Value:
        positive = x.positive and "float" in dtype
        return self.call("cast", f"{{0}}.to(torch.{dtype})", x, dtype=dtype, positive=positive)

    def matmul(self, left: Value, right: Value) -> Value:
        try:
            shape = np.matmul(np.zeros(left.shape), np.zeros(right.shape)).shape
        except ValueError:
            hypothesis.reject()
        return self.call("matmul", "{0} @ {1}", left, right, shape=shape)

    def finish(self, name: str, *outputs: Value) -> Draw:
        """Return the draw. At times an inner value is an output too, which gives it a second consumer."""
        names = [output.name for output in outputs if output in self.results]
        hypothesis.assume(names)
        if len(self.results) > 1 and self.vary("second_consumer", False, True):
            names.append(self.pick(*self.results[:-1]).name)
        program = Program(
            tensors=tuple(self._tensors.items()), steps=tuple(self._steps), outputs=tuple(dict.fromkeys(names))
        ).trimmed()
        hypothesis.assume(program.has_input)
        drawn = of_program(name, program, self._varied)
        return drawn.resized([0]) if _has_free_batch(program) and self.pick(False, True) else drawn

    def _tensor(self, prefix: str, tensor: Tensor) -> Value:
        name = f"{prefix}{sum(name.startswith(prefix) for name in self._tensors) + 1}"
        self._tensors[name] = replace(tensor, seed=len(self._tensors))
        return Value(name, tensor.shape, tensor.dtype, min(tensor.values or [tensor.low]) > 0)


def broadcast(*shapes: Shape) -> Shape:
    """Return the shape that these broadcast to. If there is none, Hypothesis makes another draw."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        hypothesis.reject()


def _promoted(operands: Sequence[Value]) -> str:
    """Follow torch, for which a 0-d tensor widens only tensors of another kind."""
    floats = [operand for operand in operands if operand.is_float] or operands
    return max((operand.dtype for operand in [tensor for tensor in floats if tensor.rank] or floats), key=_WIDTHS.index)


def _has_free_batch(program: Program) -> bool:
    """Say whether the first axis of the first tensor could have any size."""
    (_, first), *others = program.tensors
    elsewhere = [size for _, tensor in others for size in tensor.shape] + list(first.shape[1:])
    fixed = any(size % BATCH == 0 for size in elsewhere) or any(str(BATCH) in step.template for step in program.steps)
    return not first.constant and first.shape[:1] == (BATCH,) and not fixed
